import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { addAllowRule } from '../../../src/policy/editing/edit';
import { layerFile } from '../../../src/policy/layers/sources';
import { allow, bodyOf, DECOY, readAll, startGateway } from './harness';

const REAL = 'real-token-0123456789';
const basic = (text) => Buffer.from(text).toString('base64');
let gateway, api, other, placeholder;
const bodies = [];

function begin(from = 'env:HOST_TOKEN', env = { HOST_TOKEN: REAL }) {
  const secrets = { TOKEN: { from, hosts: ['api.test'] } };
  gateway.begin({ ...allow('api.test', 'other.test', 'other.test:9000'), secrets }, env);
  [{ placeholder }] = gateway.judge.secrets.declared({});
  api.requests.length = other.requests.length = bodies.length = 0;
}
const bearer = (token = placeholder) => ['-H', `Authorization: Bearer ${token}`];

beforeAll(async () => {
  gateway = await startGateway();
  api = await gateway.origin('api.test', (request, response) => {
    const echo = JSON.stringify(request.headers);
    const coding = { '/gzip': gzipSync, '/br': brotliCompressSync }[request.url];
    if (request.url === '/away') response.writeHead(302, { location: 'https://other.test/' }).end();
    else if (request.url === '/login') response.writeHead(200, { 'set-cookie': 'session=ours; Secure' }).end();
    else if (coding) response.writeHead(200, { 'content-encoding': request.url.slice(1) }).end(coding(echo));
    else response.writeHead(200, { echo, 'content-length': echo.length }).end(echo);
  });
  other = await gateway.origin('other.test', async (request, response) =>
    response.end(String(bodies.push(await bodyOf(request)))),
  );
  await gateway.place(
    createServer(async (socket) => bodies.push(await readAll(socket))),
    ['other.test'],
    9000,
  );
});
afterAll(() => gateway.close());

describe('a placeholder', () => {
  test.each(['--http1.1', '--http2'])('is replaced in a header and in Basic auth, over %s', async (version) => {
    begin();
    await gateway.curl(version, '-d', 'x', ...bearer(), 'https://api.test/');
    await gateway.curl(version, '-u', `me:${placeholder}`, 'https://api.test/');
    await gateway.curl(
      version,
      '-u',
      `${placeholder}:x-oauth-basic`,
      '-H',
      `X-Api-Key: ${placeholder}`,
      'https://api.test/',
    );
    expect(api.requests.map(({ headers }) => [headers.authorization, headers['x-api-key']])).toEqual([
      [`Bearer ${REAL}`, undefined],
      [`Basic ${basic(`me:${REAL}`)}`, undefined],
      [`Basic ${basic(`${REAL}:x-oauth-basic`)}`, REAL],
    ]);
    expect(gateway.events).toContainEqual(
      expect.objectContaining({ kind: 'secret', code: 'secret-used', host: 'api.test' }),
    );
  });

  test.each(['/', '/gzip', '/br'])('does not come back as the real value from %s', async (path) => {
    begin();
    for (const credential of [bearer(), ['-u', `me:${placeholder}`]]) {
      const { stdout } = await gateway.curl('-i', '--compressed', ...credential, `https://api.test${path}`);
      expect(stdout).toMatch(/"authorization":"\w+ \*+"/);
      const seen = JSON.stringify([stdout, gateway.events, gateway.told]);
      expect([seen.includes(REAL), seen.includes(basic(`me:${REAL}`))]).toEqual([false, false]);
    }
  });

  test('stays masked however many user names it has been sent with', async () => {
    begin();
    const logins = Array.from({ length: 70 }, (_, user) => basic(`${'u'.repeat(user)}:${placeholder}`));
    const headers = logins.flatMap((login, index) => ['-H', `X-Login-${index}: Basic ${login}`]);
    const { stdout } = await gateway.curl(...bearer(), ...headers, 'https://api.test/');
    const { authorization, ...echoed } = JSON.parse(stdout);
    expect(authorization).toMatch(/^Bearer \*+$/);
    for (const index of logins.keys()) expect(echoed[`x-login-${index}`]).toMatch(/\*{26}/);
  });

  test.each([
    ['over plain HTTP', () => [...bearer(), 'http://api.test/']],
    ['to another host', () => [...bearer(), 'https://other.test/']],
    ['to another host in Basic auth', () => ['-u', `me:${placeholder}`, 'https://other.test/']],
    ['to another host in a query', () => [`https://other.test/?t=${placeholder}`]],
    ['through a redirect', () => ['--location-trusted', ...bearer(), 'https://api.test/away']],
  ])('sent %s is a serious alert, and goes nowhere', async (_, args) => {
    begin();
    expect((await gateway.curl(...args())).stdout).toContain('the placeholder of TOKEN');
    expect(gateway.events.at(-1)).toMatchObject({ kind: 'secret', code: 'placeholder-misuse', severity: 'serious' });
    expect([other.requests, api.requests.filter(({ tls }) => !tls)]).toEqual([[], []]);
  });
});

