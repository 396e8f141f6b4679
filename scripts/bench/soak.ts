import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { addRow, createDatabase, keepOpen, listRows, openOnHost, sql } from '../../test/support/databases';
import { guestPid } from '../../test/support/processes';
import { addWorktree, type Sibling } from '../../test/support/sibling';
import {
  createFixture,
  elapsed,
  IDLE_MS,
  residentMb,
  sourceTree,
  throughApi,
  type Bench,
  type Figure,
  type Fixture,
} from './kit';

const AT_ONCE = 30;
/** Every command goes through the API but these, which a second client, the CLI, runs. */
const CLI_EVERY = 10;

/** Each gives a line of `sh`, and what it must print. Writers reuse their files, so the project itself does not grow. */
const KINDS: Array<(n: number, worker: number) => [line: string, output: RegExp]> = [
  () => ['true', /^$/],
  (n, worker) => [`echo ${n} >> inside/${worker}.log`, /^$/],
  () => ['head -c 100000 /dev/zero | wc -c', /^100000/],
  (n, worker) => [`echo ${n} > inside/${worker}.tmp && mv inside/${worker}.tmp inside/${worker}.last`, /^$/],
  () => ['grep -c value src/p0/m0/file1.js', /^20/],
  () => ['git log -1 --format=%s', /^(first|host)/],
  () => ['curl -s -o /dev/null -w %{http_code} http://unlisted.test/', /403/],
  (n) => [addRow('inside.db', n), /^$/],
  () => [sql('host.db', 'pragma quick_check'), /^ok/],
];

/** Thousands of mixed commands from two clients and in several worktrees, while the host edits, commits and writes rows. */
export async function measure(bench: Bench): Promise<void> {
  for (const tier of bench.tiers) {
    const files = {
      ...sourceTree(bench.size(2000, 100)),
      'inside/.keep': '',
      'host.log': '',
      '.gitignore': 'nested\n',
    };
    const box = await createFixture({ files, git: true, policy: { tier } });
    await box.host(`${createDatabase('inside.db')} && ${createDatabase('host.db')} && git worktree add -q nested`, {
      reject: true,
    });
    const siblings = [await addWorktree(box, '../left'), await addWorktree(box, '../right')];
    const hostDatabase = openOnHost(box, 'host.db');
    try {
      const report = (figure: Figure): void => bench.report({ ...figure, name: `${tier}: ${figure.name}` });
      const total = bench.size(tier === 'gvisor' ? 1000 : 5000, 200);
      await soak({ ...bench, report }, total, box, siblings, hostDatabase.addRow);
    } finally {
      hostDatabase.close();
      await Promise.all(siblings.map((each) => each.dispose()));
      await box.dispose();
    }
  }
}

