import type { ReadParams, SkipRules } from '../../../guest-link/protocol';
import type { Reporter } from '../../types';
import type { Version } from '../../version';
import type { Described } from './entries';

/** A change in the sandbox. A file's content is in `staged`, or `error` says why it could not be kept. */
export interface Reported extends Described {
  staged?: string;
  error?: unknown;
  /** The process trees that ran while it was made, where the guest can tell. */
  execs?: string[];
  /** The commands that those stood for, once the gate has taken the report. */
  makers?: Reporter[];
}

/** A change for the sandbox. A file's content is a host file's absolute path, or the bytes themselves. */
export interface Edit {
  path: string;
  version?: Version;
  content?: string | Buffer;
  /** Overwrites even what the sandbox changed. */
  force?: boolean;
  /** Under git's lock. The locked edits of one batch all happen, or none does. */
  locked?: boolean;
}

export { CHANGED_INSIDE, OPEN_INSIDE, UNREADABLE_OUTSIDE } from '../../../guest-link/protocol';

/** For a file that was read on its way in, `sent` has the hash and size of what went. */
export interface EditResult {
  failure?: string;
  sent?: { id: string; size: number };
}

export type FolderDigest = [folder: string, digest: string];

export type Writer = (edits: Edit[], onProgress?: (done: number) => void) => Promise<EditResult[]>;

/** The sandbox's copy of the project. Whatever comes from it is untrusted. */
export interface SandboxFiles {
  /** Whether the guest has run out of watches. */
  readonly scanning: boolean;
  /** At or below these paths, collections found that installed packages may have changed. Whoever uses them clears them. */
  readonly touchedPackages: Set<string>;
  /** The process trees that ran meanwhile. Cleared likewise. */
  readonly packagesBy?: Set<string>;
  /**
   * Lists the copy. One with another marker, or any when `marker` is empty, gives undefined. The files of a folder may be
   * left out if they have its digest.
   */
  open(marker: string, skip: SkipRules, digests?: AsyncIterable<FolderDigest>): Promise<Described[] | undefined>;
  /** All that the copy has, but for its private folders. */
  salvage(): Promise<Reported[]>;
  empty(skip: SkipRules): Promise<void>;
  /** Fills an emptied copy. */
  seed: Writer;
  /** Marks a freshly filled copy and starts to watch it. */
  adopt(marker: string, skip: SkipRules): Promise<void>;
  /** What changed since the last call, and `again` whether it changed or not. `live` leaves out what is being written. */
  collect(live: boolean, again: Iterable<string>): Promise<Reported[]>;
  /** An edit is refused where the sandbox has a change that has not been collected, or has the file open for writing. */
  write: Writer;
  /** Which of the paths are open for writing, and which others have a change that has not been collected. */
  busy(paths: string[]): Promise<{ open: Set<string>; uncollected: Set<string> }>;
  fetch(folder: string): Promise<Reported[]>;
  /** Lists all at or below the paths, private or not; or gives the files among them with their ids, or their content. */
  read(what: ReadParams['what'], paths: string[]): Promise<Reported[]>;
  /** Another of the sandbox's folders, by its path from the copy. */
  beside(folder: string): SandboxFiles;
  /** A staged git pack of the revisions, or undefined when git failed inside. */
  pack(gitFolder: string, revisions: string[]): Promise<string | undefined>;
}