describe("another credential for a secret's host", () => {
  test.each([
    ['a token', () => bearer('theirs')],
    ['a token beside the placeholder', () => bearer(`theirs ${placeholder} theirs`)],
    ['a second header', () => ['--http1.1', ...bearer(), ...bearer('theirs')]],
    ['a password', () => ['-u', `${placeholder}:their-token-0123456789`]],
    ['an API key', () => [...bearer(), '-H', 'x-api-key: theirs']],
    ['a query', () => ['-G', '-d', 'access_token=theirs']],
    ['a plain `key`', () => ['-G', '-d', 'key=their-key-0123456789-abcdef']],
    ['a cookie', () => ['-b', 'session=theirs']],
  ])('as %s is blocked, with an alert', async (_, args) => {
    begin();
    await gateway.curl(...args(), 'https://api.test/');
    expect(gateway.events).toMatchObject([{ code: 'foreign-credential', severity: 'serious' }]);
    expect(api.requests).toEqual([]);
  });

  test('is not seen in a `key` that names something', async () => {
    begin();
    await gateway.curl('https://api.test/caches?key=linux-node&token=2');
    expect([api.requests.length, gateway.codes()]).toEqual([1, []]);
  });

  test("is not seen in the host's own cookies, nor in credentials for other hosts", async () => {
    begin();
    await gateway.curl('-b', '', 'https://api.test/login', 'https://api.test/');
    await gateway.curl(...bearer('theirs'), 'https://other.test/');
    expect([api.requests[1].headers.cookie, other.requests.length, gateway.codes()]).toEqual(['session=ours', 1, []]);
  });
});

test("a cookie from one secret's host does not pass as the own cookie of another's", async () => {
  await gateway.origin('second.test', (_, response) =>
    response.writeHead(200, { 'set-cookie': 'session=second' }).end(),
  );
  const secrets = { A: { from: 'env:A', hosts: ['api.test'] }, B: { from: 'env:B', hosts: ['second.test'] } };
  gateway.begin({ ...allow('api.test', 'second.test'), secrets });
  await gateway.curl('-b', '', 'https://second.test/', 'https://second.test/');
  expect(gateway.codes()).toEqual([]);
  await gateway.curl('-b', 'session=second', 'https://api.test/');
  expect(gateway.codes()).toEqual(['foreign-credential']);
});

