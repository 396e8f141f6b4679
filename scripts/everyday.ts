import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { z } from 'zod';
import { closeDesksOnSignals, prepared } from '../test/everyday/desk';
import { measure, type Measured } from '../test/everyday/measure';
import { notes } from '../test/everyday/projects';
import { describe, summarise } from '../test/everyday/report';
import { startSites } from '../test/everyday/sites';
import type { Task } from '../test/everyday/task';
import { importMacImage, MAC_IMAGES } from '../test/support/platforms/mac-images';
import { ROOT, runScript } from './lib/project';
import { withDocker } from './testbed/docker';
import { runInLane } from './testbed/lane';
import { rerunAsRoot } from './testbed/users';

const TASKS = join(ROOT, 'test', 'everyday', 'tasks');

const { values: flags, positionals: words } = parseArgs({
  allowPositionals: true,
  options: {
    tier: { type: 'string' },
    mac: { type: 'boolean', default: false },
    jobs: { type: 'string', default: String(availableParallelism() + 1) },
    verbose: { type: 'boolean', default: false },
    // These two are how the script calls itself in a lane.
    network: { type: 'string' },
    scratch: { type: 'string' },
  },
});

async function chosenTasks(): Promise<Task[]> {
  const files = readdirSync(TASKS).map((file) => import(join(TASKS, file)) as Promise<{ tasks: Task[] }>);
  const all = (await Promise.all(files)).flatMap(({ tasks }) => tasks);
  const chosen = all.filter(({ name }) => words.length === 0 || words.some((word) => name.includes(word)));
  if (chosen.length > 0) return chosen;
  throw new Error(`No task has that in its name. The tasks are:\n${all.map(({ name }) => name).join('\n')}`);
}

const networkOf = ({ sites }: Task): 'open' | 'closed' => (sites ? 'closed' : 'open');

async function measureAll(waiting: Task[], atOnce: number, scratch: string): Promise<Measured[]> {
  const sites =
    flags.network === 'closed' ? await startSites(scratch, join(await prepared(notes), 'project')) : undefined;
  const results: Measured[] = [];
  const work = async (): Promise<void> => {
    for (let task; (task = waiting.shift());) {
      const result = await measure(task, sites?.env);
      results.push(result);
      console.log(describe(result, flags.verbose));
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work)).finally(() => sites?.close());
  return results;
}

/** Usage: everyday.ts [--tier T] [--mac] [--jobs N] [--verbose] [WORD...] */
runScript(async () => {
  const tier = z
    .enum(['process', 'container', 'gvisor'])
    .safeParse(flags.tier ?? (flags.mac ? 'container' : 'process')).data;
  if (!tier) throw new Error('--tier takes process, container or gvisor.');
  if (flags.mac && tier === 'process') throw new Error('A Mac has no process tier.');
  if (!/^[1-9]\d*$/.test(flags.jobs)) throw new Error('--jobs takes a number, 1 or more.');
  const tasks = await chosenTasks();
  if (flags.scratch) {
    closeDesksOnSignals();
    const own = tasks.filter((task) => networkOf(task) === flags.network);
    const results = await measureAll(own, Number(flags.jobs), flags.scratch);
    return writeFileSync(join(flags.scratch, 'results.json'), JSON.stringify(results));
  }
  const rerun = await rerunAsRoot();
  if (rerun !== undefined) return rerun;
  for (const project of new Set([notes, ...tasks.map(({ project }) => project)])) await prepared(project);

  const startedAt = performance.now();
  const results: Measured[] = [];
  const runLanes = async (dockerHost: string): Promise<void> => {
    const macImage = flags.mac ? MAC_IMAGES.everyday : undefined;
    if (macImage) await importMacImage(macImage, dockerHost);
    for (const network of new Set(tasks.map(networkOf))) {
      const scratch = mkdtempSync(join(tmpdir(), 'bh-everyday-'));
      const again = [process.execPath, ...process.execArgv, __filename, '--network', network, '--scratch', scratch];
      try {
        const lane = { tier, user: 'root', network, dockerHost, macImage } as const;
        if ((await runInLane(lane, [...again, ...process.argv.slice(2)])).status !== 0)
          throw new Error('It was cut short.');
        results.push(...(JSON.parse(readFileSync(join(scratch, 'results.json'), 'utf8')) as Measured[]));
      } finally {
        rmSync(scratch, { recursive: true, force: true });
      }
    }
  };
  await (tier === 'process' ? runLanes('') : withDocker(runLanes));
  const { text, ok } = summarise(results, flags.mac);
  console.log(
    `\nOn the ${tier} tier${flags.mac ? ", in the Mac's shape" : ''}, in ${Math.round((performance.now() - startedAt) / 1000)} s:\n${text}`,
  );
  return ok ? 0 : 1;
});
