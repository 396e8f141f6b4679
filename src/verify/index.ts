import { release } from 'node:os';
import { Readable } from 'node:stream';
import { asBulkheadError, BulkheadError, messageOf } from '../base/errors';
import type { Environment, WorkspacePaths } from '../base/paths';
import { pathOutside } from '../base/programs';
import { loadPolicy } from '../policy/layers/load';
import { TIER_NAMES, type Policy, type PolicyChoice, type TierName } from '../policy/types';
import { SupervisorClient } from '../control/client';
import { probeTier } from '../tiers';
import { systemKey } from '../tiers/system';
import { isOnCluster, TRAITS } from '../tiers/traits';
import { GUEST_PATH, SUBCOMMAND } from '../guest-link/protocol/constants';
import { endSupervisor, removeAbandoned } from './clean-up';
import { lastResults } from './last-results';
import type { Step, Walls } from './probe';
import { readResults, runProbes, type ProbeResult } from './run-probes';
import { createWorld, type World } from './world';

export interface VerifyOptions {
  /** Each must work and hold. By default, every tier that works here. */
  tiers?: TierName[];
  /** The workspace whose image and microVM host are used. Its files and its sandbox are not touched. */
  paths: WorkspacePaths;
  choice: PolicyChoice;
  env: Environment;
  progress?(text: string): void;
  signal?: AbortSignal;
}

export interface TierVerdict {
  tier: TierName;
  ok: boolean;
  /** Why no probe ran. */
  unavailable?: { cause: string; fix: string };
  hostKernel: string;
  sandboxKernel?: string;
  results: ProbeResult[];
}

export interface VerifyReport {
  version: 1;
  ok: boolean;
  tiers: TierVerdict[];
  /** What the probes did not cover. */
  notes: string[];
}

async function runSteps(
  client: SupervisorClient,
  cwd: string,
  steps: Step[],
  asRoot: boolean,
  signal?: AbortSignal,
): ReturnType<Walls['run']> {
  const output: Buffer[] = [];
  let [started, complaints] = [false, ''];
  const handle = client.run(
    {
      what: { argv: [...(asRoot ? [GUEST_PATH, SUBCOMMAND.sudo] : []), GUEST_PATH, SUBCOMMAND.probe] },
      cwd,
      origin: 'verify',
    },
    {
      stdin: Readable.from([JSON.stringify(steps)]),
      stdout: (chunk) => void output.push(chunk),
      stderr: (chunk) => void (complaints += chunk.toString()),
      started: () => (started = true),
    },
  );
  signal?.addEventListener('abort', handle.abort);
  try {
    // A limit may end the whole sandbox, which is an answer. A command that never started is none.
    const ended = await handle.result.then(
      ({ status }) => (status === 0 ? undefined : `status ${status} ${complaints.trim().slice(0, 200)}`),
      (error: unknown) => (started ? messageOf(error) : Promise.reject(error as Error)),
    );
    return { results: readResults(Buffer.concat(output).toString()), ended };
  } finally {
    signal?.removeEventListener('abort', handle.abort);
  }
}

async function startWalls(
  client: SupervisorClient,
  world: World,
  root: Walls['root'],
  signal?: AbortSignal,
): Promise<Walls> {
  // A start can take minutes, as when it pulls an image.
  let stopped: Promise<unknown> | undefined;
  const giveUp = (): void => void (stopped = client.call('stop', {}).catch(() => {}));
  signal?.throwIfAborted();
  signal?.addEventListener('abort', giveUp);
  const { sandbox } = await client.call('start').finally(() => {
    signal?.removeEventListener('abort', giveUp);
    return stopped;
  });
  if (!sandbox) throw new BulkheadError('The sandbox ended as it started.', 'Run `bulkhead doctor`.');
  return {
    ...sandbox,
    guestPid: 1,
    root,
    run: (steps) => runSteps(client, world.root, steps, root !== undefined, signal),
    undo: async () => void (await client.call('files.undo', {})),
  };
}