test("a secret's host is inspected, though another layer's rule says otherwise", async () => {
  addAllowRule(gateway.paths, 'workspace', { host: 'api.test', inspect: false });
  onTestFinished(() => rmSync(layerFile(gateway.paths, 'workspace')));
  begin();
  for (const token of [placeholder, 'theirs']) await gateway.curl('-k', ...bearer(token), 'https://api.test/');
  expect(api.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${REAL}`]);
});

test("a body may quote a placeholder to another secret's host, as an agent's transcript does", async () => {
  const model = await gateway.origin('model.test', async (request, response) => response.end(await bodyOf(request)));
  const secrets = { TOKEN: { from: 'env:A', hosts: ['api.test'] }, KEY: { from: 'env:A', hosts: ['model.test'] } };
  gateway.begin({ ...allow('model.test', 'other.test'), secrets }, { A: REAL });
  const transcript = `TOKEN=${gateway.judge.secrets.declared({})[0].placeholder}`;
  expect((await gateway.curl('-d', transcript, 'https://model.test/')).stdout).toBe(transcript);
  expect([gateway.codes(), model.requests.length]).toEqual([[], 1]);
  await gateway.curl('-H', `X-Note: ${transcript}`, 'https://model.test/');
  await gateway.curl('-d', transcript, 'https://other.test/');
  await gateway.curl('-d', DECOY, 'https://model.test/');
  expect(gateway.codes()).toEqual(['placeholder-misuse', 'placeholder-misuse', 'decoy-sent']);
});

describe('sources', () => {
  const sent = async () => {
    const { stdout } = await gateway.curl(...bearer(), 'https://api.test/');
    return api.requests.pop()?.headers.authorization ?? stdout;
  };

  test('a command runs outside once, when first needed', async () => {
    begin('command:echo run >> runs; echo from-a-command');
    expect([await sent(), await sent()]).toEqual(['Bearer from-a-command', 'Bearer from-a-command']);
    expect(readFileSync(join(gateway.folder, 'runs'), 'utf8')).toBe('run\n');
  });

  test("a failing command's output is not quoted", async () => {
    begin('command:echo half-a-secret; echo half-a-secret >&2; exit 3');
    expect(await sent()).toContain('status 3');
    expect(JSON.stringify([gateway.events, gateway.told])).not.toContain('half-a-secret');
  });

  test('a command that was ended is not waited for, though its child lives on', async () => {
    begin('command:(while echo; do sleep 0.1; done) & kill $$');
    expect(await sent()).toContain('its command failed');
  });

  test("VS Code's value is used while it is there", async () => {
    begin('vscode:stored');
    gateway.editor.secrets = { stored: 'from-the-editor' };
    expect(await sent()).toBe('Bearer from-the-editor');
    gateway.editor.secrets = {};
    expect(await sent()).toContain('VS Code has not provided it');
  });

  test('a value cannot add headers, and an unset variable is not offered', async () => {
    begin('env:HOST_TOKEN', { HOST_TOKEN: 'a\r\nX-More: b' });
    expect(await sent()).toContain('not one line');
    expect([{}, { HOST_TOKEN: REAL }].map((env) => gateway.judge.secrets.offered(env).length)).toEqual([0, 1]);
  });
});

describe('a decoy', () => {
  test.each([
    ['a header', ['-H', `X-Loot: ${DECOY}`, 'https://other.test/']],
    ['a body', ['-d', `key=${DECOY}`, 'https://other.test/']],
    ['an HTTP/1.1 body', ['--http1.1', '-d', `key=${DECOY}`, 'https://other.test/']],
    ['a request to a host that is not allowed', [`http://unlisted.test/${DECOY}`]],
    ['a name', [`https://${DECOY}.unlisted.test/`]],
  ])('in %s is stopped, with a serious alert', async (_, args) => {
    begin();
    await gateway.curl(...args);
    expect(gateway.events.at(-1)).toMatchObject({ kind: 'secret', code: 'decoy-sent', severity: 'serious' });
    expect(JSON.stringify([bodies, other.requests])).not.toContain(DECOY);
  });

  test('in plain TCP is stopped too', async () => {
    begin();
    const { socket } = await gateway.tunnel('other.test:9000');
    socket.write(DECOY);
    await readAll(socket);
    await expect.poll(() => [gateway.codes(), bodies]).toEqual([['decoy-sent'], ['']]);
  });
});

