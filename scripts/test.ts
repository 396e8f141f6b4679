import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { execa } from 'execa';
import { ROOT, runScript } from './lib/project';
import { withDocker } from './testbed/docker';
import { selectJobs, type Job } from './testbed/jobs';
import { runJob, type JobResult, type TestResult } from './testbed/run-job';
import { rerunAsRoot } from './testbed/users';

const FLAGS = {
  all: { type: 'boolean' },
  slow: { type: 'boolean' },
  slowest: { type: 'string' },
  // Suites spend part of their time waiting, so more jobs than cores keep those busy.
  jobs: { type: 'string', default: String(Math.min(availableParallelism() + 2, 8)) },
} as const;

function positive(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${flag} takes a number from 1 up, not "${text}".`);
  return Number(text);
}

function tally(tests: TestResult[]): Array<[count: number, outcome: string]> {
  return ['passed', 'failed', 'skipped'].map((word) => [tests.filter(({ outcome }) => outcome === word).length, word]);
}

function printJob({ name, ok, output, tests, wallSeconds, cpuSeconds }: JobResult): void {
  const counts = tally(tests).flatMap(([count, word]) => (count > 0 ? [`${count} ${word}`] : []));
  const times = `${Math.round(wallSeconds)} s, ${cpuSeconds} s of CPU`;
  console.log(`${ok ? 'ok    ' : 'FAILED'}  ${name} (${[...counts, times].join('; ')})`);
  const shown = !ok || process.env.VERBOSE ? [output] : (output.match(/^.*SKIPPED.*$/gm) ?? []);
  for (const text of new Set(shown)) console.log(text);
}

function printSlowest(results: JobResult[], count: number): void {
  const tests = results.flatMap(({ name, tests }) => tests.map((test) => ({ ...test, job: name })));
  const files = new Map<string, number>();
  for (const { job, file, seconds } of tests) {
    const name = `${job}  ${file ?? ''}`;
    files.set(name, (files.get(name) ?? 0) + seconds);
  }
  console.log('\nThe slowest files:');
  for (const [name, seconds] of [...files].sort((a, b) => b[1] - a[1]).slice(0, count))
    console.log(`${seconds.toFixed(1).padStart(7)} s  ${name}`);
  console.log('\nThe slowest tests:');
  for (const { seconds, job, file, title } of tests.sort((a, b) => b.seconds - a.seconds).slice(0, count))
    console.log(`${seconds.toFixed(1).padStart(7)} s  ${job}${file ? `  ${file}  ${title.slice(0, 100)}` : ''}`);
}

const idleSeconds = (): number => cpus().reduce((sum, { times }) => sum + times.idle, 0) / 1000;

async function runAll(jobs: Job[], dockerHost: string, atOnce: number, slowest?: number): Promise<number> {
  const [startedAt, idleBefore] = [performance.now(), idleSeconds()];
  const results: JobResult[] = [];
  const waiting = [...jobs];
  const work = async (): Promise<void> => {
    for (let job; (job = waiting.shift());) {
      const result = await runJob(job, dockerHost);
      results.push(result);
      printJob(result);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work));

  if (slowest) printSlowest(results, slowest);
  const seconds = (performance.now() - startedAt) / 1000;
  const idle = (idleSeconds() - idleBefore) / cpus().length / seconds;
  console.log(
    `\nThe jobs took ${Math.round(seconds)} s, and the cores were idle for ${Math.round(idle * 100)}% of it.`,
  );
  const failures = results.filter(({ ok }) => !ok).map(({ name }) => name);
  if (failures.length > 0) console.log(`Failed: ${failures.join(', ')}`);
  const total = tally(results.flatMap(({ tests }) => tests));
  console.log(`\n${total.map((count) => count.join(' ')).join(', ')}`);
  return failures.length > 0 ? 1 : 0;
}

/** Usage: test.ts [--all | --slow] [--slowest N] [--jobs N] [PART_OF_A_JOB'S_NAME_OR_A_FILE'S_PATH...] */
runScript(async () => {
  const { values, positionals } = parseArgs({ options: FLAGS, allowPositionals: true });
  const jobs = selectJobs(positionals, values.all ? 'all' : values.slow ? 'slow' : 'quick');
  const atOnce = positive('jobs', values.jobs);
  const slowest = values.slowest === undefined ? undefined : positive('slowest', values.slowest);
  const run = (dockerHost: string): Promise<number> => runAll(jobs, dockerHost, atOnce, slowest);
  if (jobs.every(({ name }) => name.startsWith('lint'))) return run('');

  // Built before sudo, so that the checkout stays the developer's.
  if (!process.env.BULKHEAD_BUILT)
    await execa('npm', ['run', '--silent', 'release'], { cwd: ROOT, stdout: 'ignore', stderr: 'inherit' });
  process.env.BULKHEAD_BUILT = '1';
  delete process.env.FIRECRACKER;
  return (await rerunAsRoot()) ?? withDocker(run);
});
