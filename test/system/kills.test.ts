import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startDocker } from '../../scripts/testbed/docker';
import { addRow, createDatabase, keepOpen, listRows, openOnHost } from '../support/databases';
import { createFixture } from '../support/fixture';
import { containersOf, guestPid, hostProcesses, printed } from '../support/processes';
import { addWorktree } from '../support/sibling';

const ROUNDS = Number(process.env.BULKHEAD_TEST_ROUNDS ?? 1);

let docker;

// An engine of this file's own, since it gets killed.
beforeAll(async () => void (docker = await startDocker()));
afterAll(() => docker.stop());

test.each([
  ['process', ['client', 'guest', 'supervisor']],
  ['container', ['client', 'guest', 'supervisor', 'dockerd']],
  ['gvisor', ['client', 'guest', 'supervisor', 'dockerd']],
])(
  'on %s, killing each of %j at a random moment loses no work and leaves no orphan',
  { timeout: 480_000 * ROUNDS },
  async (tier, victims) => {
    const box = await createFixture({
      policy: { tier },
      git: true,
      files: { 'host.txt': '', '.gitignore': 'nested\n*.db*\n' },
      env: { DOCKER_HOST: docker.host },
    });
    await box.host(`${createDatabase('inside.db')} && ${createDatabase('host.db')} && git worktree add -q nested`, {
      reject: true,
    });
    const sibling = await addWorktree(box, '../sibling');
    const hostDatabase = openOnHost(box, 'host.db');
    onTestFinished(hostDatabase.close);
    onTestFinished(sibling.dispose);
    const commit = (round) => `echo ${round} > count && git add count && git commit -qm r${round}`;
    const delays = fc.sample(fc.nat(400), { seed: 11, numRuns: victims.length * ROUNDS, unbiased: true });

    for (const [round, delay] of delays.entries()) {
      const victim = victims[round % victims.length];
      expect((await box.run(keepOpen('inside.db'))).exitCode).toBe(0);
      const pids = {
        guest: await guestPid(box),
        supervisor: (await box.client.call('status')).supervisor.pid,
        dockerd: docker.pid(),
      };
      const step = `echo $n > r${round}/$n && ${addRow('inside.db', `${round} * 100 + $n`)} && echo wrote $n; sleep 0.01`;
      const line = `mkdir r${round}; (cd nested && ${commit(round)}); echo ready; for n in $(seq 30); do ${step}; done`;
      const child = box.start(['run', 'sh', '-c', line]);
      await printed(child, 'ready');
      box.write({ 'host.txt': `round ${round}` });
      await hostDatabase.addRow(round);
      // Docker's end takes the sibling's sandbox too, so there its commit is made first.
      const beside = sibling.run(commit(round));
      if (victim === 'dockerd') await beside;
      await sleep(delay);
      if (victim === 'client') child.kill('SIGKILL');
      else process.kill(pids[victim], 'SIGKILL');
      const written = [...(await child).stdout.matchAll(/wrote (\d+)/g)].map(([, n]) => n);
      if (victim === 'dockerd') await docker.restart();
      expect(await beside).toMatchObject({ exitCode: 0 });

      // A command that races the kill may be told of it. The one after that must run.
      await Promise.all([box, sibling].map((each) => each.run('true')));
      expect(await box.run('cat host.txt'), `${victim} after ${delay} ms`).toMatchObject({
        exitCode: 0,
        stdout: `round ${round}`,
      });
      expect(readdirSync(join(box.root, `r${round}`))).toEqual(expect.arrayContaining(written));
      expect(written.map((n) => box.read(`r${round}/${n}`).trim())).toEqual(written);
      expect(await containersOf(box)).toHaveLength(tier === 'process' ? 0 : 1);
      const rowsOf = async (side, database) => (await side(listRows(database))).stdout.split('\n');
      expect(await rowsOf(box.host, 'inside.db')).toEqual(
        expect.arrayContaining(['ok', ...written.map((n) => String(round * 100 + Number(n)))]),
      );
      expect(await rowsOf(box.run, 'host.db')).toEqual(['ok', ...[...delays.keys()].slice(0, round + 1).map(String)]);
      for (const folder of ['nested', sibling.root]) {
        const state = `cd ${folder} && git status --porcelain && git log -1 --format=%s && git rev-list --count HEAD`;
        expect((await box.host(state)).stdout, folder).toBe(`r${round}\n${round + 2}`);
      }
    }

    for (const { client } of [box, sibling]) expect(await client.call('files.held')).toEqual([]);
    expect((await box.host('git fsck && git status --porcelain')).stdout).toMatch(/^ M host\.txt(\n\?\? r\d+\/)+$/);
    await Promise.all([box, sibling].map((each) => each.cli(['stop'])));
    await expect.poll(() => hostProcesses(box.paths.home)).toEqual([]);
    expect(await containersOf(box)).toEqual([]);
    expect(existsSync(box.paths.socket)).toBe(false);
  },
);
