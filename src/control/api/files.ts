import type { ChangeKind, Comparison, Undone } from '../../files/types';

export type { ChangeKind, Comparison };

/** Paths are relative to the workspace. */
export interface HeldChange {
  path: string;
  change: ChangeKind;
  /** Why it is held, in plain words. */
  reason: string;
  command: string;
  /** Stands for the held content, so that what is applied is what was reviewed. */
  version: string;
}

/** What one command changed on the host. */
export interface HistoryEntry {
  id: string;
  commandId?: string;
  command: string;
  time: string;
  /** The first 200. */
  changes: { path: string; change: ChangeKind }[];
  total: number;
  undone: boolean;
}

export interface FileMethods {
  'files.held'(): HeldChange[];
  /** The same, at or below the paths, for the user's eyes: `files.apply` then takes only what was listed or is named. */
  'files.review'(params: { paths?: string[] }): HeldChange[];
  /** A held path, which is refused unless it is still at `version`; or with `id` a path of that history entry. */
  'files.compare'(params: { path: string; id?: string; version?: string }): Comparison;
  /** With no paths, all that is held. A path whose entry in `versions` is out of date is refused. */
  'files.apply'(params: { paths?: string[]; versions?: Record<string, string> }): { paths: string[] };
  'files.discard'(params: { paths?: string[] }): { paths: string[] };
  /** The newest 200, newest first. */
  'files.history'(): HistoryEntry[];
  /** By a history entry's id or its command's. */
  'files.undo'(params: { id?: string }): Undone;
  'files.copyOut'(params: { folder: string }): { files: number };
  'files.usage'(): { copyBytes: number; homeBytes: number; undoBytes: number };
  /**
   * Stops the sandbox and deletes its copy and home. With `history`, the undo store too. With `mayLose`, it refuses, as
   * `would-lose`, to drop more held changes than that, or any other work that has not landed.
   */
  'files.reset'(params: { history?: boolean; mayLose?: { held: number } }): void;
}

export interface FileNotices {
  held: HeldChange[];
  history: HistoryEntry;
  /** A lock file changed, so the host's own copy of this private folder is out of date. */
  copyOutOffer: { folder: string; lockFile: string };
}
