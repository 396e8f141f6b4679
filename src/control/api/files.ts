import * as z from 'zod';
import type { OwnInstall } from '../../files/sync/packages/own-install';
import type { ChangeKind, Comparison, Undone } from '../../files/types';
import { takes, textByName, type Signatures } from './define';

export type { ChangeKind, Comparison };

/** Paths are relative to the workspace, so those in a folder of `files.write` start with `../`. */
export interface HeldChange {
  path: string;
  change: ChangeKind;
  /** Why it is held, in plain words. */
  reason: string;
  command: string;
  /** Stands for the held content, so that what is applied is what was reviewed. */
  version: string;
  /** The deletion of the project's own repository, which no answer carries out. */
  stays?: true;
}

/** What one command changed on the host. */
export interface HistoryEntry {
  id: string;
  commandId?: string;
  command: string;
  time: string;
  /** The first 200. */
  changes: { path: string; change: ChangeKind; shared?: true }[];
  total: number;
  undone: boolean;
  /** How many of all its changes may be the work of commands that ran at the same time, and their lines. */
  shared?: { count: number; with: string[] };
}

/** The paths that an undo would take back, unless they have changed again since. */
export interface UndoPlan {
  id: string;
  command: string;
  own: string[];
  shared: string[];
  sharedWith: string[];
}

const sharedChoice = z.enum(['undo', 'keep']);
export type SharedChoice = z.infer<typeof sharedChoice>;

const packagesRule = z.enum(['ask', 'sync', 'private']);
export type PackagesRule = z.infer<typeof packagesRule>;

const paths = z.array(z.string()).optional();
const id = z.string().optional();

export const FILE_METHODS = {
  'files.held': takes({}).gives<HeldChange[]>(),
  /** The same, at or below the paths, for the user's eyes: `files.apply` then takes only what was listed or is named. */
  'files.review': takes({ paths }).gives<HeldChange[]>(),
  /** A held path, which is refused unless it is still at `version`; or with `id` a path of that history entry. */
  'files.compare': takes({ path: z.string(), id, version: z.string().optional() }).gives<Comparison>(),
  /** With no paths, all that is held. A path whose entry in `versions` is out of date is refused. */
  'files.apply': takes({ paths, versions: textByName.optional() }).gives<{ paths: string[] }>(),
  /** As `files.apply`, it refuses a path whose entry in `versions` is out of date. */
  'files.discard': takes({ paths, versions: textByName.optional() }).gives<{ paths: string[] }>(),
  /** The newest 200, newest first. */
  'files.history': takes({}).gives<HistoryEntry[]>(),
  /**
   * By a history entry's id or its command's. While that command runs it is refused, as `still-running`. If it shares
   * changes with another, it is refused as `shared-changes` until `shared` says what becomes of those.
   */
  'files.undo': takes({ id, shared: sharedChoice.optional() }).gives<Undone>(),
  'files.undoPlan': takes({ id }).gives<UndoPlan>(),
  'files.copyOut': takes({ folder: z.string() }).gives<{ files: number }>(),
  /** Lets a hidden file in as it is, for this workspace. */
  'files.show': takes({ path: z.string() }).gives<{ path: string }>(),
  /** Saves `files.packages` for this workspace, and gives the folders that came back for that. */
  'files.packages': takes({ rule: packagesRule }).gives<{ folders: string[] }>(),
  'files.usage': takes({}).gives<{ copyBytes: number; homeBytes: number; undoBytes: number }>(),
  /**
   * Stops the sandbox and deletes its copy and home. With `history`, the undo store too. With `mayLose`, it refuses, as
   * `would-lose`, to drop more held changes than that, or any other work that has not landed.
   */
  'files.reset': takes({
    history: z.boolean().optional(),
    mayLose: z.object({ held: z.int().min(0) }).optional(),
  }).gives(),
};
export type FileMethods = Signatures<typeof FILE_METHODS>;

export interface FileNotices {
  held: HeldChange[];
  history: HistoryEntry;
  /** A command installed packages, and the user has not said whether those come back. */
  packagesDiffer: { folders: string[] };
  ownInstallOffer: OwnInstall;
}
