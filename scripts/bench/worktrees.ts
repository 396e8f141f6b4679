import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { lockOwner } from '../../src/base/lock';
import { statFields } from '../../src/base/programs';
import { statePath } from '../../src/base/stored';
import type { TierName } from '../../src/policy/types';
import { startNetwork } from '../../test/support/network';
import { startRegistry } from '../../test/support/npm-registry';
import { addWorktree, siblingAt, type Sibling } from '../../test/support/sibling';
import { createFixture, elapsed, IDLE_MS, median, sourceTree, type Bench, type Fixture } from './kit';

/** By then a supervisor has let go of the gate's records too. */
const REST_MS = 100_000;

export async function measure(bench: Bench): Promise<void> {
  const network = await startNetwork();
  try {
    const registry = await startRegistry(network, { packages: bench.size(40, 4), filesInEach: 25 });
    for (const tier of bench.tiers) {
      const box = await createFixture({
        env: network.env,
        policy: { tier, network: { allow: [registry.host] } },
        files: { ...sourceTree(bench.size(20_000, 1500)), ...registry.project },
        git: true,
      });
      const worktrees: Sibling[] = [];
      try {
        await succeed(box.run('npm ci --no-audit'));
        const fetched = registry.downloads();
        for (let index = 0; index < bench.size(8, 2); index++) worktrees.push(await addWorktree(box, `../w${index}`));
        const time = await elapsed(() => Promise.all(worktrees.map(work)));
        const report = (name: string, value: number, unit: string, atMost?: number): void =>
          bench.report({ name: `${tier}: ${name}`, value, unit, atMost });
        report(`${worktrees.length} worktrees start, install, test and commit at once`, time / 1000, 's');
        report('packages fetched by the main checkout', fetched, 'packages');
        report('… by all the worktrees', registry.downloads() - fetched, 'packages', 0);
        const held = await Promise.all([box, ...worktrees].map((each) => succeed(each.cli(['changes', '--json']))));
        report('held', held.flatMap((list) => JSON.parse(list) as unknown[]).length, 'changes', 0);
        report('worktrees whose work is not whole outside', await countLosses(box, worktrees), 'worktrees', 0);
        await measureRest(tier, siblingAt(box, '.'), worktrees, report);
      } finally {
        await Promise.all(worktrees.map((each) => each.dispose()));
        await box.dispose();
      }
    }
  } finally {
    await network.close();
  }
}

async function succeed(running: Promise<{ exitCode?: number; stdout?: unknown; stderr?: unknown }>): Promise<string> {
  const { exitCode, stdout, stderr } = await running;
  if (exitCode !== 0) throw new Error(`A command gave ${exitCode}: ${String(stderr)}`);
  return String(stdout);
}

async function work(worktree: Sibling, index: number): Promise<void> {
  const edit = `echo w${index} > src/p0/m0/file0.js && echo w${index} > new-${index}.txt && rm src/p0/m0/file1.js`;
  for (const line of ['npm ci --no-audit', 'npm test', `${edit} && git add -A && git commit -qm w${index}`])
    await succeed(worktree.run(line));
}

async function countLosses(box: Fixture, worktrees: Sibling[]): Promise<number> {
  await succeed(box.host('git fsck --connectivity-only && git diff --quiet HEAD'));
  let losses = 0;
  for (const [index, worktree] of worktrees.entries()) {
    const name = `w${index}`;
    const seen = await worktree.host(
      `git status --porcelain; git log --format=%s ${name}; git diff --name-only main; cat src/p0/m0/file0.js`,
    );
    const whole = [name, 'first', `new-${index}.txt`, 'src/p0/m0/file0.js', 'src/p0/m0/file1.js', name];
    if (seen.stdout !== whole.join('\n')) losses++;
  }
  return losses;
}

async function measureRest(
  tier: TierName,
  main: Sibling,
  worktrees: Sibling[],
  report: (name: string, value: number, unit: string, atMost?: number) => void,
): Promise<void> {
  const megabytesOf = async (each: Sibling): Promise<number> => proportionalMb(await processesOf(each, tier));
  const total = async (all: Sibling[]): Promise<number> =>
    (await Promise.all(all.map(megabytesOf))).reduce((sum, each) => sum + each);
  await sleep(IDLE_MS);
  const early = await total([main, ...worktrees]);
  await sleep(REST_MS - IDLE_MS);
  const late = await total([main, ...worktrees]);
  const supervisors = median(worktrees.map((each) => proportionalMb([supervisorOf(each)])));

  const rested: number[] = [];
  const awake: number[] = [];
  for (const worktree of worktrees) {
    for (const times of [rested, awake])
      times.push(await elapsed(() => succeed(worktree.run('echo more >> later.txt'))));
    await worktree.dispose();
  }
  const alone = await total([main]);
  report('one sandbox at rest, by itself', alone, 'MB');
  report('each further one, idle for 15 s', (early - alone) / worktrees.length, 'MB');
  report('… for 100 s', (late - alone) / worktrees.length, 'MB', 40);
  report('… its supervisor', supervisors, 'MB');
  report('a first change after that rest', median(rested), 'ms');
  report('… and the next', median(awake), 'ms');
}

function supervisorOf({ paths }: Sibling): number {
  const pid = lockOwner(statePath(paths, 'supervisorLock'));
  if (pid === undefined) throw new Error(`${paths.root} has no supervisor.`);
  return pid;
}

/** The supervisor and all below it, and the same for the process that the engine keeps for the container. */
async function processesOf(worktree: Sibling, tier: TierName): Promise<number[]> {
  const parentOf = (pid: number): number => Number(statFields(pid)?.[1]);
  const found = new Set([supervisorOf(worktree)]);
  if (tier !== 'process') {
    const label = `label=dev.bulkhead.workspace=${worktree.root}`;
    const { stdout: id } = await execa('docker', ['ps', '--quiet', '--filter', label]);
    found.add(parentOf(Number((await execa('docker', ['inspect', '--format', '{{.State.Pid}}', id])).stdout)));
  }
  const parents = readdirSync('/proc').flatMap((name) =>
    /^\d+$/.test(name) ? [[+name, parentOf(+name)] as const] : [],
  );
  for (const pid of found) for (const [child, parent] of parents) if (parent === pid) found.add(child);
  return [...found];
}

/** A page that several processes share counts as a part for each. */
function proportionalMb(pids: number[]): number {
  const kilobytes = pids.map((pid) => /^Pss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))?.[1]);
  return kilobytes.reduce((sum, each = '0') => sum + Number(each), 0) / 1024;
}
