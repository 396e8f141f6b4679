import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import type { TierName } from '../../src/policy/types';
import { CLI, createFixture, writeFiles, type Fixture } from '../../test/support/fixture';
import { TOOL_CACHE } from '../lib/project';

export { createFixture, writeFiles, CLI, type Fixture } from '../../test/support/fixture';

/** sandbox-runtime's program, which `setup.sh bench` installs. It takes `--settings FILE` and then a command. */
export const SRT = join(TOOL_CACHE, 'srt', 'node_modules', '.bin', 'srt');

/** Time enough for the supervisor and the guest to give back the memory that they no longer use. */
export const IDLE_MS = 15_000;

export const NO_OP = [process.execPath, CLI, 'run', 'true'];

export interface Figure {
  name: string;
  value: number;
  unit: string;
  /** What it is measured beside, in the same run and the same unit. */
  beside?: { name: string; value: number };
  /** The most that it should be: a ratio where there is a `beside`, else a value. */
  atMost?: number;
}

/** What a benchmark's `measure` is given. Its fixtures are disposed of afterwards. */
export interface Bench {
  /** The local tiers to measure. */
  tiers: TierName[];
  /** The full size of a workload, or a small one under `--quick`. */
  size(full: number, quick: number): number;
  report(figure: Figure): void;
}

export interface Benchmark {
  measure(bench: Bench): Promise<void>;
  /** `open` for one that needs real package registries. The default is a closed network. */
  network?: 'open';
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.floor(sorted.length / 2)] ?? NaN;
}

export async function elapsed(task: () => unknown): Promise<number> {
  const start = performance.now();
  await task();
  return performance.now() - start;
}

/**
 * Each task's median in milliseconds, after one unmeasured round. Tasks take turns in a changing order, so that noise,
 * and the cold caches after a heavy one, fall on all alike.
 */
export async function compare<Name extends string>(
  tasks: Record<Name, () => unknown>,
  rounds: number,
  before?: (name: Name) => unknown,
): Promise<Record<Name, number>> {
  const names = Object.keys(tasks) as Name[];
  const times = new Map(names.map((name) => [name, [] as number[]]));
  const shuffled = fc.shuffledSubarray(names, { minLength: names.length });
  for (const [round, order] of [
    names,
    ...fc.sample(shuffled, { seed: 1, numRuns: rounds, unbiased: true }),
  ].entries()) {
    for (const name of order) {
      await before?.(name);
      const time = await elapsed(tasks[name]);
      if (round > 0) times.get(name)?.push(time);
    }
  }
  return Object.fromEntries([...times].map(([name, values]) => [name, median(values)])) as Record<Name, number>;
}

/** A process's resident memory in MB, now or at its peak. */
export function residentMb(pid: number, when: 'now' | 'peak' = 'now'): number {
  const field = when === 'now' ? 'VmRSS' : 'VmHWM';
  return Number(new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

/** Small source files, fifty to a folder. */
export function sourceTree(count: number): Record<string, string> {
  const paths = Array.from(
    { length: count },
    (_, n) => `src/p${Math.floor(n / 2500)}/m${Math.floor(n / 50)}/file${n}.js`,
  );
  return Object.fromEntries(paths.map((path, n) => [path, `export const value${n} = ${n};\n`.repeat(20)]));
}

/** A source tree, committed. Git would otherwise pack so many objects in the background, during the measurement. */
export async function createRepository(files: number): Promise<Fixture> {
  const box = await createFixture({ files: sourceTree(files) });
  await box.host(
    'git init -q && git config gc.auto 0 && git add -A && git commit -q --allow-empty -m first && git gc -q',
    {
      reject: true,
    },
  );
  return box;
}

/** The start of a command line that runs a plain container, on the runtime that a tier has. */
export function dockerRun(tier: TierName): string[] {
  return ['docker', 'run', '--rm', '--network', 'none', '--runtime', tier === 'gvisor' ? 'runsc' : 'runc'];
}

/** The start of a command line that runs a program under sandbox-runtime, with TLS termination on. */
export function underSrt(box: Fixture, allowedDomains: string[] = []): string[] {
  if (!existsSync(SRT)) throw new Error('sandbox-runtime is not installed. Run `bash scripts/setup.sh bench`.');
  const settings = {
    network: { allowedDomains, deniedDomains: [], tlsTerminate: {} },
    filesystem: { denyRead: [], allowWrite: ['.'], denyWrite: [] },
  };
  writeFiles(box.home, { 'srt.json': JSON.stringify(settings) });
  return [SRT, '--settings', join(box.home, 'srt.json')];
}

/** Runs a program in the fixture's project with as little as possible around it, and throws if it fails. */
export function launch(box: Fixture, [program = '', ...args]: string[]): Promise<void> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { cwd: box.root, env: box.env, stdio: ['ignore', 'ignore', 'pipe'] });
    let said = '';
    child.stderr.on('data', (chunk: Buffer) => (said += chunk.toString()));
    child
      .on('error', reject)
      .on('close', (status) => (status === 0 ? resolve() : reject(new Error(`${program} failed: ${said}`))));
  });
}

/** Runs a program through the supervisor's API, and gives its own output. It throws if the program fails. */
export async function throughApi(box: Fixture, argv: string[]): Promise<string> {
  let [output, notes] = ['', ''];
  const collect = (chunk: Buffer): void => void (output += chunk.toString());
  const { status } = await box.client.run(
    { what: { argv }, cwd: box.root, origin: 'bench' },
    { stdout: collect, stderr: collect, tell: (text) => void (notes += `\n${text}`) },
  ).result;
  if (status !== 0) throw new Error(`${argv.join(' ')} gave ${status}: ${output}${notes}`);
  return output;
}
