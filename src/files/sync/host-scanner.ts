import { statSync } from 'node:fs';
import { BulkheadError } from '../../base/errors';
import { overdue, pause } from '../../base/time-slices';
import { HostTree, lookAt, namesIn, UNTOUCHABLE, type Found, type HostEntry } from '../host/tree';
import type { HostWatcher } from '../host/watcher';
import { tooLarge, type CopyLimits } from '../limits';
import { below, nameOf, parentOf } from '../names';
import { hasGitShape } from '../rules/guards';
import { same } from '../version';
import type { CopyState } from './copy-state';

/** Keeps `hostChanged` up to date: by events where they can be trusted, and by a scan where not. */
export class HostScanner {
  private readonly touched = new Set<string>();
  /** Each watched folder, with the watched folders in it. */
  private readonly watched = new Map<string, Set<string>>();
  /** The private folders that follow the host. */
  readonly followed = new Set<string>();
  private room = { files: Infinity, bytes: Infinity };
  private onEntry?: (path: string, entry: HostEntry) => void;
  private complete = false;
  /** Each `.git` that is no repository yet, as while it is being unpacked. */
  private readonly unformed = new Set<string>();
  /** A project that is deleted and cloned again has lost every watch. */
  private rootId = '';

  constructor(
    private readonly copy: CopyState,
    private readonly watcher: HostWatcher,
    private readonly limits: CopyLimits,
  ) {}

  async refresh(certain = false): Promise<void> {
    if (!(await this.watcher.drain(certain)) || !this.complete || this.rootId !== identityOf(this.copy.store.root))
      return this.scanAll();
    for (const path of this.unformed) this.touched.add(path);
    this.unformed.clear();
    if (this.touched.size === 0) return;
    const paths = [...this.touched].sort();
    this.touched.clear();
    this.complete = false;
    this.room = { ...this.limits };
    this.copy.scope.forget();
    const tree = new HostTree(this.copy.store.root);
    const scanned = new Set<string>();
    for (const path of paths) {
      // A folder's scan covers what is below it.
      if (scanned.has(parentOf(path))) scanned.add(path);
      else if (this.note(path, tree.look(path))) await this.scanFolder(path).then(() => scanned.add(path));
      if (overdue()) await pause();
    }
    this.complete = true;
  }

  /** With `onEntry`, what differs from the base goes there in place of `hostChanged`. */
  async scanAll(onEntry?: (path: string, entry: HostEntry) => void): Promise<void> {
    this.touched.clear();
    this.complete = false;
    this.room = { ...this.limits };
    this.onEntry = onEntry;
    this.rootId = identityOf(this.copy.store.root);
    this.copy.scope.forget();
    try {
      await this.scanFolder('');
    } finally {
      this.onEntry = undefined;
    }
    this.copy.repos.recheckHost();
    this.complete = true;
  }

  /** Has a path and all below it looked at again. */
  touch(path: string): void {
    this.touched.add(path);
    if (['HEAD', 'objects', 'refs'].includes(nameOf(path)) && parentOf(path) !== '') this.touched.add(parentOf(path));
  }

  /** Compares one path with its base, and says whether it is a folder to look into. */
  private note(path: string, found: Found): boolean {
    const { base, scope, repos, state, guards } = this.copy;
    if (repos.owns(path)) {
      repos.touchedOnHost(path);
      return false;
    }
    const place = scope.placeOf(path);
    const entry = found === UNTOUCHABLE ? undefined : found;
    if (place === 'apart' || (entry && nameOf(path) === '.git')) {
      if (place !== 'apart' && !repos.discover(path)) this.unformed.add(path);
      this.drop(path);
      return false;
    }
    if (found === UNTOUCHABLE) return false;
    if (!entry) {
      this.drop(path);
      this.followed.delete(path);
      state.changedOnHost(path);
      return false;
    }
    const known = base.get(path);
    if ((this.room.bytes -= entry.size) < 0 || --this.room.files < 0) throw tooLarge(this.copy.store.root, this.limits);
    if (known?.kind === 'folder' && entry.kind !== 'folder') this.drop(path);
    if (entry.kind === 'link' && place === 'synced') guards.noteLink(path, entry.id);
    if (place === 'followed' && scope.placeOf(parentOf(path)) === 'synced') this.followed.add(path);
    const unchanged = entry.kind === 'file' ? entry.stamp !== '' && entry.stamp === known?.stamp : same(entry, known);
    if (this.onEntry) this.onEntry(path, entry);
    else if (!unchanged) state.changedOnHost(path);
    return entry.kind === 'folder';
  }

  private async scanFolder(folder: string): Promise<void> {
    const { base, repos, store } = this.copy;
    const absolute = folder === '' ? store.root : `${store.root}/${folder}`;
    // The watch comes first, so that nothing falls between it and the listing.
    this.watcher.add(absolute, this, (name) => this.touch(below(folder, name)));
    if (!this.watched.has(folder)) this.watched.set(folder, new Set());
    if (folder !== '') this.watched.get(parentOf(folder))?.add(folder);
    const names = namesIn(absolute);
    if (!names) return;
    if (folder !== '' && hasGitShape((name) => names.includes(name)) && repos.discover(folder))
      return this.drop(folder);

    const paths = new Set<string>();
    for (const name of names) {
      const path = below(folder, name);
      paths.add(path);
      if (this.note(path, lookAt(`${absolute}/${name}`))) await this.scanFolder(path);
      if (overdue()) await pause();
    }
    for (const path of [...base.childrenOf(folder)]) if (!paths.has(path)) this.note(path, undefined);
  }

  /** A path that is gone, or no longer an ordinary folder. */
  private drop(path: string): void {
    this.copy.state.treeChangedOnHost(path);
    this.unwatch(path);
  }

  private unwatch(folder: string): void {
    const children = this.watched.get(folder);
    if (!children) return;
    for (const child of children) this.unwatch(child);
    this.watched.delete(folder);
    this.watched.get(parentOf(folder))?.delete(folder);
    this.followed.delete(folder);
    this.watcher.remove(`${this.copy.store.root}/${folder}`, this);
  }
}

function identityOf(folder: string): string {
  const stats = statSync(folder, { throwIfNoEntry: false });
  if (!stats) throw new BulkheadError(`${folder} no longer exists.`, 'Put it back, or run `bulkhead stop`.');
  // Where a file system keeps no birth time, Node gives the change time, which every new file moves.
  return `${stats.ino}:${stats.birthtimeMs === stats.ctimeMs ? '' : stats.birthtimeMs}`;
}