async function soak(
  bench: Bench,
  total: number,
  box: Fixture,
  siblings: Sibling[],
  addHostRow: (n: number) => Promise<void>,
): Promise<void> {
  const appended = Array.from({ length: AT_ONCE }, () => '');
  const rows: number[] = [];
  const failures: string[] = [];
  const worktrees = [
    ...siblings.map(({ root, run }) => ({ root, run, commits: 0 })),
    { root: `${box.root}/nested`, run: (line: string) => box.run(`cd nested && ${line}`), commits: 0 },
  ];
  let next = 0;
  let hostLog = '';
  let commits = 0;

  const work = async (worker: number, until: number): Promise<void> => {
    while (next < until) {
      const n = next++;
      const [line, wanted] = KINDS[n % KINDS.length]?.(n, worker) ?? ['', /./];
      const viaCli = (): Promise<string> => box.run(line, { reject: true }).then(({ stdout }) => stdout);
      const output = await (n % CLI_EVERY === 0 ? viaCli() : throughApi(box, ['sh', '-c', line])).catch(String);
      if (!wanted.test(output)) failures.push(`${line}: ${output}`);
      if (line.includes('.log')) appended[worker] += `${n}\n`;
      if (line.includes('inside.db')) rows.push(n);
    }
  };
  const editOnHost = async (until: number): Promise<void> => {
    for (; next < until; await sleep(200)) {
      await addHostRow(commits);
      hostLog += `${commits++}\n`;
      box.write({ 'host.log': hostLog });
      const { exitCode, stderr } = await box.host('git commit -qm host host.log');
      if (exitCode !== 0) failures.push(`the host's commit: ${stderr}`);
    }
  };
  const commitIn = async (worktree: (typeof worktrees)[number], until: number): Promise<void> => {
    for (; next < until; await sleep(1000)) {
      const line = `echo ${++worktree.commits} > count && git add count && git commit -qm worktree`;
      const { exitCode, stderr } = await worktree.run(line);
      if (exitCode !== 0) failures.push(`a commit in ${worktree.root}: ${stderr}`);
    }
  };
  const runUntil = (until: number): Promise<unknown> =>
    Promise.all([
      editOnHost(until),
      ...worktrees.map((worktree) => commitIn(worktree, until)),
      ...appended.map((_, worker) => work(worker, until)),
    ]);

  await throughApi(box, ['sh', '-c', keepOpen('inside.db')]);
  let halfway: Record<string, number> = {};
  const time = await elapsed(async () => {
    await runUntil(total / 2);
    halfway = await usage(box);
    await runUntil(total);
  });
  const atEnd = await usage(box);

  const lost: string[] = [];
  const onBothSides = async (line: string, wanted: string): Promise<void> => {
    for (const side of [box.run, box.host]) if ((await side(line)).stdout !== wanted.trimEnd()) lost.push(line);
  };
  for (const [worker, text] of appended.entries()) await onBothSides(`cat inside/${worker}.log`, text);
  await onBothSides('cat host.log', hostLog);
  await onBothSides('git fsck --no-dangling && git rev-list --count HEAD', String(commits + 1));
  await onBothSides(listRows('host.db'), `ok\n${hostLog}`);
  await onBothSides(listRows('inside.db'), ['ok', ...rows.sort((a, b) => a - b)].join('\n'));
  for (const { root, commits: count } of worktrees) {
    const { stdout } = await box.host('git status --porcelain; cat count; git rev-list --count HEAD', { cwd: root });
    if (stdout !== `${count}\n${count + 1}`) lost.push(`${root}, after ${count} commits: ${stdout}`);
  }
  for (const { client } of [box, ...siblings])
    for (const { path, reason } of await client.call('files.held')) lost.push(`${path} is held: ${reason}`);

  for (const problem of [...failures.slice(0, 5), ...lost.slice(0, 5)]) console.error(problem);
  const inWorktrees = worktrees.reduce((sum, worktree) => sum + worktree.commits, 0);
  bench.report({
    name: `${total} commands, ${AT_ONCE} at a time, beside ${commits} host commits and ${inWorktrees} in worktrees`,
    value: time / 1000,
    unit: 's',
  });
  bench.report({ name: 'failed', value: failures.length, unit: 'commands', atMost: 0 });
  bench.report({ name: 'lost or held', value: lost.length, unit: 'edits', atMost: 0 });
  for (const [key, value] of Object.entries(atEnd)) {
    const [name = '', unit = ''] = key.split(', ');
    // The journal and the undo store grow until their stated bounds, and a ledger is rewritten when it has doubled.
    const atMost = /journal|ledgers/.test(name) ? undefined : 1.1;
    bench.report({
      name: `${name} at the end`,
      value,
      unit,
      beside: { name: 'halfway', value: halfway[key] ?? NaN },
      atMost,
    });
  }
}

async function usage(box: Fixture): Promise<Record<string, number>> {
  const [{ supervisor }, guest] = [await box.client.call('status'), await guestPid(box)];
  await sleep(IDLE_MS);
  const descriptors = (pid: number): number => readdirSync(`/proc/${pid}/fd`).length;
  const kilobytes = async (...args: string[]): Promise<number> =>
    Number.parseInt((await execa('du', ['-sk', ...args, box.paths.state])).stdout, 10);
  const withLedgers = await kilobytes('--exclude=copy', '--exclude=journal', '--exclude=history');
  const rest = await kilobytes('--exclude=copy', '--exclude=journal', '--exclude=history', '--exclude=*.jsonl');
  return {
    'supervisor memory, MB': residentMb(supervisor.pid),
    'guest memory, MB': residentMb(guest),
    'supervisor, descriptors': descriptors(supervisor.pid),
    'guest, descriptors': descriptors(guest),
    'journal and undo store, KB': (await kilobytes('--exclude=copy')) - withLedgers,
    'ledgers, KB': withLedgers - rest,
    'other state, KB': rest,
  };
}
