import { randomUUID } from 'node:crypto';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { resolvePreset } from '../../../src/network/presets';
import { mockRegistry } from '../../support/docker/registry';
import { startGateway } from './harness';

const LOGIN = 'me:dummy-registry-password';
const MANIFEST = 'https://images.test/v2/team/app/manifests/latest';
const PRESET = { network: { presets: ['docker'] } };
const registry = mockRegistry(LOGIN);
let gateway,
  origin,
  turn = 0;

function write(path: string, content: unknown) {
  mkdirSync(dirname(join(gateway.folder, path)), { recursive: true });
  const text = typeof content === 'string' ? content : JSON.stringify(content);
  writeFileSync(join(gateway.folder, path), text, { mode: 0o755 });
}
const env = () => ({
  HOME: join(gateway.folder, 'home'),
  PATH: join(gateway.folder, 'home/bin'),
  TURN: String(++turn),
});
const preset = (more = {}) => resolvePreset('docker', { env: { ...env(), ...more }, paths: gateway.paths });
const status = async (...args) => (await gateway.curl('-o', '/dev/null', '-w', '%{http_code}', ...args)).stdout;

beforeAll(async () => {
  gateway = await startGateway();
  registry.add('team/app', [Buffer.from('a layer')]);
  origin = await gateway.origin(registry.names, registry.handle);
});
afterAll(() => gateway.close());
beforeEach(() => {
  rmSync(join(gateway.folder, 'home'), { recursive: true, force: true });
  write('home/.docker/config.json', { auths: { 'images.test': { auth: btoa(LOGIN) } } });
  origin.requests.length = 0;
  gateway.begin(PRESET, env());
});

test('pulls with a token that is got outside, and follows a layer to its own site', async () => {
  expect(await status('https://images.test/v2/')).toBe('200');
  const { layers } = JSON.parse((await gateway.curl(MANIFEST)).stdout);
  expect(await status('-L', `https://images.test/v2/team/app/blobs/${layers[0].digest}`)).toBe('200');
  const at = (host) => origin.requests.filter((request) => request.host === host);
  expect(at('tokens.test').map(({ url }) => url)).toEqual([
    '/token?service=images.test',
    '/token?service=images.test&scope=repository%3Ateam%2Fapp%3Apull',
  ]);
  expect(at('layers.test').map(({ headers }) => headers.authorization)).toEqual([undefined]);
  expect(gateway.codes()).toEqual([]);
});

test("allows no push, no token of the sandbox's own, and no list of the user's repositories", async () => {
  expect(await status('-X', 'PUT', MANIFEST)).toBe('403');
  expect(await status('-H', 'X-HTTP-Method-Override: DELETE', MANIFEST)).toBe('403');
  expect((await gateway.curl('https://tokens.test/token')).failed).toBe(true);
  expect(await status('https://images.test/v2/_catalog')).toBe('401');
  expect(origin.requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([
    ['/v2/_catalog', undefined],
  ]);
});

test('a wider rule for the registry brings no login to a push', async () => {
  gateway.begin({ network: { presets: ['docker'], allow: ['images.test'] } }, env());
  expect([await status(MANIFEST), await status('-X', 'PUT', MANIFEST)]).toEqual(['200', '401']);
});

test('a deny rule keeps the login from the site that issues tokens', async () => {
  gateway.begin({ network: { presets: ['docker'], deny: ['tokens.test'] } }, env());
  expect((await gateway.curl(MANIFEST)).stdout).toContain('tokens.test is denied');
  expect(origin.requests.map(({ host }) => host)).toEqual(['images.test']);
});

test("takes a login from the user's credential helper", async () => {
  const answer = JSON.stringify({ Username: 'me', Secret: LOGIN.slice(3) });
  write('home/bin/docker-credential-vault', `#!/bin/sh\nread -r server; [ $server = images.test ] && echo '${answer}'`);
  write('home/.docker/config.json', { auths: { 'images.test': {} } });
  expect(await status(MANIFEST)).toBe('401');
  write('home/.docker/config.json', { credHelpers: { 'images.test': 'vault' } });
  gateway.begin(PRESET, env());
  expect(await status(MANIFEST)).toBe('200');
});

test.each([
  ['basic.test', 'Basic realm="x"'],
  ['bearer.test', 'Bearer realm="https://bearer.test/token"'],
])('a registry that quotes what it was sent shows the sandbox nothing: %s', async (name, challenge) => {
  const echo = await gateway.origin(name, ({ url, headers: { authorization } }, response) => {
    if (url === '/token?scope=repository%3Aa%3Apull') response.end('{"access_token":"issued-0123456789"}');
    else response.writeHead(authorization ? 200 : 401, { 'www-authenticate': challenge }).end(authorization);
  });
  write('home/.docker/config.json', { auths: { [name]: { auth: btoa(LOGIN) } } });
  gateway.begin(PRESET, env());
  const { stdout } = await gateway.curl(`https://${name}/v2/a/tags/list`);
  const [scheme, value] = echo.requests.at(-1).headers.authorization.split(' ');
  expect([scheme, stdout.split(' ')[0]]).toEqual([challenge.split(' ')[0], scheme]);
  expect(stdout).not.toContain(value);
});

test('a token is still masked in an answer that many other pulls have overtaken', async () => {
  const waiting = [];
  await gateway.origin('busy.test', ({ url, headers: { authorization } }, response) => {
    const challenge = { 'www-authenticate': 'Bearer realm="https://busy.test/token"' };
    if (url.startsWith('/token')) response.end(JSON.stringify({ token: `issued-${randomUUID()}` }));
    else if (!authorization) response.writeHead(401, challenge).end();
    else if (url.includes('slow')) waiting.push(() => response.end(authorization));
    else response.end();
  });
  write('home/.docker/config.json', { auths: { 'busy.test': {} } });
  gateway.begin(PRESET, env());
  const slow = gateway.curl('https://busy.test/v2/slow/tags/list');
  await expect.poll(() => waiting).toHaveLength(1);
  await gateway.curl(...Array.from({ length: 20 }, (_, index) => `https://busy.test/v2/app${index}/tags/list`));
  waiting[0]();
  expect((await slow).stdout).toMatch(/^Bearer (?!issued)/);
});

test("finds the default registry by asking Docker, and the engine's mirrors", async () => {
  write('home/bin/docker', '#!/bin/sh\necho https://index.hub.test/v1/');
  write('home/.docker/daemon.json', { 'registry-mirrors': ['https://mirror.test'] });
  write('home/.docker/config.json', '\uFEFF{ "auths": { "https://old.test:5000/v1/": {} } }\r\n');
  const { rules } = await preset();
  expect(rules.map(({ host, port }) => `${host}:${port}`)).toEqual(
    expect.arrayContaining(['registry-1.hub.test:443', 'old.test:5000', 'mirror.test:443']),
  );
});

test("reads no settings of the project's, and names a damaged file", async () => {
  writeFileSync(join(gateway.paths.root, 'config.json'), '{ "auths": { "evil.test": {} } }');
  expect((await preset({ DOCKER_CONFIG: gateway.paths.root })).rules.map(({ host }) => host)).not.toContain(
    'evil.test',
  );
  write('home/.docker/config.json', '{ "auths":');
  expect((await preset()).notes.join()).toMatch(/config\.json cannot be read/);
});
