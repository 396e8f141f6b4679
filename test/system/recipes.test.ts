// Types each recipe's commands into a terminal, as its page has them, and checks that they do what it says.
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { ARCHIVE_HOST, debianArchive, HAS_DEBIAN, importDebianOfArchive } from '../support/debian';
import { busyboxLayer, importEngineImage } from '../support/docker/images';
import { mockRegistry } from '../support/docker/registry';
import { createFixture, writeFiles, type FixtureOptions } from '../support/fixture';
import { gitOverHttp } from '../support/git-origin';
import { readPage } from '../support/manual';
import { startNetwork } from '../support/network';
import { startRegistry } from '../support/npm-registry';
import { openUserShell } from '../support/user-shell';

const { blocks } = readPage('docs/recipes.md');
const KEY = 'dummy-value-recipe';

let network: Awaited<ReturnType<typeof startNetwork>>, npm: Awaited<ReturnType<typeof startRegistry>>;

beforeAll(async () => {
  network = await startNetwork();
  npm = await startRegistry(network, { packages: 1, filesInEach: 1 });
});
afterAll(() => network.close());

async function begin(anchor: string, options: FixtureOptions = {}) {
  const box = await createFixture({ git: true, ...options, env: { ...network.env, ...options.env } });
  writeFiles(box.home, { '.npmrc': npm.project['.npmrc'] });
  const shell = await openUserShell(box);
  onTestFinished(async () => {
    await shell.close();
    await box.cli(['prune', '--all', '--yes', '--force']);
    await box.dispose();
  });
  const texts = blocks.filter(({ under }) => under === anchor).map(({ text }) => text.trim());

  /** Types one of the recipe's blocks, and gives what it showed. */
  async function follow(index: number): Promise<string> {
    let shown = '';
    for (const line of texts[index].split('\n')) {
      const { status, output } = await shell.type(line);
      expect(status, `${line}\n${output}`).toBe(0);
      shown += `${output}\n`;
    }
    return shown;
  }
  const inside = async (line: string) => (await box.run(line)).stdout;
  return { box, shell, texts, follow, inside };
}

