import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { allow, startGateway } from './harness';

const REAL = '41real:to/ken+01 234&56?789';
let gateway, api, other, placeholder;

function begin(options, { value = REAL, more = {} } = {}) {
  const secrets = { KEY: { from: 'env:HOST_KEY', hosts: ['api.test'], ...options }, ...more };
  gateway.begin({ ...allow('api.test', 'other.test'), secrets }, { HOST_KEY: value });
  [{ placeholder }] = gateway.judge.secrets.declared({});
  api.requests.length = other.requests.length = 0;
}
const urls = () => api.requests.map(({ url }) => url);
const keys = () => urls().map((url) => new URL(url, 'https://api.test').searchParams.get('key'));

beforeAll(async () => {
  gateway = await startGateway();
  api = await gateway.origin('api.test', ({ url }, response) => {
    const { pathname, search, searchParams } = new URL(url, 'https://api.test');
    const lowerCase = url.replace(/%../g, (escape) => escape.toLowerCase());
    const echoes = [
      url,
      lowerCase,
      searchParams.toString(),
      JSON.stringify(searchParams.get('key')).replaceAll('/', '\\/'),
    ];
    if (pathname === '/old') response.writeHead(302, { location: `/new${search}` }).end();
    else if (pathname === '/away') response.writeHead(302, { location: `https://other.test/${search}` }).end();
    else if (pathname === '/list') response.writeHead(200, { link: `<https://api.test/2${search}>; rel="next"` }).end();
    else if (pathname === '/strict') response.writeHead(401).end();
    else response.writeHead(200, { echo: url }).end(echoes.join('\n'));
  });
  other = await gateway.origin('other.test');
});
afterAll(() => gateway.close());

describe('"in"', () => {
  test.each(['--http1.1', '--http2'])(
    'puts the value into a query and a path, and none comes back, over %s',
    async (version) => {
      begin({ in: ['query', 'path'] });
      const { stdout } = await gateway.curl(
        version,
        '-i',
        `https://api.test/bot${placeholder}/send?a=1&key=${placeholder}`,
      );
      expect([urls()[0].split('?')[0], keys()]).toEqual(['/bot41real:to/ken+01%20234&56%3F789/send', [REAL]]);
      expect(stdout).toMatch(/\/bot\*+\/send\?a=1&key=\*+/);
      expect(JSON.stringify([stdout, gateway.events, gateway.told])).not.toMatch(/41real|789/);
      expect(gateway.events.map(({ code }) => code)).toEqual(['allowed', 'secret-used']);
    },
  );

  test.each([
    [undefined, ['header']],
    [['query'], ['query']],
    [
      ['path', 'header'],
      ['header', 'path'],
    ],
  ])('as %j fills %j alone', async (places, filled) => {
    begin({ in: places }, { value: 'real-value' });
    await gateway.curl('-H', `X-Api-Key: ${placeholder}`, `https://api.test/${placeholder}?key=${placeholder}`);
    const [path, query] = urls()[0].split('?');
    const parts = Object.entries({ header: api.requests[0].headers['x-api-key'], query, path });
    expect(parts.filter(([, text]) => text.includes('real-value')).map(([place]) => place)).toEqual(filled);
  });

  test('is named when a site refuses a placeholder that was left as it was, and only then', async () => {
    begin({});
    await gateway.curl(`https://api.test/?key=${placeholder}`);
    await gateway.curl('-H', `X-Api-Key: ${placeholder}`, 'https://api.test/strict');
    expect(gateway.told).toEqual([]);
    await gateway.curl(`https://api.test/strict?key=${placeholder}`);
    expect(gateway.told).toEqual([expect.stringContaining('"in": ["header", "query"]')]);
  });

  test('opens neither plain HTTP nor another site, nor a key of another account', async () => {
    begin({ in: ['query'] });
    for (const site of ['http://api.test', 'https://other.test']) await gateway.curl(`${site}/?key=${placeholder}`);
    await gateway.curl('https://api.test/?api_key=theirs');
    expect(gateway.codes()).toEqual(['placeholder-misuse', 'placeholder-misuse', 'foreign-credential']);
    expect([api.requests, other.requests]).toEqual([[], []]);
  });

  test("lets the site's own redirects and next pages be followed, and masks a redirect elsewhere", async () => {
    begin({ in: ['query'] });
    await gateway.curl('-L', `https://api.test/old?key=${placeholder}`);
    expect(keys()).toEqual([REAL, REAL]);
    const { stdout } = await gateway.curl('-i', `https://api.test/list?key=${placeholder}`);
    expect(stdout).toContain(`<https://api.test/2?key=${placeholder}>`);
    await gateway.curl('-L', `https://api.test/away?key=${placeholder}`);
    expect(other.requests.map(({ url }) => url)).toEqual([expect.stringMatching(/^\/\?key=\*+$/)]);
  });

  test('leaves a placeholder after half an escape, and fills one after a whole escape', async () => {
    begin({ in: ['query'] }, { value: '41real' });
    await gateway.curl(`https://api.test/?a=%${placeholder}&b=%4${placeholder}&c=%3A${placeholder}`);
    expect(urls()).toEqual([`/?a=%${placeholder}&b=%4${placeholder}&c=%3A41real`]);
  });

  test('refuses a value that would climb out of the path that was judged', async () => {
    begin({ in: ['path'] }, { value: '../admin' });
    await gateway.curl(`https://api.test/v1/${placeholder}`);
    expect([gateway.codes(), urls()]).toEqual([['secret-unavailable'], []]);
  });
});

describe('"otherCredentials"', () => {
  const session = ['-H', 'Authorization: Bearer session-1', '-b', 'id=2', 'https://api.test/?access_token=3'];

  test('is named by the block, and then lets a session token through beside the secret', async () => {
    begin({});
    expect((await gateway.curl(...session)).stdout).toContain('give KEY "otherCredentials": "allow"');
    begin({ otherCredentials: 'allow' });
    await gateway.curl('-H', `X-Api-Key: ${placeholder}`, ...session);
    expect(api.requests).toMatchObject([{ headers: { authorization: 'Bearer session-1', 'x-api-key': REAL } }]);
    await gateway.curl('-H', `X-Api-Key: ${placeholder}`, 'https://other.test/');
    expect(gateway.codes()).toEqual(['placeholder-misuse']);
  });

  test("needs the word of each of the site's secrets", async () => {
    begin({ otherCredentials: 'allow' }, { more: { ADMIN: { from: 'env:HOST_KEY', hosts: ['api.test'] } } });
    expect((await gateway.curl(...session)).stdout).toContain('give ADMIN "otherCredentials"');
    expect(api.requests).toEqual([]);
  });
});
