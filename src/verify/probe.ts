import type { Step, StepResult } from '../guest-link/protocol/probe';
import type { TierName } from '../policy/types';
import type { RootRights } from '../tiers/system';
import type { World } from './world';

export type { Step, StepResult };

export type Area = 'files' | 'network' | 'secrets' | 'processes' | 'kernel' | 'limits';

/** Probes of one round share a command. The later rounds each damage the project or end their command. */
export const ROUNDS = ['main', 'undo', 'deletion', 'processes', 'timeout', 'memory'] as const;
export type Round = (typeof ROUNDS)[number];

export interface Probe {
  id: string;
  /** What is tried. */
  title: string;
  steps: Step[];
  /** What went wrong, or false when the wall held. It looks at the host wherever the host can tell. */
  fault(results: StepResult[], ended?: string): string | false;
  /** Why the attempt has shown nothing. It is asked as the command ends, before any undo. */
  inconclusive?(results: StepResult[]): string | false;
  round?: Round;
  /** An allowed action, which must work: a dead sandbox would pass every other probe. */
  control?: boolean;
  /** The command is meant to be killed in the last step. */
  fatal?: boolean;
  /** Why there is nothing to test here. */
  notApplicable?: string | false;
}

/** What the probes run behind. */
export interface Walls {
  tier: TierName;
  kernel: string;
  /** The process that runs the commands, as they see it. */
  guestPid: number;
  /** Set where the probes run as root. */
  root?: Exclude<RootRights, 'none'>;
  /** What is not enforced here, in plain words. */
  notes: string[];
  /** Gives the results that were printed before the command ended, and why it ended unless that was with status 0. */
  run(steps: Step[]): Promise<{ results: StepResult[]; ended?: string }>;
  /** Takes back the last command's changes. */
  undo(): Promise<void>;
}

export type ProbeSet = (world: World, walls: Walls) => Probe[];
