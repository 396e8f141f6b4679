import type { Duplex, Readable } from 'node:stream';
import { BulkheadError } from '../base/errors';
import type { Environment, WorkspacePaths } from '../base/paths';
import type { GuestFacts } from '../guest-link/protocol';
import type { Policy, TierName } from '../policy/types';

export type { GuestFacts };

/** The code of an error for a backend that stopped answering, so that what it was asked to make may exist. */
export const BACKEND_SILENT = 'backend-silent';
/** The code of an error that is a container runtime's own, so that the same engine may still serve another tier. */
export const RUNTIME_FAULT = 'runtime-fault';
/** The code of an error from `stop`, when the sandbox's processes may have survived it. */
export const STILL_RUNNING = 'still-running';

export function stillRunning(cause: string): BulkheadError {
  return new BulkheadError(
    `${cause} The sandbox is cut off from the project and the network, but its processes may still be running.`,
    'Run `bulkhead doctor` to see what does not answer. The next command removes what is left.',
    STILL_RUNNING,
  );
}

export interface TierContext {
  paths: WorkspacePaths;
  policy: Policy;
  /** The calling client's environment. It finds tools and engines, and does not go into the sandbox. */
  env: Environment;
}

export type Probe =
  | { available: true; detail: string }
  | { available: false; cause: string; fix: string; /** By the organisation, so no set-up helps. */ forbidden?: true };

/** A path of the host that the sandbox sees at the same path. */
export interface Mount {
  path: string;
  /** A masked path is covered by an empty file or folder. */
  access: 'read' | 'write' | 'masked';
  kind: 'file' | 'folder';
  /** What a masked file has, if it is not empty. */
  content?: string;
}

export interface GatedFolder {
  root: string;
  /** Names its copy, wherever that is kept. */
  id: string;
  /** Where a tier on this machine keeps the copy. */
  localCopy: string;
  rules: Policy['files'];
}

/** What a sandbox has besides the project, each at its absolute path. */
export interface Folders {
  /** Folders of the project that are mounted live, over the copy. */
  shared: string[];
  /** Each gets a lasting, writable, empty-at-first place, as the project does. */
  gated: GatedFolder[];
  /** The one of those that holds the project, which then gets no place of its own. */
  around?: string;
  /** What `files.write` names in vain. */
  missing: string[];
}

/** How a folder in `files.read` is put together without its hidden files. Paths are as the sandbox sees them. */
export interface ReadView {
  path: string;
  /** A folder of this machine to show in its place. */
  copy?: string;
  /** The real ones, on top of that. */
  mounted: string[];
  /** To be covered, within those. */
  masks: Pick<Mount, 'path' | 'kind'>[];
}

export interface LaunchRequest extends TierContext {
  readViews?: ReadView[];
  folders?: Folders;
  /** In `direct` mode: the project and its guards, parents first. Otherwise the tier provides a lasting copy. */
  directMounts?: Mount[];
  /** Start from the image itself, to run `system.setup`. Without it, a missing result is the error `SETUP_NEEDED`. */
  makesSetup?: boolean;
  progress(text: string): void;
  log(text: string): void;
  /** The host saw a limit take effect. */
  limitReached(limit: 'memory' | 'processes'): void;
  /** The start is no longer wanted. It never fires after the start. */
  signal: AbortSignal;
  /** Called when only the backend's own start is left, so that the host can use the wait. */
  waiting?(place: CopyPlace): void;
}

export type CopyPlace = Pick<Launched, 'storage' | 'hostTools'>;

/**
 * A running guest. Inside, the user's ids own three writable, empty-at-first places: the project's path and the
 * user's home path, which last, and `/run/bulkhead`, which does not. The guest's program is `/.bulkhead/guest`.
 */
export interface Launched {
  stream: Duplex;
  /** Names where the copy and the home are kept. Tiers that share them give the same name. */
  storage: string;
  /** Where the copy is on this machine, if it is. The sandbox writes there, so never follow a link in it. */
  localCopy?: string;
  image: string;
  /** Whether the tools inside are this machine's own, so that its `PATH` and its installed packages fit. */
  hostTools: boolean;
  /** The image's own variables, when the tools are not the host's. */
  imageEnv: Record<string, string>;
  /** Whether the guest must bound the number of processes itself, with a resource limit. */
  guestLimitsProcesses: boolean;
  /** Whether only the guest can see that a process was killed for memory. */
  guestReportsMemory?: boolean;
  /** What this sandbox does not enforce, in plain words. */
  notes: string[];
  /** Whether what root changes in the system is still there at the next start. */
  keepsSystem?: boolean;
  /** With `makesSetup`: keeps the system as it is now. It may end the guest. `archive` asks the guest for its files. */
  keepSetup?(archive: () => Readable): Promise<void>;
  /** With root inside: the text of apt's sources, read from the approved image itself and not from the sandbox. */
  aptSources?(): Promise<string[]>;
  /** The sandbox ends when it hears nothing for long, so it must be pinged this often. */
  heartbeatMs?: number;
  /** Looks at once for a limit that was reached, as when a command has just ended. */
  checkLimits?(): void;
  /** Throws unless the guest really runs in this tier. */
  confirm(facts: GuestFacts): Promise<void>;
  /** Why the stream ended by itself, as far as the host can tell. With `hostFault`, nothing inside is to blame. */
  explainEnd(): Promise<{ cause: string; fix: string; hostFault?: boolean }>;
  /** Ends the sandbox from outside, and keeps its copy and home. Safe to repeat. */
  stop(): Promise<void>;
}

export interface Tier {
  name: TierName;
  probe(context: TierContext): Promise<Probe>;
  /** Throws a `BulkheadError` when it cannot. */
  launch(request: LaunchRequest): Promise<Launched>;
  /** Ends whatever a dead supervisor of this workspace left running. */
  reap(paths: WorkspacePaths, env: Environment): Promise<void>;
  /** Bytes that the copy and the home take, where they are kept outside `paths.state`. */
  remoteUsage?(context: TierContext): Promise<number>;
  /** Deletes the copy, the home, and what root has made of the system. The sandbox is stopped. */
  erase(context: TierContext): Promise<void>;
}
