import type { Step } from '../host/landing';
import { removeFile } from '../host/staging';
import type { HostEntry } from '../host/tree';
import { Ledger } from '../ledger';
import { parentOf } from '../names';
import { VERSION_FIELDS, type Version } from '../version';
import type { Reported } from './transport/sandbox-files';

/** The last version that both sides had. Its `mtime` is the sandbox's, and its `stamp` the host's. */
export interface BaseEntry extends HostEntry {
  /** The sandbox made it, so it need not be hidden from the sandbox. */
  own?: true;
  /** A folder that the sandbox removed, and in which the host still has hidden or private files. */
  gone?: true;
  /** The host's is a .env file, of which the sandbox was given this text. The id and the size are the sandbox's. */
  masked?: string;
}

const BASE_FIELDS = { ...VERSION_FIELDS, stamp: 'string' } as const;

/** The way out when one of a copy's records is damaged. */
export const START_AFRESH =
  "move its folder away, and the next command sets the sandbox's copy aside and makes a new one";

/** The base of every path of one copy. */
export interface BaseView {
  readonly all: ReadonlyMap<string, Readonly<BaseEntry>>;
  get(path: string): Readonly<BaseEntry> | undefined;
  childrenOf(folder: string): Iterable<string>;
  /** The path, if it has a base, and all below it. */
  subtree(path: string): Iterable<string>;
}

/**
 * The only writer of one copy's base, and of what each side has changed since. Others read its views, and tell it what
 * happened. Only the base is stored: a start finds the changes again by comparing each side with it.
 */
export class SyncState {
  private readonly bases: Base;
  private readonly changed = new Set<string>();
  private readonly reports = new Map<string, Reported>();
  private readonly owed = new Set<string>();

  constructor(file: string) {
    this.bases = new Base(file);
  }

  get base(): BaseView {
    return this.bases;
  }

  /** Paths where the host may differ from the base. */
  get hostChanged(): ReadonlySet<string> {
    return this.changed;
  }

  /** The sandbox's changes that have been neither landed nor held. */
  get pending(): ReadonlyMap<string, Readonly<Reported>> {
    return this.reports;
  }

  /** Paths to fetch whether they changed or not. The host may lack the sandbox's version, so nothing replaces it. */
  get unfetched(): ReadonlySet<string> {
    return this.owed;
  }

  changedOnHost(path: string): void {
    this.changed.add(path);
  }

  /** Covers all that has a base at or below the path. */
  treeChangedOnHost(path: string): void {
    for (const each of this.bases.subtree(path)) this.changed.add(each);
  }

  /**
   * Hands the host's changes to a round. Those at an unfetched path wait: the guest counts a change that could not cross
   * as collected, and would let the host's edit replace it.
   */
  takeHostChanges(): Set<string> {
    const postponed = [...this.owed].filter((path) => this.changed.delete(path));
    const taken = new Set(this.changed);
    this.changed.clear();
    for (const path of postponed) this.changed.add(path);
    return taken;
  }

  changedInSandbox(report: Reported): void {
    this.reportDropped(report.path);
    this.reports.set(report.path, report);
  }

  /** A pending change need not cross, or cannot. Its staged content is deleted. */
  reportDropped(path: string): void {
    removeFile(this.reports.get(path)?.staged);
    this.reports.delete(path);
  }

  /** A pending change has landed or is held, which used up its staged content. */
  reportUsed(path: string): void {
    this.reports.delete(path);
  }

  leftUnfetched(path: string): void {
    this.owed.add(path);
  }

  fetched(paths: Iterable<string>): void {
    for (const path of paths) this.owed.delete(path);
  }

  /** Both sides have this version, or with none, neither has the path. */
  agreed(path: string, entry: BaseEntry | undefined): void {
    this.bases.set(path, entry);
  }

  /** The sandbox's change reached the host, which has `entry` there. */
  landed({ path, before }: Step, entry: HostEntry | undefined): void {
    const own = !before || this.bases.get(path)?.own || undefined;
    this.bases.set(path, entry && { ...entry, own });
  }

  /** The sandbox removed a folder, and the host's stays because it is not empty. */
  folderStayed({ path, before }: Step): void {
    this.bases.set(path, { ...before!, gone: true });
  }

  /** The host's file still has the base's content, under a new stamp. */
  restamped(path: string, stamp: string): void {
    const known = this.bases.get(path);
    if (known) this.bases.set(path, { ...known, stamp });
  }

  /** With the sandbox's version as the base, the host's counts as the newer one and goes in by itself. */
  discarded(path: string, version: Version | undefined): void {
    this.bases.set(path, version && { ...version, stamp: '', masked: this.bases.get(path)?.masked });
    this.changed.add(path);
  }

  /** The sides have no version of this path in common, so whatever either has there counts as new. */
  parted(path: string): void {
    this.bases.set(path, undefined);
  }

  /** The copy is made anew. */
  renewed(): void {
    this.bases.clear();
    this.changed.clear();
  }

  save(options?: { flush: boolean }): void {
    this.bases.save(options);
  }
}

/** Not exported, so that only `SyncState` can write a base. */
class Base extends Ledger<BaseEntry> implements BaseView {
  private index?: Map<string, Set<string>>;

  constructor(file: string) {
    super(file, START_AFRESH, () => BASE_FIELDS);
    this.restsWhenIdle(() => (this.index = undefined));
  }

  override set(path: string, entry: BaseEntry | undefined): void {
    super.set(path, entry);
    if (!this.index) return;
    if (entry) addChild(this.index, path);
    else if (this.index.get(parentOf(path))?.delete(path) && this.index.get(parentOf(path))?.size === 0) {
      this.index.delete(parentOf(path));
    }
  }

  override clear(): void {
    super.clear();
    this.index = undefined;
  }

  childrenOf(folder: string): Iterable<string> {
    if (!this.index) {
      const paths = this.all.keys();
      this.index = new Map();
      for (const path of paths) addChild(this.index, path);
    }
    return this.index.get(folder) ?? [];
  }

  *subtree(path: string): Generator<string> {
    if (this.get(path)) yield path;
    for (const child of this.childrenOf(path)) yield* this.subtree(child);
  }
}

function addChild(index: Map<string, Set<string>>, path: string): void {
  const parent = parentOf(path);
  const children = index.get(parent);
  if (children) children.add(path);
  else index.set(parent, new Set([path]));
}
