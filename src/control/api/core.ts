import type { Build } from '../../base/build';
import type { Environment } from '../../base/paths';
import type { Loosening, Policy, PolicyChoice, TierName } from '../../policy/types';
import type { Probe } from '../../tiers/tier';

/** Who is asking. Every request carries one. */
export interface Caller extends PolicyChoice {
  /** The supervisor takes the workspace's own folders out of its `PATH`, so that it is safe for calls on the host. */
  env: Environment;
  /** The `PATH` as it came. Set by the supervisor. */
  wholePath?: string;
}

export interface TerminalSize {
  columns: number;
  rows: number;
}

export interface RunRequest {
  /** A program and its arguments; a line for the sandbox's shell; or an interactive shell. */
  what: { argv: string[] } | { line: string } | { shell: { initScript?: string } };
  /** What the journal calls the command, where `what` is only a wrapper around it. */
  label?: string;
  /** An absolute path in the workspace. */
  cwd: string;
  /** By default, that of the client which started the supervisor. */
  umask?: number;
  terminal?: TerminalSize;
  /** Both outputs come as `stdout`, in the order of their writing, as after `2>&1`. */
  oneOutput?: boolean;
  /** Variables for this command, beyond the policy's pass-list. */
  env?: Record<string, string>;
  /** Text files to put inside first, by their absolute path below `/run/bulkhead`. */
  files?: Record<string, string>;
  /** A file below `/run/bulkhead` whose first 4 KB come back in the result, and which is then deleted. */
  collect?: string;
  /** The route that the command came by, such as `cli`, `editor`, `mcp` or an agent's name. */
  origin: string;
}

export interface RunResult {
  /** The program's own, or 128 plus the signal that ended it. */
  status: number;
  commandId: string;
  collected?: string;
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
  mode: Policy['files']['mode'];
  startMs: number;
  /** What is not enforced here, in plain words. */
  notes: string[];
}

export interface Status {
  workspace: string;
  state: 'stopped' | 'starting' | 'running';
  sandbox?: SandboxSummary;
  commands: CommandSummary[];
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

export interface CoreMethods {
  status(): Status;
  /** Starts the sandbox without running a command. */
  start(): Status;
  /** Ends every command and the sandbox. With `exit`, the supervisor too. */
  stop(params: { exit?: boolean }): void;
  /** `automatic` is the tier that is used when none is chosen. */
  tiers(): { reports: TierReport[]; automatic?: TierName };
}

export interface CoreNotices {
  status: Status;
  /** Long work, such as a pull or a first copy. The next `status` ends it. */
  progress: { text: string };
  log: { text: string };
}
