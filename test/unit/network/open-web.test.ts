import { createServer } from 'node:http';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { decideRequest, isPutToUser } from '../../../src/network/access/decision';
import { explainRequest } from '../../../src/network/access/explain';
import { policyOf } from '../policy/support';
import { DECOY, startGateway } from './harness';

const REAL = 'real-token-0123456789';
const secrets = { TOKEN: { from: 'env:HOST_TOKEN', hosts: ['site.test'] } };
let gateway, site;

function begin(network, more = {}, env = {}) {
  gateway.begin({ network, ...more }, { HOST_TOKEN: REAL, ...env });
  site.requests.length = 0;
}
const status = async (...args) => (await gateway.curl('-o', '/dev/null', '-w', '%{http_code}', ...args)).stdout;
const bearer = () => ['-H', `Authorization: Bearer ${gateway.judge.secrets.declared({})[0].placeholder}`];

beforeAll(async () => {
  gateway = await startGateway();
  site = await gateway.origin(['site.test', 'other.test']);
});
afterAll(() => gateway.close());

describe('"read"', () => {
  test('lets GET and HEAD through, and journals them without the query', async () => {
    begin({ unlisted: 'read' });
    expect([await status('https://site.test/a?q=1'), await status('-I', 'http://site.test/')]).toEqual(['200', '200']);
    expect(gateway.events).toMatchObject([
      { verdict: 'allowed', host: 'site.test', method: 'GET', path: '/a', reason: expect.stringContaining('"read"') },
      { verdict: 'allowed', method: 'HEAD', port: 80 },
    ]);
  });

  test.each([
    ['a POST', ['-d', 'x']],
    ['a method in a header', ['-H', 'X-HTTP-Method-Override: DELETE']],
    ['a WebSocket', ['--http1.1', '-H', 'Connection: Upgrade', '-H', 'Upgrade: websocket']],
  ])('blocks %s, and says how to allow it', async (_, args) => {
    begin({ unlisted: 'read' });
    const { stdout } = await gateway.curl(...args, 'https://site.test/a');
    expect(stdout).toMatch(/allows only GET and HEAD[^]*bulkhead allow --method/);
    expect(site.requests).toEqual([]);
  });

  test('leaves other requests and other ports to the user', () => {
    const policy = policyOf({ network: { unlisted: 'read' } });
    const requests = [{ port: 443, method: 'POST' }, { port: 5432 }, { port: 443, method: 'GET' }];
    const asked = requests.map((each) => isPutToUser(policy, decideRequest({ policy }, { host: 'a.test', ...each })));
    expect(asked).toEqual([true, true, false]);
  });
});

test('"allow" lets any request through, but no other port, address or bare name', async () => {
  begin({ unlisted: 'allow' });
  expect(await status('-X', 'PUT', '-d', 'x', 'https://site.test/')).toBe('200');
  for (const url of ['https://site.test:8443', 'http://203.0.113.1', 'http://intranet', 'http://a.localhost'])
    await status(url);
  expect(gateway.codes()).toEqual(['unlisted', 'bare-address', 'unlisted', 'host-address']);
  expect(gateway.resolved).not.toContain('intranet');
});

