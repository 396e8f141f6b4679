import type { Step } from '../host/landing';
import type { HostEntry } from '../host/tree';
import type { HostWatcher } from '../host/watcher';
import type { Ledger } from '../ledger';
import type { Hold } from '../review/holds';
import type { Store } from '../review/store';
import type { Guards } from '../rules/guards';
import type { Scope } from '../rules/scope';
import type { Reporter } from '../types';
import type { BaseView } from './sync-state';
import type { Described } from './transport/entries';
import type { Reported, SandboxFiles, Writer } from './transport/sandbox-files';

/** What git may use of a copy. It can hold and release changes, and cannot write the files' base or change state. */
export interface CopyView {
  readonly store: Store;
  readonly scope: Scope;
  readonly guards: Guards;
  /** Where this copy's records are. It is deleted when the copy is made anew. */
  readonly folder: string;
  /** Small facts, by name. */
  readonly notes: Ledger<string>;
  readonly base: BaseView;
  holdAt(path: string): Hold | undefined;
  holds(): Hold[];
  hold(hold: Omit<Hold, 'storage' | 'marker'>, staged?: string): Hold;
  release(path: string): void;
}

/** Called for a folder that turns out to be a new repository, with the paths that the current report has. */
export type OnAdopted = (folder: string, reported: ReadonlySet<string>) => void;

/** Called once for a copy, and again whenever it is made anew. */
export type RepositoriesClass = new (copy: CopyView) => Repositories;

/** All that the gate needs of git, for one copy. A repository goes by the path of its git folder in the workspace. */
export interface Repositories {
  /** Whether the path is at or below a git folder. Such a path never crosses as a file. */
  owns(path: string): boolean;
  watchWith(watcher: HostWatcher): void;
  /** Stops watching. */
  close(): void;

  // What the host's scanner found.

  /** The host has a `.git`, or a folder of git's shape, here. True if it is taken on as a repository. */
  discover(path: string): boolean;
  /** For a path that `owns` covers. */
  touchedOnHost(path: string): void;
  /** The host may have changed any repository unseen. */
  recheckHost(): void;

  // What the sandbox reported.

  /** Takes the reports that are about repositories, and returns the rest. */
  take(reports: Reported[], onAdopted: OnAdopted): Reported[];
  /** After a start: the entries that are not git's, and those of git's paths that differ from the records. */
  compareListing(listing: Described[]): { rest: Described[]; outdated: string[] };

  // The steps of a round, in their order. Each new hold is added to `held`.

  /** Whether a repository has changed on the host or, with `outward`, in the sandbox. */
  needAttention(outward: boolean): boolean;
  /**
   * Notes the host's side, and until the round ends sends no later one in. True if that has changed: the project must
   * then be scanned again, since git writes a checkout's files before its index and refs.
   */
  sightHost(): boolean;
  /** Before the host's edits go in: takes away the worktrees that the host has removed, or the user has answered for. */
  dropGone(sandboxFiles: SandboxFiles, reporter: Reporter): Promise<void>;
  /** Before anything lands, the guards must know what the host's git configuration points to. */
  updateGuards(): Promise<void>;
  /** Fetches and checks the sandbox's changes, before files land. */
  prepare(sandboxFiles: SandboxFiles | undefined, reporter: Reporter, held: Hold[]): Promise<void>;
  /** Lands or holds them, after files have landed. `approved` has the digests that the user has applied. */
  sendOut(
    sandboxFiles: SandboxFiles | undefined,
    reporter: Reporter,
    held: Hold[],
    approved?: ReadonlySet<string>,
  ): Promise<void>;
  /** Gives the sandbox the host's changes. False when some repository changed inside meanwhile. */
  sendIn(write: Writer, reporter: Reporter): Promise<boolean>;
  /** In place of `sendIn` between barriers. `lags` says that the host's version of a file has not gone in. */
  keepUp(write: Writer, lags: (path: string) => boolean): Promise<void>;

  // What git knows about files.

  /** The folders with a private name in which the project's own repository tracks files. */
  trackedPrivateFolders(): Promise<Set<string>>;
  /** Whether git gives the sandbox this file anyway. */
  sharesThroughGit(path: string, entry: HostEntry): Promise<boolean>;
  /** Whether the host's index has this path, with whatever content. */
  tracks(path: string): Promise<boolean>;
  ignored(paths: string[]): Promise<Set<string>>;
  /** The paths whose new content the host's history already has there. */
  inHistory(steps: Step[]): Promise<Set<string>>;
  /** After `prepare`: the paths that are gone only with their worktree, or as HEAD moved within history that the host has. */
  removedByCheckout(): Promise<Set<string>>;
  /** After `prepare`: the paths that commits which need no review delete, and whose content stays in their history. */
  removedByCommit(): Promise<Set<string>>;
  /** After `prepare`: whether this round found a repository deleted in the sandbox. */
  anyJustLost(): boolean;

  // Review.

  /** Has the next `prepare` judge this repository's held changes again. */
  reconsider(repo: string): void;
  /** The held deletions that the repository's held commits or index have too. */
  deletionsTiedTo(repo: string): string[];
  /** Gives up the sandbox's side of a hold that has `git` set. */
  discard(hold: Hold): Promise<void>;
  /** Whether the sandbox has deleted the repository, and put no other in its place. */
  isGoneInside(repo: string): boolean;
  /** In words, what only the sandbox's repositories have, apart from what is held. */
  unlanded(): string[];
}