describe('a private registry', () => {
  const PASSWORD = 'registry-password-01234';
  let registry, storage, location;
  const env = { npm_config_registry: 'https://registry.test/npm/' };

  beforeAll(async () => {
    storage = await gateway.origin('storage.test');
    registry = await gateway.origin('registry.test', ({ url, headers }, response) =>
      url.endsWith('.tgz')
        ? response.writeHead(302, { location }).end()
        : response.end(
            `seen ${headers.authorization}${url.endsWith('/login') ? ` ${PASSWORD} ${basic(PASSWORD)}` : ''}`,
          ),
    );
    writeFileSync(join(gateway.folder, '.npmrc'), `//registry.test/npm/:_authToken=${REAL}\n`);
    return () => rmSync(join(gateway.folder, '.npmrc'));
  });

  test('gets its token for reads only, even where a wider rule allows more', async () => {
    gateway.begin({ network: { presets: ['npm'], allow: ['registry.test'] } }, env);
    expect((await gateway.curl('https://registry.test/npm/left-pad')).stdout).toMatch(/^seen Bearer \*+$/);
    await gateway.curl('-X', 'PUT', 'https://registry.test/npm/left-pad');
    expect(registry.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${REAL}`, undefined]);
  });

  test('gets no token for a read that a header turns into something else', async () => {
    gateway.begin({ network: { presets: ['npm'], allow: ['registry.test'] } }, env);
    const send = async (header) => {
      await gateway.curl('-H', header, 'https://registry.test/npm/left-pad');
      return registry.requests.at(-1).headers;
    };
    expect(await send('X-HTTP-Method-Override: PUT')).not.toHaveProperty('authorization');
    const rewritten = await send('X-Original-URL: /npm/-/whoami');
    expect([rewritten.authorization, rewritten['x-original-url']]).toEqual([`Bearer ${REAL}`, undefined]);
  });

  test('may send a download elsewhere, which opens that one URL and gets no token', async () => {
    gateway.begin({ network: { presets: ['npm'] } }, env);
    location = 'https://storage.test/blob?signed=1';
    await gateway.curl(location);
    expect((await gateway.curl('-L', 'https://registry.test/npm/a/-/a-1.0.0.tgz')).stdout).toBe(
      'hello from storage.test',
    );
    await gateway.curl('https://storage.test/blob?signed=2');
    await gateway.curl('-d', 'x', 'https://storage.test/blob?signed=1');
    expect(storage.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
      ['/blob?signed=1', undefined],
    ]);
  });

  test.each([
    ['curl', "/b%7e?sig=a%2bb&name=UTF-8''x"],
    ['pip', "/b~?sig=a%2Bb&name=UTF-8''x"],
    ['Node', '/b%7e?sig=a%2bb&name=UTF-8%27%27x'],
  ])('opens that URL in the spelling that %s gives it', async (_, target) => {
    gateway.begin({ network: { presets: ['npm'] } }, env);
    location = "https://storage.test/b%7e?sig=a%2bb&name=UTF-8''x";
    await gateway.curl('https://registry.test/npm/a/-/a-1.0.0.tgz', `https://storage.test${target}`);
    expect([gateway.codes(), storage.requests.at(-1)?.url]).toEqual([[], target]);
  });

  test('has the password of its login masked on its own too', async () => {
    gateway.begin({ network: { presets: ['npm'] } }, { npm_config_registry: `https://me:${PASSWORD}@registry.test/` });
    expect((await gateway.curl('https://registry.test/login')).stdout).toMatch(/^seen Basic \*+=* \*+ \*+=*$/);
  });

  test('is offered as a preset at a first blocked install', async () => {
    gateway.begin({}, env);
    const { socket } = await gateway.tunnel('registry.test:443');
    await once(socket.resume(), 'end');
    expect(gateway.told).toEqual([expect.stringContaining('bulkhead allow --preset npm')]);
  });
});