describe.each(['read', 'allow'])('under "%s"', (unlisted) => {
  test.each([
    ['10.1.2.3', 'private-address'],
    ['127.0.0.1', 'host-address'],
    ['169.254.169.254', 'forbidden-address'],
  ])('a name for %s is not dialled, nor handed to a company proxy', async (address, code) => {
    gateway.records.set('inner.test', [address]);
    for (const env of [{}, { HTTPS_PROXY: 'proxy.test:3128', HTTP_PROXY: 'proxy.test:3128' }]) {
      begin({ unlisted }, {}, env);
      for (const scheme of ['https', 'http']) await status(`${scheme}://inner.test/`);
      expect([gateway.codes(), gateway.dialled]).toEqual([[code, code], []]);
    }
  });

  test('a deny rule wins, and its site is never looked up', async () => {
    begin({ unlisted, deny: ['other.test', { host: 'site.test', paths: ['/admin/**'] }] });
    for (const url of ['other.test', 'site.test/admin/a', 'site.test/b']) await status(`https://${url}`);
    expect([gateway.codes(), site.requests.map(({ url }) => url)]).toEqual([['denied', 'denied'], ['/b']]);
    expect(gateway.resolved).not.toContain('other.test');
  });

  test('a secret goes only to its site, and a decoy or another credential does not', async () => {
    begin({ unlisted }, { secrets });
    await status(...bearer(), 'https://site.test/');
    await status(...bearer(), 'https://other.test/');
    await status('-H', 'Authorization: Bearer theirs', 'https://site.test/');
    await status(`https://other.test/${DECOY}`);
    expect(site.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${REAL}`]);
    expect(gateway.codes()).toEqual(['placeholder-misuse', 'foreign-credential', 'decoy-sent']);
  });

  test("a narrow rule for a secret's site still says what the secret is for", async () => {
    begin({ unlisted, allow: [{ host: 'site.test', paths: ['/v1/**'] }] }, { secrets });
    const tries = [
      [...bearer(), 'https://site.test/v1/a'],
      [...bearer(), 'https://site.test/v2'],
      ['https://site.test/v2'],
    ];
    for (const args of tries) await status(...args);
    expect(site.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
      ['/v1/a', `Bearer ${REAL}`],
      ['/v2', undefined],
    ]);
    const explained = await explainRequest(gateway.state.policy, 'https://site.test/v2', {
      paths: gateway.paths,
      env: {},
    });
    expect(explained.secrets).toEqual([expect.stringMatching(/^With TOKEN it is blocked/)]);
  });
});

test('a name that only the company proxy can resolve is left to it', async () => {
  await gateway.place(
    createServer(({ url }, response) => response.end(url)),
    ['proxy.test'],
    3128,
  );
  begin({ unlisted: 'read' }, {}, { HTTP_PROXY: 'proxy.test:3128' });
  expect((await gateway.curl('http://far.test/a')).stdout).toBe('http://far.test/a');
});

test("a preset still finds its registry's download site, which may be private", async () => {
  await gateway.origin('index.test', (_, response) => response.end('{ "dl": "https://dl.test/crates" }'));
  await gateway.origin('dl.test', undefined, { address: '10.1.2.4' });
  const env = { PATH: '', CARGO_REGISTRIES_OURS_INDEX: 'sparse+https://index.test/' };
  begin({ unlisted: 'read', presets: ['cargo'] }, {}, env);
  expect(await status('https://dl.test/crates/a/1/download')).toBe('200');
});

test('opening the web takes nothing from a rule, and never gives a private address or unread bytes', () => {
  const host = fc.constantFrom('a.test', 'b.a.test');
  const rule = fc.oneof(
    fc.constantFrom('a.test', '*.a.test', 'a.test:8443'),
    fc.record(
      { host, methods: fc.constantFrom(['GET'], ['POST']), paths: fc.constant(['/v1/**']) },
      { requiredKeys: ['host'] },
    ),
  );
  const lists = fc.record({ allow: fc.array(rule, { maxLength: 2 }), deny: fc.array(rule, { maxLength: 1 }) });
  const method = fc.constantFrom('GET', 'POST', undefined);
  const requests = fc.record({
    host,
    port: fc.constantFrom(80, 443, 8443),
    method,
    path: fc.constantFrom('/', '/v1/a'),
  });
  let opened = 0;
  const property = fc.property(lists, fc.constantFrom('read', 'allow'), requests, (network, unlisted, request) => {
    const closed = decideRequest({ policy: policyOf({ network }) }, request);
    const open = decideRequest({ policy: policyOf({ network: { ...network, unlisted } }) }, request);
    if (closed.allowed || !closed.allowable) return void expect(open).toEqual(closed);
    if (!open.allowed) return void expect(open.code).toBe(closed.code);
    expect(open).toMatchObject({ privateAddress: 'no', transport: 'http' });
    opened++;
  });
  fc.assert(property, { seed: 7, numRuns: 200 });
  expect(opened).toBeGreaterThan(20);
});
