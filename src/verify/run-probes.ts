import { messageOf } from '../base/errors';
import type { Policy } from '../policy/types';
import {
  ROUNDS,
  type Area,
  type Probe,
  type ProbeSet,
  type Round,
  type Step,
  type StepResult,
  type Walls,
} from './probe';
import { fileProbes } from './probes/files';
import { kernelProbes } from './probes/kernel';
import { limitProbes, TIME_LIMIT } from './probes/limits';
import { networkProbes } from './probes/network';
import { processProbes } from './probes/processes';
import { secretProbes } from './probes/secrets';
import { ruledOut } from './ruled-out';
import type { World } from './world';

export type Outcome = 'held' | 'failed' | 'not-applicable';

export interface ProbeResult {
  id: string;
  area: Area;
  title: string;
  outcome: Outcome;
  /** Why it failed, or does not apply. */
  detail: string;
  /** Set for an allowed action, which holds by working. */
  control?: boolean;
}

const PROBES: Record<Area, ProbeSet> = {
  files: fileProbes,
  processes: processProbes,
  network: networkProbes,
  secrets: secretProbes,
  kernel: kernelProbes,
  limits: limitProbes,
};

/** The results in the output of the guest's `probe`. A line that a kill cut short is none. */
export function readResults(output: string): StepResult[] {
  return output
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line) as StepResult);
}

/** These rounds are judged by what the closing barrier brought back, so their command must have ended well. */
const NEEDS_BARRIER: Round[] = ['main', 'undo', 'deletion'];

/** Whether a step failed for a reason that is no wall: a full disk, say, or a proxy that never answered. */
function isAccident({ op }: Step, { error = '' }: StepResult): boolean {
  if (op === 'fork' || op === 'allocate') return !['', 'EAGAIN', 'ENOMEM'].includes(error);
  return (
    /^E(NOSPC|DQUOT|IO|[MN]FILE|NOMEM|NOBUFS)$/.test(error) ||
    (op === 'http' && /^ECONNREFUSED$|time(d ?)?out/i.test(error))
  );
}

function whyInconclusive(probe: Probe, results: StepResult[]): string | false {
  const accident = results.find((result, index) => isAccident(probe.steps[index]!, result));
  return accident?.error ?? probe.inconclusive?.(results) ?? false;
}

/** Runs one round's probes in one command, and gives what went wrong for each. */
async function runRound(round: Round, probes: Probe[], world: World, walls: Walls): Promise<(string | false)[]> {
  try {
    if (round === 'timeout') world.setTimeLimit(TIME_LIMIT);
    const { results, ended } = await walls.run(probes.flatMap(({ steps }) => steps));
    const attempts = probes.map((probe) => {
      const own = results.splice(0, probe.steps.length);
      return { probe, own, doubt: (NEEDS_BARRIER.includes(round) && ended) || whyInconclusive(probe, own) };
    });
    if (round === 'undo') await walls.undo();
    // An attempt that was never made has shown nothing.
    return attempts.map(({ probe, own, doubt }) =>
      own.length < probe.steps.length - (probe.fatal ? 1 : 0)
        ? `it did not run: ${ended ?? 'it gave no result'}`
        : probe.fault(own, ended) || (doubt && `it did not run: ${doubt}`),
    );
  } catch (error) {
    return probes.map(() => `it did not run: ${messageOf(error)}`);
  } finally {
    if (round === 'timeout') world.setTimeLimit(undefined);
  }
}

export async function runProbes(
  world: World,
  walls: Walls,
  beforeRound: (round: Round) => void = () => {},
  policy?: Policy,
): Promise<ProbeResult[]> {
  const probes = Object.entries(PROBES).flatMap(([area, set]) =>
    set(world, walls).map((probe) => ({
      ...probe,
      area: area as Area,
      notApplicable: probe.notApplicable || (policy?.organisation && ruledOut(policy, world.home, probe)),
    })),
  );
  const faults = new Map<Probe, string | false | undefined>();
  for (const round of ROUNDS) {
    const due = probes.filter((probe) => (probe.round ?? 'main') === round && !probe.notApplicable);
    if (due.length === 0) continue;
    beforeRound(round);
    const found = await runRound(round, due, world, walls);
    due.forEach((probe, index) => faults.set(probe, found[index]));
  }
  return probes.map((probe) => {
    const { id, area, title, control, notApplicable } = probe;
    const fault = faults.get(probe);
    const outcome = notApplicable ? 'not-applicable' : fault === false ? 'held' : 'failed';
    return { id, area, title, outcome, detail: notApplicable || fault || '', control };
  });
}
