import { chmodSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import type { JsonTestResults } from 'vitest/reporters';
import { findProgram } from '../../src/base/programs';
import { readFileIfPresent } from '../../src/base/state-file';
import { importMacImage } from '../../test/support/platforms/mac-images';
import { otherNode, ROOT } from '../lib/project';
import type { Job, SuiteJob, ToolJob } from './jobs';
import { runInLane, VITEST } from './lane';

export interface TestResult {
  title: string;
  file?: string;
  outcome: 'passed' | 'failed' | 'skipped';
  seconds: number;
}

export interface JobResult {
  name: string;
  ok: boolean;
  output: string;
  tests: TestResult[];
  wallSeconds: number;
  /** Without what runs in containers, which are the engine's children. */
  cpuSeconds: number;
}

interface Ended {
  status: number;
  output: string;
  tests: TestResult[];
}

const CPU_LINE = /^cpu-seconds (\d+) (\d+)\n?/m;

/** Has a command print its CPU time. Docker's init adopts detached processes, such as supervisors, so that they count. */
function metered(command: string[]): string[] {
  const init = findProgram('docker-init', process.env);
  const adopting = init ? [init, '-s', '-g', '--'] : [];
  return ['bash', '-c', `TIMEFORMAT=$'\\ncpu-seconds %0U %0S'; time "$@"`, 'bash', ...adopting, ...command];
}

async function runTool({ name, line, folder = '.' }: ToolJob): Promise<Ended> {
  const [program = '', ...args] = metered(['sh', '-c', line]);
  const options = { cwd: join(ROOT, folder), preferLocal: true, reject: false, all: true, stdin: 'ignore' } as const;
  const { exitCode = 1, all, durationMs } = await execa(program, args, options);
  const outcome = exitCode === 0 ? 'passed' : 'failed';
  return { status: exitCode, output: all, tests: [{ title: name, outcome, seconds: durationMs / 1000 }] };
}

/** vitest calls a test skipped when it lacks the tag that was asked for. It is left out here, since another job runs it. */
function testsIn(report: Pick<JsonTestResults, 'testResults'>, tag?: string): TestResult[] {
  return report.testResults.flatMap(({ name, assertionResults }) =>
    assertionResults
      .filter(({ tags }) => tag === undefined || tags.includes(tag))
      .map(({ fullName, status, duration }) => ({
        title: fullName,
        file: name.slice(name.lastIndexOf('/test/') + 1),
        outcome: status === 'passed' || status === 'failed' ? status : 'skipped',
        seconds: (duration ?? 0) / 1000,
      })),
  );
}

async function runSuite({ name, project, lane, files, tag, node }: SuiteJob, dockerHost: string): Promise<Ended> {
  // The tests start the CLI with their own Node.
  const vitest = node ? VITEST.with(0, otherNode(node)) : VITEST;
  if (node && !existsSync(otherNode(node))) {
    const output = `SKIPPED: Node ${node}, which comes from conda-forge.`;
    return { status: 0, output, tests: [{ title: name, outcome: 'skipped', seconds: 0 }] };
  }
  if (lane.macImage) await importMacImage(lane.macImage, dockerHost);
  const folder = mkdtempSync('/tmp/bh-report-');
  // The lane's user writes it.
  chmodSync(folder, 0o1777);
  const reportFile = join(folder, 'report.json');
  const flags = [
    ['--project', project, '--maxWorkers', '1'],
    ['--reporter', 'default', '--reporter', 'json', '--outputFile.json', reportFile],
    tag ? ['--tagsFilter', tag] : [],
  ].flat();
  try {
    const ended = await runInLane({ ...lane, dockerHost }, metered([...vitest, ...files, ...flags]), { capture: true });
    const report = readFileIfPresent(reportFile);
    return { ...ended, tests: report ? testsIn(JSON.parse(report.toString()) as JsonTestResults, tag) : [] };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export async function runJob(job: Job, dockerHost: string): Promise<JobResult> {
  const startedAt = performance.now();
  const { status, output, tests } = await ('line' in job ? runTool(job) : runSuite(job, dockerHost));
  const [, user = 0, system = 0] = CPU_LINE.exec(output) ?? [];
  // A hook that fails, or a crash, fails no test by name.
  if (status !== 0 && !tests.some(({ outcome }) => outcome === 'failed'))
    tests.push({ title: job.name, outcome: 'failed', seconds: 0 });
  return {
    name: job.name,
    ok: status === 0,
    output: stripVTControlCharacters(output).replace(CPU_LINE, ''),
    tests,
    wallSeconds: (performance.now() - startedAt) / 1000,
    cpuSeconds: Number(user) + Number(system),
  };
}