test('a .env file', async () => {
  const api = await network.origin('api.example.com');
  const { box, follow, inside } = await begin('use-a-env-file');
  box.write({ '.env': `PAY_KEY=${KEY}\n`, '.env.test': 'SIGNING_KEY=dummy-value-shown\n' });
  await follow(0);
  await inside('. ./.env; curl -H "Authorization: Bearer $PAY_KEY" https://api.example.com/');
  expect(api.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${KEY}`]);
  await follow(1);
  expect(await inside('cat .env .env.test')).toMatch(/^PAY_KEY=bulkhead_placeholder_.*\n.*dummy-value-shown$/);
});

test('a database', async () => {
  const answer = (_, response) => response.end('rows');
  await network.listen(createServer(answer), 5432, '127.0.0.1');
  await network.tcp('db.example.com', 5432, (socket) => createServer(answer).emit('connection', socket));
  const { box, follow, inside } = await begin('use-a-database');
  box.write({ '.env': `DATABASE_URL=http://me:${KEY}@localhost:5432\n` });
  await follow(0);
  expect(await inside('. ./.env; curl -s $DATABASE_URL')).toBe('rows');
  await follow(1);
  expect(await inside('curl -s --noproxy "*" db.example.com:5432')).toBe('rows');
  await follow(2);
  const inode = 'touch data/app.db; stat -c %i data/app.db';
  expect(await inside(inode)).toBe((await box.host(inode)).stdout);
});

test('a dev server', async () => {
  const files = {
    'package.json': JSON.stringify({ scripts: { dev: 'node server.js' } }),
    'server.js': `require('http').createServer((_, out) => out.end(require('fs').readFileSync('page'))).listen(3000)`,
  };
  const { box, shell, texts, follow, inside } = await begin('open-a-dev-server', { files });
  box.write({ page: 'first' });
  await shell.type(`(${texts[0]} >/dev/null 2>&1 </dev/null &)`);
  await expect.poll(() => inside('curl -s localhost:3000')).toBe('first');
  await follow(1);
  box.write({ page: 'saved' });
  await expect.poll(async () => (await fetch('http://127.0.0.1:3000/')).text()).toBe('saved');
});

test('dependencies', async () => {
  const { box, follow } = await begin('install-dependencies', { files: npm.project });
  await follow(0);
  await follow(1);
  expect(existsSync(join(box.root, 'node_modules/package-0/cli.js'))).toBe(true);
});

test('a monorepo and sibling folders', async () => {
  const { box, follow, inside } = await begin('work-in-a-monorepo-or-with-sibling-folders', {
    files: { 'packages/web/a.txt': 'a' },
  });
  const commit = await box.run('git commit --allow-empty -m Inside', { cwd: join(box.root, 'packages/web') });
  expect([commit.exitCode, (await box.host('git log -1 --format=%s')).stdout]).toEqual([0, 'Inside']);
  writeFiles(box.home, { 'lib/a.txt': 'old', 'datasets/a.csv': 'new' });
  await follow(0);
  await inside('cp ~/datasets/a.csv ../lib/a.txt');
  expect(box.read('../lib/a.txt')).toBe('new');
});

test('parallel agents', async () => {
  const files = { 'package.json': JSON.stringify({ scripts: { test: 'touch tested' } }) };
  const { box, follow } = await begin('run-agents-in-parallel', { files });
  expect(await follow(0)).toMatch(/~\/fix +fix +process +running/);
  expect(['../fix/tested', 'tested'].map((path) => existsSync(join(box.root, path)))).toEqual([true, false]);
});

test.runIf(HAS_DEBIAN)('system packages', async () => {
  await network.origin(ARCHIVE_HOST, await debianArchive());
  const policy = { tier: undefined, image: await importDebianOfArchive() };
  const { follow, inside } = await begin('install-system-packages-and-use-docker', { policy });
  await follow(0);
  expect(await inside('ls /usr/games/sl')).toBe('/usr/games/sl');
});

test('Docker', async ({ skip }) => {
  const image = await importEngineImage();
  skip(!image, 'run scripts/setup.sh test, for Compose');
  const registry = mockRegistry(`me:${KEY}`);
  registry.add('busybox', [await busyboxLayer()]);
  await network.origin(registry.names, registry.handle);
  const { box, follow, inside } = await begin('install-system-packages-and-use-docker', {
    policy: { tier: 'gvisor', image },
    files: { 'compose.yaml': 'services: { db: { image: images.test/busybox, command: sleep 600 } }' },
  });
  const auths = { 'images.test': { auth: btoa(`me:${KEY}`) } };
  writeFiles(box.home, { '.docker/config.json': JSON.stringify({ auths }) });
  await follow(1);
  expect(await inside('docker ps --format {{.Image}}')).toBe('images.test/busybox');
});

test('pushing to GitHub', async () => {
  const { box, texts, follow, inside } = await begin('push-to-github');
  const remotes = join(box.base, 'remotes');
  await network.origin('github.com', gitOverHttp(remotes, KEY));
  writeFiles(box.home, { '.git-credentials': `https://you:${KEY}@github.com\n` });
  await box.host(`git init -q --bare ${remotes}/you/app.git; git config --global credential.helper store
    git remote add origin https://github.com/you/app.git`);
  await follow(0);
  expect((await box.host(`git -C ${remotes}/you/app.git log --format=%s main`)).stdout).toBe('first');

  const api = await network.origin('api.github.com');
  box.setPolicy(JSON.parse(texts[1].replace('gh auth token', 'echo dummy-value-gh')));
  await inside('curl -H "Authorization: token $GH_TOKEN" https://api.github.com/user');
  expect(api.requests.map(({ headers }) => headers.authorization)).toEqual(['token dummy-value-gh']);
});

test("a stranger's repository", async () => {
  const manifest = { ...JSON.parse(npm.project['package.json']), scripts: { test: 'echo $BULKHEAD_TIER >left' } };
  const files = { ...npm.project, 'package.json': JSON.stringify(manifest) };
  const { box, texts, follow } = await begin('try-a-strangers-repository', { files, policy: { tier: undefined } });
  writeFiles(box.home, { 'stranger.jsonc': texts[0] });
  expect(await follow(1)).toContain('+gvisor');
  expect((await box.host('git status --porcelain --ignored')).stdout).toBe('');
});

test('a company network', async () => {
  const wiki = await network.origin('wiki.corp.example', undefined, { address: '10.99.0.20' });
  const tunnels: string[] = [];
  const proxy = createServer().on('connect', ({ url }, socket) => {
    tunnels.push(url!);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(connect(443, wiki.address).on('error', () => {})).pipe(socket);
  });
  await network.tcp('proxy.corp.example', 3128, (socket) => proxy.emit('connection', socket));
  const { box, texts, follow, inside } = await begin('work-on-a-company-network', {
    env: { NODE_EXTRA_CA_CERTS: undefined },
  });
  writeFiles(box.home, { 'corp-ca.pem': network.authority.certificate });
  expect(await follow(0)).toContain('hello from wiki.corp.example');
  expect(tunnels).toEqual(['wiki.corp.example:443']);

  const rows = (socket) => socket.end('HTTP/1.0 200 OK\r\n\r\nrows').resume();
  await network.tcp('db.corp.example', 5432, rows, { address: '10.99.0.21' });
  box.setPolicy(JSON.parse(texts[1]));
  expect(await inside('curl -s --noproxy "*" db.corp.example:5432')).toBe('rows');
});

test('uninstalling', async () => {
  const { box, follow, shell } = await begin('uninstall', { env: { BULKHEAD_HOME: undefined } });
  await shell.type('bulkhead connect claude-code && bulkhead run touch made');
  expect(box.read('../.claude/settings.json')).toContain('bulkhead');
  await follow(0);
  await follow(1);
  expect(readdirSync(join(box.home, '.local/state'))).toEqual([]);
  expect((await box.host('grep -rs bulkhead ~/.claude; ls')).stdout).toBe('made');
});
