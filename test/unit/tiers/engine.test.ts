import { once } from 'node:events';
import { chmodSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { hostname, release } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { defaultPolicy } from '../../../src/policy/layers/merge';
import { dockerTier } from '../../../src/tiers/docker';
import { connectEngine } from '../../../src/tiers/docker/engine';
import { credentialsFor, ensureImage } from '../../../src/tiers/docker/pull';
import { createFixture, writeFiles } from '../../support/fixture';

const INFO = {
  ID: 'id',
  Name: hostname(),
  ServerVersion: '20.10.24',
  OSType: 'linux',
  OperatingSystem: 'Debian',
  Architecture: 'x86_64',
  KernelVersion: release(),
  NCPU: 2,
  DefaultRuntime: 'runc',
  Runtimes: { runc: {}, runsc: {} },
};
const PODMAN = { 'Libpod-Api-Version': '4.3.1' };

/** Answers a ping and `/info`, has no image, and fails a pull as new engines do. */
async function mockEngine({ api = '1.41', headers = {}, info = {}, pullError = 'no space left' } = {}) {
  const { base, home, paths } = await createFixture();
  const requests: string[] = [];
  const logins: object[] = [];
  const state = { frozen: false, pullsForEver: false };
  const server = createServer(({ url, headers: { 'x-registry-auth': login } }, response) => {
    requests.push(url);
    if (login) logins.push(JSON.parse(Buffer.from(login, 'base64').toString()));
    if (state.frozen || (state.pullsForEver && url.includes('/images/create'))) return;
    if (url.endsWith('/_ping')) response.writeHead(200, { 'Api-Version': api, ...headers }).end('OK');
    else if (url.endsWith('/info')) response.end(JSON.stringify({ ...INFO, ...info }));
    else if (url.includes('/images/create')) response.end(`{"errorDetail":{"message":"${pullError}"}}\n`);
    else response.writeHead(404).end('{"message":"missing"}');
  });
  const socket = join(base, 'engine.sock');
  await once(server.listen(socket), 'listening');
  onTestFinished(() => void server.close());
  const env = { HOME: home, DOCKER_HOST: `unix://${socket}` };
  const context = { paths, env, policy: defaultPolicy(), progress() {}, log() {} };
  return { base, socket, env, context, requests, logins, state };
}

function impatientEngine(seconds: number, options = {}) {
  vi.stubEnv('BULKHEAD_PATIENCE', String(seconds));
  onTestFinished(() => void vi.unstubAllEnvs());
  return mockEngine(options);
}

function install(folder: string, name: string, script: string): void {
  writeFiles(folder, { [name]: script });
  chmodSync(join(folder, name), 0o755);
}

describe('an engine', () => {
  test.each([
    ['1.41', '/v1.41/info'],
    ['1.44', '/v1.44/info'],
    ['1.56', '/v1.51/info'],
  ])('that offers version %s is asked for %s', async (api, path) => {
    const { env, requests } = await mockEngine({ api });
    await connectEngine(env);
    expect(requests).toEqual(['/_ping', path]);
  });

  test('that is the snap is refused where AppArmor confines it', async () => {
    const probe = async (SecurityOptions) => {
      const info = { DockerRootDir: '/var/snap/docker/common/var-lib-docker', SecurityOptions };
      return dockerTier('container').probe((await mockEngine({ info })).context);
    };
    expect(await probe(['name=apparmor'])).toMatchObject({
      available: false,
      cause: expect.stringContaining('is the snap'),
    });
    expect(await probe([])).toMatchObject({ available: true });
  });

  test.each([
    ['.orbstack/run/docker.sock', 'Start OrbStack'],
    ['.colima/default/docker.sock', 'Run `colima start`'],
    ['.docker/run/docker.sock', 'Start Docker Desktop,'],
  ])('that is not running at %s is named, through a link too', async (socket, advice) => {
    const { home } = await createFixture();
    symlinkSync(join(home, socket), join(home, 'docker.sock'));
    for (const path of [socket, 'docker.sock']) {
      const failure = await connectEngine({ DOCKER_HOST: `unix://${join(home, path)}` }).catch((error) => error);
      expect(failure.fix).toContain(advice);
    }
  });

  test('that is too old is refused', async () => {
    const { env } = await mockEngine({ api: '1.40' });
    await expect(connectEngine(env)).rejects.toThrow('does not offer version 1.41');
  });

  test('is described with what has not been tried', async () => {
    const detail = async (info) => (await dockerTier('container').probe((await mockEngine({ info })).context)).detail;
    expect(await detail({})).toMatch(/^Docker 20\.10\.24 at .*, runtime runc$/);
    expect(await detail({ OperatingSystem: 'Docker Desktop', Architecture: 'aarch64' })).toMatch(
      /not tried yet: Docker Desktop, arm64$/,
    );
  });

  test('that is Docker Desktop is asked once, for the project’s image, and a failed pull gives its reason', async () => {
    const { context, requests } = await mockEngine({ info: { OperatingSystem: 'Docker Desktop' } });
    const tier = dockerTier('container');
    await tier.probe(context);
    await expect(tier.launch(context)).rejects.toThrow(/buildpack-deps:stable .* no space left/);
    expect(requests.filter((path) => path.endsWith('/info'))).toHaveLength(1);
  });

  test('that is Docker Desktop without runsc is not told to install it on this machine', async () => {
    const { context } = await mockEngine({ info: { OperatingSystem: 'Docker Desktop', Runtimes: { runc: {} } } });
    expect((await dockerTier('gvisor').probe(context)).fix).toMatch(/^Docker Desktop .* container tier/);
  });

  test('that has no build of an image for its processor is not told to pull it again', async () => {
    const { env, context } = await mockEngine({ pullError: 'no matching manifest for linux/arm64/v8' });
    const pull = ensureImage(await connectEngine(env), 'tools', context);
    await expect(pull).rejects.toMatchObject({ fix: expect.stringContaining('processor') });
  });

  test('that does not answer in time is not said to be stopped', async () => {
    const { env, state } = await impatientEngine(0.1);
    state.frozen = true;
    await expect(connectEngine(env)).rejects.toThrow('did not answer');
  });

  test('may pull for as long as it answers, and is given up once it does not', async () => {
    const { context, state, requests } = await impatientEngine(1.5, { info: { OperatingSystem: 'Docker Desktop' } });
    state.pullsForEver = true;
    const ended = vi.fn();
    const launched = dockerTier('container').launch(context).catch(ended);
    // Twenty pings span the bound.
    await expect.poll(() => requests.length, { timeout: 30_000 }).toBeGreaterThan(30);
    expect(ended).not.toHaveBeenCalled();
    state.frozen = true;
    await launched;
    expect(ended.mock.calls[0][0].message).toMatch(/^Docker did not answer at .* within 1 second\.$/);
  });

  test('is asked for one tag of an image that names none', async () => {
    const { env, context, requests } = await mockEngine();
    await ensureImage(await connectEngine(env), 'far.test:5000/tools', context).catch(() => {});
    expect(requests.at(-1)).toContain('tag=latest');
  });

  test.each([
    ['team/tools', {}, ['me']],
    ['hub.test/team/tools', {}, ['me']],
    ['other.test/team/tools', {}, []],
    ['team/tools', PODMAN, []],
  ])("gets the default registry's login only for an image that is there: %s %j", async (image, headers, users) => {
    const index = 'https://index.hub.test/v1/';
    const { env, context, logins } = await mockEngine({ headers, info: { IndexServerAddress: index } });
    const auths = { [index]: { auth: Buffer.from('me:password').toString('base64') } };
    writeFiles(env.HOME, { '.docker/config.json': JSON.stringify({ auths }) });
    await expect(ensureImage(await connectEngine(env), image, context)).rejects.toThrow('no space left');
    expect(logins.map(({ username }) => username)).toEqual(users);
  });

  test.runIf(process.platform === 'linux')('that is Podman serves only the container tier, and only here', async () => {
    const probe = async (tier, info?) => dockerTier(tier).probe((await mockEngine({ headers: PODMAN, info })).context);
    expect((await probe('container', { Rootless: true })).detail).toMatch(/^rootless Podman/);
    expect((await probe('gvisor')).cause).toContain('ignores the choice of a runtime');
    expect((await probe('container', { Name: 'machine' })).cause).toContain("does not see your computer's files");
  });

  test('over ssh:// is reached at the URL’s socket, and ssh’s own refusal is passed on', async () => {
    const { base, socket } = await mockEngine();
    const env = { HOME: base, PATH: base, DOCKER_HOST: "ssh://me@far.test:2222/run/it's.sock" };
    install(
      base,
      'ssh',
      `#!${process.execPath}
      require('fs').writeFileSync('${base}/words', process.argv.slice(2).join(' '));
      process.stdin.pipe(require('net').connect('${socket}')).pipe(process.stdout);`,
    );
    expect(await connectEngine(env)).toMatchObject({ local: false, info: { ID: 'id' } });
    expect(readFileSync(join(base, 'words'), 'utf8')).toContain(
      "-l me -p 2222 -- far.test docker '--host=unix:///run/it'\\''s.sock' system dial-stdio",
    );
    install(base, 'ssh', '#!/bin/sh\necho "Host key verification failed." >&2; exit 255');
    await expect(connectEngine(env)).rejects.toThrow(/cannot be reached .*Host key verification failed/);
  });
});

test('a login is found in a helper, under a host or under a URL, as a password or a token', async () => {
  const { base, home } = await createFixture();
  const auth = Buffer.from('me:pass:word').toString('base64');
  const auths = { 'a.test': { auth }, 'https://b.test/v1/': { auth }, 'c.test': { auth, identitytoken: 'token' } };
  writeFiles(home, { '.docker/config.json': JSON.stringify({ auths, credHelpers: { 'd.test': 'mock' } }) });
  install(base, 'docker-credential-mock', `#!/bin/sh\nread host; echo '{"Username":"<token>","Secret":"'$host'"}'`);
  const login = (host) => credentialsFor(`${host}/tools:1`, { HOME: home, PATH: base });
  expect(await Promise.all(['a.test', 'b.test', 'c.test', 'd.test', 'e.test'].map(login))).toEqual([
    { serveraddress: 'a.test', username: 'me', password: 'pass:word' },
    { serveraddress: 'b.test', username: 'me', password: 'pass:word' },
    { serveraddress: 'c.test', identitytoken: 'token' },
    { serveraddress: 'd.test', identitytoken: 'd.test' },
    undefined,
  ]);
});
