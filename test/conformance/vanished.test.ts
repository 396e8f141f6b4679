import { existsSync } from 'node:fs';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { workspaceFile } from '../../src/base/state-file';
import { Claims } from '../../src/tiers/kubernetes/claims';
import { KEPT_FOR, vanishedFile } from '../../src/upkeep/schedule';
import { CLI, createFixture, ON_CLUSTER, TIER, type Fixture } from '../support/fixture';
import { onHost } from '../support/microvm/ssh';
import { containersOf, hostProcesses, printed } from '../support/processes';
import { addWorktree, backdate, listed } from '../support/vanished';

const MB = 1024 ** 2;
let box: Fixture;

beforeEach(async () => {
  box = await createFixture({ git: true, files: { 'a.txt': 'a\n' } });
});

afterEach(async () => {
  await box.cli(['stop', '--all'], { cwd: box.base });
  await box.dispose();
});

/** Gives what says whether the sandbox's disk is still on the microVM host. */
function watchDisk(paths) {
  if (ON_CLUSTER) {
    const [{ name }] = new Claims(paths).all;
    const line = `kubectl get --raw /api/v1/namespaces/agents/persistentvolumeclaims/${name}`;
    return async () => /^(?!.*deletionTimestamp)\{/.test((await box.host(line, { cwd: box.base })).stdout);
  }
  if (TIER !== 'microvm') return async () => existsSync(`${paths.state}/home`);
  const [{ disk }] = workspaceFile(paths, 'microvmDisks').read().copies;
  const host = JSON.parse(process.env.BULKHEAD_TEST_HOST);
  return async () => (await onHost(host, `find "$HOME" -name '${disk}*'`)).stdout !== '';
}

test('a removed worktree has its sandbox stopped and its space freed, with nobody asking', async () => {
  const tree = await addWorktree(box, 'fix');
  await tree.run(`head -c ${8 * MB} /dev/urandom > ~/cache; sync ~/cache; echo done > b.txt`);
  const server = tree.start('echo up; exec sleep 600');
  await printed(server, 'up');
  const [before] = await listed(box);
  expect(before).toMatchObject({ workspace: tree.root, branch: 'fix', tier: TIER, state: 'running', unlanded: [] });
  expect(before.commands).toEqual([expect.stringContaining('sleep 600')]);
  expect(before.diskBytes).toBeGreaterThan(8 * MB);
  const hasDisk = watchDisk(tree.paths);

  await tree.remove();
  expect(await server).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('no longer exists') });
  await expect.poll(() => containersOf({ ...box, root: tree.root, paths: tree.paths })).toEqual([]);
  await expect.poll(() => tree.stores('vanished.json')).toBe(true);
  expect(await hasDisk()).toBe(true);

  backdate(tree.paths.state, KEPT_FOR.copyMs);
  await expect.poll(() => vanishedFile(tree.paths.state).read()).toMatchObject({ copyFreed: true });
  expect(await hasDisk()).toBe(false);
  await expect.poll(() => hostProcesses(tree.root)).toEqual([]);
  const [after] = await listed(box);
  expect(after).toMatchObject({ presence: 'gone', branch: 'fix', state: 'stopped', next: { frees: 'all' } });
  expect(after.diskBytes).toBeLessThan(MB);
  expect(existsSync(tree.root)).toBe(false);
});

test('stop, disk and reset work in a deleted project, and prune takes the rest', async () => {
  await box.run(`head -c ${8 * MB} /dev/urandom > ~/cache; sync ~/cache`);
  const hasDisk = watchDisk(box.paths);
  const inDeleted = await box.host(`rm -rf "$PWD"; set -e; for c in 'disk --json' stop reset; do node ${CLI} $c; done`);
  expect(inDeleted.exitCode, inDeleted.stderr).toBe(0);
  const { copyBytes, homeBytes } = JSON.parse(inDeleted.stdout);
  expect(copyBytes + homeBytes).toBeGreaterThan(8 * MB);
  expect(await hasDisk()).toBe(false);

  expect(await box.cli(['prune', '--yes'], { cwd: box.base })).toMatchObject({ exitCode: 0 });
  expect(await listed(box)).toEqual([]);
});

test('held work outlasts its worktree and every clean-up, and lands once the worktree is back', async () => {
  const tree = await addWorktree(box, 'held');
  await tree.run('echo "export A=1" > .envrc');
  const hasDisk = watchDisk(tree.paths);
  await tree.remove();
  await expect.poll(async () => (await listed(box))[0].state).toBe('stopped');
  backdate(tree.paths.state, 10 * KEPT_FOR.recordsMs);
  await box.cli(['prune', '--due']);
  expect((await box.cli(['prune', '--yes'])).stderr).toMatch(/Kept ~\/held.*1 held change/);
  expect((await box.cli(['changes', '--workspace', tree.root])).stdout).toContain('+export A=1');
  expect(await hasDisk()).toBe(true);

  await box.host(`git worktree add -q ${tree.root} held`, { reject: true });
  expect(await box.cli(['apply'], { cwd: tree.root })).toMatchObject({ exitCode: 0 });
  expect(box.read(`${tree.root}/.envrc`)).toBe('export A=1\n');
  expect((await tree.run('cat a.txt')).stdout).toBe('a');
});