async function verifyTier(tier: TierName, own: Policy, options: VerifyOptions): Promise<TierVerdict> {
  const { paths, env, progress, signal } = options;
  const verdict: TierVerdict = { tier, ok: false, hostKernel: release(), results: [] };
  const root = systemKey(own) === undefined ? undefined : own.system.docker ? 'engine' : 'admin';
  // The throwaway project is of no kind, so it would get another image than the user's does.
  const image =
    isOnCluster(tier, own) || (root && TRAITS[tier].backend === 'docker')
      ? (await import('../tiers/docker/image')).chooseImage({ paths, policy: own, env }, false)
      : own.image;
  const world = await createWorld(paths.home, { ...own, tier, image }, env);
  const client = new SupervisorClient(world.paths, () => ({ tier, env: world.env }), { progress });
  try {
    progress?.(`${tier}: starting a sandbox`);
    const walls = await startWalls(client, world, root, signal);
    const results = await runProbes(
      world,
      walls,
      (round) => {
        signal?.throwIfAborted();
        progress?.(`${tier}: running the ${round} probes`);
      },
      own,
    );
    return {
      ...verdict,
      sandboxKernel: walls.kernel,
      results,
      ok: results.every(({ outcome }) => outcome !== 'failed'),
    };
  } catch (error) {
    const { message, fix } = asBulkheadError(error);
    return { ...verdict, unavailable: { cause: message, fix } };
  } finally {
    await endSupervisor(client);
    world.dispose();
  }
}

function remember(home: string, { tier, results, unavailable }: TierVerdict): void {
  // A control that works is no wall that held.
  const passed = results.filter(({ outcome, control }) => outcome === 'held' && !control).length;
  const failed = results.filter(({ outcome }) => outcome === 'failed').length;
  const file = lastResults(home);
  file.write({
    ...file.read(),
    [tier]: { time: new Date().toISOString(), passed, failed, untested: unavailable?.cause },
  });
}

/** Tries the walls of each tier with harmless probes, in a throwaway workspace. */
export async function verify(options: VerifyOptions): Promise<VerifyReport> {
  const { paths, choice, signal } = options;
  // The throwaway workspace's supervisor would not know to leave this project's programs alone.
  const env = { ...options.env, PATH: pathOutside(paths.root, options.env.PATH) };
  const { policy } = loadPolicy(paths, choice, env);
  await removeAbandoned(paths.home, env);
  const tiers: TierVerdict[] = [];
  let ok = true;
  for (const tier of options.tiers ?? TIER_NAMES) {
    const probe = options.tiers || tier === policy.tier ? undefined : await probeTier(tier, { paths, policy, env });
    const verdict =
      probe?.available === false
        ? { tier, ok: false, unavailable: { cause: probe.cause, fix: probe.fix }, hostKernel: release(), results: [] }
        : await verifyTier(tier, policy, { ...options, env });
    if (signal?.aborted)
      throw new BulkheadError('The self-test was cancelled.', 'Run it again for a result.', 'aborted');
    tiers.push(verdict);
    // A tier that nobody asked for and that is not set up is no failure. One that should work and does not, is.
    if (probe?.available === false) continue;
    ok &&= verdict.ok;
    remember(paths.home, verdict);
  }
  const notes =
    policy.files.mode === 'direct'
      ? ['The probes ran in gated mode. Your policy uses direct mode, which guards files less.']
      : [];
  if (systemKey(policy)) notes.push(`The probes ran as root, since your policy has \`${systemKey(policy)}\`.`);
  if (policy.system.docker) {
    notes.push(
      "Containers run outside the system call filter, so the kernel probes say nothing of them. They meet only the sandbox's own kernel.",
    );
  }
  return { version: 1, ok: ok && tiers.some((each) => each.ok), tiers, notes };
}
