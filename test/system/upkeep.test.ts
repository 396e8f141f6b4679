import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { execa } from 'execa';
import { afterEach, expect, onTestFinished, test } from 'vitest';
import { PINNED } from '../../scripts/release/pinned';
import { restoreSnapshot } from '../../scripts/release/snapshot';
import { workspacePaths } from '../../src/base/paths';
import { KEPT_FOR } from '../../src/upkeep/schedule';
import { importBusybox } from '../support/busybox';
import { CLI, createFixture, type Fixture, type FixtureOptions } from '../support/fixture';
import { printed } from '../support/processes';
import { addWorktree, backdate, listed } from '../support/vanished';

const LONG_AGO = 2 * KEPT_FOR.recordsMs;
let box: Fixture;

async function open(options: FixtureOptions = {}) {
  box = await createFixture({ git: true, files: { 'a.txt': 'a\n' }, ...options });
}
const cli = (...args: string[]) => box.cli(args, { cwd: box.base });

afterEach(async () => {
  await cli('stop', '--all');
  await box.dispose();
});

test('list shows each worktree and starts nothing, and stop --all ends them all from anywhere', async () => {
  await open();
  expect(await cli('list')).toMatchObject({ exitCode: 0, stdout: '', stderr: 'bulkhead: There are no sandboxes.' });
  const tree = await addWorktree(box, 'fix');
  await box.run('echo x > .envrc');
  const server = tree.start('echo up; exec sleep 600 # \x1b[31m');
  await printed(server, 'up');
  const { stdout } = await cli('list');
  expect(stdout).toMatch(/^PROJECT.*\n~\/project +main +process +running +[\d.]+ MB +1\n~\/fix +fix +process +running/);
  expect(stdout).toMatch(/Running: .*sleep 600 # \\x1b\[31m/);

  expect((await cli('stop', '--all')).stderr).toBe('bulkhead: Stopped ~/fix\nbulkhead: Stopped ~/project');
  expect((await server).exitCode).toBe(125);
  expect(await listed(box)).toMatchObject([
    { state: 'stopped', tier: 'process', held: 1 },
    { state: 'stopped', unlanded: [] },
  ]);
  expect((await cli('stop', '--all')).stderr).toBe('bulkhead: Nothing is running.');
});

test('prune asks first, spares what is there or has work, and forces only what is named', async () => {
  await open();
  const [done, held] = [await addWorktree(box, 'done'), await addWorktree(box, 'held')];
  await Promise.all([box.run('echo x > b.txt'), done.run('true'), held.run('echo x > .envrc')]);
  await done.remove();
  await held.remove();
  const left = async () => (await listed(box)).map(({ branch }) => branch);

  expect(await cli('prune')).toMatchObject({ exitCode: 125, stdout: expect.stringContaining('~/done') });
  expect((await cli('prune', '--yes', '--force')).exitCode).toBe(125);
  expect((await cli('prune', '--yes', done.root, 'misspelt')).exitCode).toBe(125);
  expect(await left()).toEqual(['main', 'done', 'held']);
  expect((await cli('prune', '--yes')).exitCode).toBe(0);
  expect(await cli('prune', '--yes', held.root)).toMatchObject({
    exitCode: 125,
    stderr: expect.stringContaining('1 held change'),
  });
  expect(await left()).toEqual(['main', 'held']);
  await box.cli(['discard', '--workspace', held.root], { reject: true });
  expect(await listed(box, held.paths.id)).toMatchObject([{ held: 0 }]);

  await box.cli(['allow', 'kept.test']);
  await box.run('echo x > .envrc');
  expect((await cli('prune', '--all', '--yes')).exitCode).toBe(125);
  expect(await listed(box)).toMatchObject([{ branch: 'main', held: 1 }]);
  expect((await cli('prune', '--all', '--yes', '--force')).exitCode).toBe(0);
  // An open editor asks for its lists again, which starts a supervisor.
  await box.client.call('files.held');
  const [main] = await listed(box);
  expect(main).toMatchObject({ state: 'stopped', held: 0 });
  expect(main.diskBytes).toBeLessThan(100_000);
  expect(box.read('b.txt')).toBe('x\n');
  expect((await box.cli(['policy', 'explain', 'https://kept.test/'])).exitCode).toBe(0);
});

test('held work can be discarded just after its worktree has gone, while the sandbox still runs', async () => {
  await open();
  const tree = await addWorktree(box, 'held');
  await tree.run('echo x > .envrc');
  await tree.remove();
  await box.cli(['discard', '--workspace', tree.root], { reject: true });
  expect(await listed(box, tree.paths.id)).toMatchObject([{ held: 0 }]);
});

test("any supervisor frees what is overdue, and a repository's state goes only with the repository", async () => {
  await open();
  const tree = await addWorktree(box, 'old');
  const repository = join(box.paths.home, 'repositories', box.paths.id);
  await tree.run('true');
  await cli('stop', '--all');
  await tree.remove();
  backdate(tree.paths.state, LONG_AGO);
  mkdirSync(join(box.home, 'other'));
  await box.run('true', { cwd: join(box.home, 'other') });
  await expect.poll(() => existsSync(tree.paths.state)).toBe(false);
  await cli('stop', '--all');
  backdate(repository, LONG_AGO);
  await cli('prune', '--due');
  await cli('prune', '--yes');
  expect(existsSync(repository)).toBe(true);

  await box.run('echo x > .envrc');
  await cli('stop', '--all');
  rmSync(box.root, { recursive: true });
  await cli('prune', '--yes');
  expect(existsSync(repository)).toBe(true);
  await cli('prune', '--yes', '--force', box.root);
  expect(existsSync(repository)).toBe(false);
});

// The lane has a mount namespace of its own.
test.each([
  ['a disk', ['-t', 'tmpfs', 'tmpfs']],
  ['a bind mount', ['--bind', 'source']],
])('a project on %s that is unmounted is kept, however long', async (_, how) => {
  await open();
  const point = join(box.base, 'my disk');
  for (const folder of [point, join(box.base, 'source')]) mkdirSync(folder);
  execFileSync('mount', [...how, point], { cwd: box.base });
  const paths = workspacePaths(join(point, 'app'), box.paths.home);
  try {
    mkdirSync(paths.root);
    await box.run('true', { cwd: paths.root });
    await cli('stop', '--all');
  } finally {
    execFileSync('umount', ['-l', point]);
  }
  for (const step of [() => {}, () => rmSync(point, { recursive: true })]) {
    step();
    backdate(paths.state, LONG_AGO);
    await cli('prune', '--due');
    expect((await cli('prune', '--yes')).stderr).toContain('may only be unmounted');
    expect(existsSync(join(paths.state, 'copy'))).toBe(true);
  }
  expect((await cli('prune', '--yes', paths.id)).exitCode).toBe(0);
  expect(await listed(box)).toEqual([]);
});

test('a sandbox that was cut off keeps its copy, since nobody knows what is in it', async () => {
  await open();
  await box.run('true');
  const { supervisor } = await box.client.call('status');
  process.kill(supervisor.pid, 'SIGKILL');
  await expect.poll(() => box.client.isRunning()).toBe(false);
  rmSync(box.root, { recursive: true });
  backdate(box.paths.state, LONG_AGO);
  await cli('prune', '--due');
  expect((await cli('prune', '--yes')).stderr).toMatch(/Kept.*cut off/);
  expect(readFileSync(join(box.paths.state, 'copy/a.txt'), 'utf8')).toBe('a\n');
});

test('state of 0.1.0 is listed, named once its project is seen, and never deleted on a guess', async () => {
  await open({ git: false, files: {} });
  restoreSnapshot(JSON.parse(readFileSync(join(PINNED, '0.1.0/state.json'), 'utf8')), box.base);
  const mountPoint = join(box.paths.state, 'home/project');
  rmSync(mountPoint, { recursive: true, force: true });
  const [unnamed] = await listed(box);
  expect(unnamed).toMatchObject({ id: box.paths.id, presence: 'unknown', held: 3 });
  expect(unnamed.diskBytes).toBeGreaterThan(0);
  expect((await cli('prune', '--yes')).stderr).toContain(`Kept ${box.paths.id}`);

  // A real sandbox leaves this, and a pinned one has no empty folders of that kind.
  mkdirSync(mountPoint);
  await box.host(`mv ${box.root} ${box.base}/away`, { cwd: box.base });
  expect(await listed(box)).toMatchObject([{ workspace: box.root, presence: 'unreachable' }]);
  await box.host(`mv ${box.base}/away ${box.root}`, { cwd: box.base });
  expect(await listed(box)).toMatchObject([{ workspace: box.root, presence: 'present', held: 3 }]);
  expect(existsSync(join(box.paths.state, 'project.json'))).toBe(true);
});

test('volumes go from the engine that has them, and the state waits while that is down', async () => {
  const image = await importBusybox();
  const engine = createServer((client) =>
    pipeline(client, connect(process.env.DOCKER_HOST.slice('unix://'.length)), client, () => {}),
  );
  const listen = () => once(engine.listen({ host: '203.0.113.21', port: 2375 }), 'listening');
  onTestFinished(() => void engine.close());
  await listen();
  await open({ policy: { tier: 'container', image } });
  const volumes = async () => (await execa('docker', ['volume', 'ls', '--quiet'], { lines: true })).stdout;
  const ran = await box.run('echo kept > ~/cache', { env: { DOCKER_HOST: 'tcp://203.0.113.21:2375' } });
  expect(ran.exitCode, ran.stderr).toBe(0);
  const label = `label=dev.bulkhead.workspace=${box.root}`;
  const format = ['--no-trunc', '--format', '{{.Mounts}}'];
  const ours = (await execa('docker', ['ps', '--filter', label, ...format])).stdout.split(',');
  expect(await volumes()).toEqual(expect.arrayContaining(ours));
  await cli('stop', '--all');
  rmSync(box.root, { recursive: true });

  engine.close();
  backdate(box.paths.state, LONG_AGO);
  await cli('prune', '--due');
  expect(await listed(box)).toMatchObject([
    { failure: expect.stringContaining('203.0.113.21'), diskUnreachable: true },
  ]);
  await listen();
  box.env.DOCKER_HOST = `unix://${box.base}/another-engine.sock`;
  expect((await cli('prune', '--yes')).exitCode).toBe(0);
  expect((await volumes()).filter((name) => ours.includes(name))).toEqual([]);
  expect(readdirSync(dirname(box.paths.state))).toEqual([]);
});

test('uninstalling deletes no sandbox, and says how to', async () => {
  await open();
  await box.run('true');
  const { stderr } = await box.host(`node ${dirname(CLI)}/uninstall.js`, { reject: true });
  expect(stderr).toContain('bulkhead prune --all');
  expect(box.read(join(box.paths.home, 'HOW-TO-FREE-THIS-SPACE.txt'))).toContain(`rm -rf ${box.paths.home}`);
  expect(existsSync(join(box.paths.state, 'copy/a.txt'))).toBe(true);
});
