import * as z from 'zod';
import type { Build } from '../../base/build';
import { TIER_NAMES, type Loosening, type Policy, type TierName } from '../../policy/types';
import type { Probe } from '../../tiers/tier';
import { takes, textByName, type Signatures } from './define';

/** Who is asking, and their choice of policy. Every request carries one. */
export const caller = z.object({
  /** The supervisor takes the workspace's own folders out of its `PATH`, so that it is safe for calls on the host. */
  env: z.record(z.string(), z.string().optional()),
  tier: z.enum(TIER_NAMES).optional(),
  policyFile: z.string().optional(),
  untrusted: z.boolean().optional(),
});
export interface Caller extends z.output<typeof caller> {
  /** The `PATH` as it came. Set by the supervisor. */
  wholePath?: string;
}

/** The kernel keeps each in 16 bits. */
const cells = z.int().min(0).max(0xffff);
export const terminalSize = z.object({ columns: cells, rows: cells });
export type TerminalSize = z.output<typeof terminalSize>;

/** These keep their connection, and exchange other frames on it. */
export const STREAMING_METHODS = {
  run: takes({
    /** A program and its arguments; a line for the sandbox's shell; or an interactive shell. */
    what: z.union([
      z.strictObject({ argv: z.array(z.string()).min(1) }),
      z.strictObject({ line: z.string() }),
      z.strictObject({ shell: z.object({ initScript: z.string().optional() }) }),
    ]),
    /** What the journal calls the command, where `what` is only a wrapper around it. */
    label: z.string().optional(),
    /** An absolute path in the workspace. */
    cwd: z.string(),
    /** By default, that of the client which started the supervisor. */
    umask: z.int().min(0).max(0o777).optional(),
    terminal: terminalSize.optional(),
    /** Both outputs come as `stdout`, in the order of their writing, as after `2>&1`. */
    oneOutput: z.boolean().optional(),
    /** Variables for this command, beyond the policy's pass-list. */
    env: textByName.optional(),
    /** Text files to put inside first, by their absolute path below `/run/bulkhead`. */
    files: textByName.optional(),
    /** A file below `/run/bulkhead` whose first 4 KB come back in the result, and which is then deleted. */
    collect: z.string().optional(),
    /** The route that the command came by, such as `cli`, `editor`, `mcp` or an agent's name. */
    origin: z.string(),
  }).gives<RunResult>(),
  /** With `canAsk`, the listener undertakes to put `question` notices to the user. */
  subscribe: takes({ canAsk: z.boolean() }).gives(),
};
export type RunRequest = z.output<typeof STREAMING_METHODS.run.params>;

export interface RunResult {
  /** The program's own, or 128 plus the signal that ended it. */
  status: number;
  commandId: string;
  collected?: string;
  /** It installed packages, and the user has not said whether those come back. */
  packagesDiffer?: boolean;
}

export interface CommandSummary {
  id: string;
  line: string;
  origin: string;
  startedAt: string;
}

export interface SandboxSummary {
  tier: TierName;
  image: string;
  kernel: string;
  /** The AppArmor profile that confines it, with its mode. */
  appArmor?: string;
  mode: Policy['files']['mode'];
  packages?: Policy['files']['packages'];
  startMs: number;
  /** What is not enforced here, in plain words. */
  notes: string[];
}

export interface Status {
  workspace: string;
  state: 'stopped' | 'starting' | 'running';
  sandbox?: SandboxSummary;
  commands: CommandSummary[];
  /** Open interactive shells, idle ones too. Absent from a supervisor of 0.1.0. */
  terminals?: number;
  /** What the project's policy asks for and the user has not approved. */
  pending: Loosening[];
  supervisor: { pid: number; build: Build };
}

export interface TierReport {
  tier: TierName;
  probe: Probe;
  /** From this tier's last start on this machine. */
  measured?: { startMs: number; kernel: string };
}

export const CORE_METHODS = {
  status: takes({}).gives<Status>(),
  /** Starts the sandbox without running a command. */
  start: takes({}).gives<Status>(),
  /** Ends every command and the sandbox. With `exit`, the supervisor too. */
  stop: takes({ exit: z.boolean().optional() }).gives(),
  /** False when a running sandbox stays silent for that long. */
  sandboxAnswers: takes({ withinMs: z.int().positive() }).gives<boolean>(),
  /** `automatic` is the tier that is used when none is chosen. */
  tiers: takes({}).gives<{ reports: TierReport[]; automatic?: TierName }>(),
};
export type CoreMethods = Signatures<typeof CORE_METHODS>;

export interface CoreNotices {
  status: Status;
  /** Long work, such as a pull or a first copy. The next `status` ends it. */
  progress: { text: string };
  log: { text: string };
}
