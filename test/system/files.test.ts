import { existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { localFolders } from '../../src/tiers/local/layout';
import { CLI, createFixture } from '../support/fixture';
import { gateOf, numbered } from '../support/gate';

const COMMANDS = Number(process.env.BULKHEAD_TEST_GATE_COMMANDS ?? 60);
const LISTING =
  'find . -name .git -prune -o -type f -print | sort | xargs cksum; git rev-parse HEAD; git status --porcelain';

describe('a workspace that cannot be copied', () => {
  const WAYS_OUT = /files\.private[^]*files\.read[^]*"direct"/;

  test.each(['gated', 'direct'])('is refused when it is the home folder or /, in %s mode', async (mode) => {
    const box = await createFixture({ policy: { files: { mode } } });
    for (const folder of [box.home, '/']) {
      const { exitCode, stderr } = await box.cli(['run', '--workspace', folder, '--', 'true']);
      await box.cli(['stop', '--workspace', folder]);
      expect(exitCode).toBe(125);
      for (const way of ['files.private', 'files.read', 'direct']) expect(stderr).toContain(way);
    }
    await box.dispose();
  });

  test('is refused when it is too large, and runs once the large folder is private', async () => {
    const box = await createFixture();
    await box.host('mkdir data; truncate -s 40G data/sparse');
    expect(await box.run('true')).toMatchObject({ exitCode: 125, stderr: expect.stringMatching(WAYS_OUT) });
    box.setPolicy({ files: { private: ['data'] } });
    expect(await gateOf(box).inside('ls; mkdir data; echo x > data/mine')).toBe('');
    expect(readdirSync(join(box.root, 'data'))).toEqual(['sparse']);
    await box.dispose();
  });
});

test('with no inotify watches left, both sides scan and say so', async () => {
  const box = await createFixture({ files: { 'a/b/c/file': 'one' } });
  // The limit belongs to a user namespace of this test's own.
  const limited = `unshare --user --map-root-user sh -c 'echo 1 > /proc/sys/user/max_inotify_watches; exec "$@"' sh`;
  const { stderr } = await box.host(`${limited} ${process.execPath} ${CLI} run -- true`);
  expect(stderr).toMatch(/scans the project[^]*scans the copy/);
  box.write({ 'a/b/c/file': 'two' });
  await gateOf(box).inside('cp a/b/c/file a/b/c/copy');
  expect(box.read('a/b/c/copy')).toBe('two');
  await box.dispose();
});

test('more changes at once than the kernel queues are all found, on either side', async () => {
  const box = await createFixture({ files: { one: '', two: '', 'deep/last': 'old' } });
  const gate = gateOf(box);
  const flood = 'i=0; while [ $i -lt 9000 ]; do echo >&3; echo >&4; i=$((i+1)); done 3>>one 4>>two';
  // Stopped, the supervisor reads no event, so the queue overflows.
  const { pid } = (await box.client.call('start')).supervisor;
  process.kill(pid, 'SIGSTOP');
  await box.host(`${flood}; printf new > deep/last`);
  process.kill(pid, 'SIGCONT');
  expect(await gate.inside(`cat deep/last; ${flood}; printf end > deep/last`)).toBe('new');
  expect(box.read('deep/last')).toBe('end');
  await box.dispose();
});

test('after a kill, work in the copy lands, no lock is left, and a copy that went missing is made again', async () => {
  const box = await createFixture({ git: true, files: numbered('src', 20) });
  const gate = gateOf(box);
  const running = box.run('git mv src/0.txt moved; git commit -qm inside; touch .git/index.lock ready; sleep 600');
  await expect.poll(() => existsSync(join(box.root, 'ready'))).toBe(true);
  process.kill((await box.client.call('status')).supervisor.pid, 'SIGKILL');
  await running;
  await gate.inside('rm ready; git add -A');
  expect(await gate.outside('git log -1 --format=%s; git fsck; ls moved')).toBe('inside\nmoved');

  const before = await gate.outside(LISTING);
  for (const damage of ['src', '.git', '']) {
    await box.client.call('stop', {});
    rmSync(join(localFolders(box.paths).copy, damage), { recursive: true });
    expect([await gate.inside(LISTING), await gate.outside(LISTING), await gate.held()]).toEqual([before, before, []]);
  }
  await box.dispose();
});

test(
  'thirty commands at a time, while the host edits and commits, lose no edit',
  { timeout: 120_000 + COMMANDS * 1000 },
  async () => {
    const box = await createFixture({ git: true, files: { 'host/count': '0' } });
    const gate = gateOf(box);
    let [saved, started, finished] = [0, 0, false];
    const editing = (async () => {
      while (!finished) {
        box.write({ '../next': String(saved + 1) });
        renameSync(join(box.home, 'next'), join(box.root, 'host/count'));
        saved++;
        await box.host('git commit -qm host host; sleep 0.05');
      }
    })();
    const worker = async (name: number) => {
      for (let round = 0; started++ < COMMANDS; round++) {
        const atLeast = saved;
        const { stdout, stderr } = await box.run(
          `cat host/count; mkdir -p w${name}; echo ${round} >> w${name}/log; rm -f w${name}/at-*; : > w${name}/at-${round}`,
        );
        expect(stderr).toBe('');
        expect(Number(stdout)).toBeGreaterThanOrEqual(atLeast);
        expect(box.read(`w${name}/log`).trim().split('\n')).toHaveLength(round + 1);
        expect(readdirSync(join(box.root, `w${name}`))).toEqual([`at-${round}`, 'log']);
      }
    };
    await Promise.all(Array.from({ length: 30 }, (_, name) => worker(name))).finally(() => (finished = true));
    await editing;
    expect([await gate.inside(LISTING), await gate.held()]).toEqual([await gate.outside(LISTING), []]);
    await gate.inside('git fsck');
    expect(readdirSync(join(box.paths.state, 'files/staging'))).toEqual([]);
    await box.dispose();
  },
);

test('status says when the repository is above the workspace', async () => {
  const box = await createFixture({ git: true, files: { 'part/file': '' } });
  const part = ['--workspace', join(box.root, 'part')];
  onTestFinished(async () => void (await box.cli(['stop', ...part])));
  await box.cli(['run', ...part, 'true']);
  expect((await box.cli(['status', ...part])).stdout).toContain(`Add ${box.root} to \`files.write\``);
  await box.run('true');
  expect((await box.cli(['status'])).stdout).not.toContain('Git does not work');
});
