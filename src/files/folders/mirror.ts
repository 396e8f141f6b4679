import { lstatSync, mkdirSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { errnoOf } from '../../base/errors';
import { overdue, pause } from '../../base/time-slices';
import { copyWithHoles } from '../host/sparse';
import { entryAt, HostTree, namesIn, seconds, type HostEntry } from '../host/tree';
import type { HostWatcher } from '../host/watcher';
import type { CopyLimits } from '../limits';
import { below, isAtOrBelow, native, parentOf } from '../names';
import type { Hides } from './readable';

export interface MirrorOptions {
  source: string;
  /** No sandbox can write here. */
  target: string;
  hides: Hides;
  /** These are mounted over the mirror, which has only their mount points. */
  mounted: string[];
  /** Past this, it copies no more. */
  limits: CopyLimits;
}

/** A copy of a folder without its hidden files, which follows it one way. Its methods must not overlap. */
export class Mirror {
  /** It has stopped following, since the folder no longer fits. */
  outgrown = false;
  private watcher?: HostWatcher;
  private readonly touched = new Set<string>();
  private readonly sizes = new Map<string, number>();
  private bytes = 0;
  private complete = false;

  constructor(private readonly options: MirrorOptions) {}

  watchWith(watcher: HostWatcher): void {
    this.watcher = watcher;
    this.complete = false;
  }

  /** Afterwards, it has all that was saved before the call. */
  async update(): Promise<void> {
    const heardAll = (await this.watcher?.drain()) && this.complete;
    const paths = heardAll ? [...this.touched].sort() : ['', ...this.touched];
    this.touched.clear();
    this.complete = false;
    const [from, to] = [new HostTree(this.options.source), new HostTree(this.options.target)];
    for (const path of paths) {
      if (path === '') await this.followFolder('');
      else if (to.isFolder(parentOf(path)) && !this.isMounted(parentOf(path)))
        await this.follow(path, from.entry(path), true);
      to.forget();
    }
    this.complete = true;
  }

  private isMounted(path: string): boolean {
    return this.options.mounted.some((mount) => isAtOrBelow(mount, path));
  }

  private async followFolder(folder: string): Promise<void> {
    const [from, to] = [`${this.options.source}/${folder}`, `${this.options.target}/${folder}`];
    mkdirSync(native(to), { recursive: true });
    // The watch comes first, so that nothing falls between it and the listing.
    this.watcher?.add(from.replace(/\/$/, ''), this, (name) => this.touched.add(below(folder, name)));
    for (const name of new Set([...(namesIn(from) ?? []), ...(namesIn(to) ?? [])])) {
      await this.follow(below(folder, name), entryAt(`${from}/${name}`), false);
      if (overdue()) await pause();
    }
  }

  private async follow(path: string, found: HostEntry | undefined, changed: boolean): Promise<void> {
    const { source, target, hides } = this.options;
    const [from, to] = [`${source}/${path}`, `${target}/${path}`];
    const mounted = this.isMounted(path);
    const wanted = found && !hides(path) && this.fits(path, mounted ? 0 : found.size) ? found : undefined;
    let present = entryAt(to);
    if (present && (present.kind !== wanted?.kind || (present.kind === 'link' && present.id !== wanted.id))) {
      rmSync(native(to), { recursive: true, force: true });
      this.forget(path, present.kind === 'folder');
      present = undefined;
    }
    if (wanted?.kind === 'link') {
      if (!present) symlinkSync(native(wanted.id), native(to));
    } else if (wanted?.kind === 'folder') {
      if (mounted) mkdirSync(native(to), { recursive: true });
      else await this.followFolder(path);
    } else if (wanted && mounted) {
      if (!present) writeFileSync(native(to), '');
    } else if (wanted && (changed || !present || !isCurrent(from, wanted, to, present))) {
      await this.copy(from, wanted, to);
    }
  }

  private async copy(from: string, { mtime }: HostEntry, to: string): Promise<void> {
    const staged = `${this.options.target}.new`;
    try {
      rmSync(staged, { force: true });
      await copyWithHoles(from, staged);
      utimesSync(staged, seconds(mtime), seconds(mtime));
      renameSync(staged, native(to));
    } catch (error) {
      rmSync(staged, { force: true });
      // Gone meanwhile, or closed to this user, and so to the sandbox.
      if (!['ENOENT', 'EACCES', 'EISDIR', 'ENOTDIR'].includes(errnoOf(error) ?? '')) throw error;
      rmSync(native(to), { force: true });
    }
  }

  private fits(path: string, size: number): boolean {
    const { limits } = this.options;
    const bytes = this.bytes + size - (this.sizes.get(path) ?? 0);
    if (bytes > limits.bytes || (this.sizes.size >= limits.files && !this.sizes.has(path))) {
      this.outgrown = true;
      return false;
    }
    this.bytes = bytes;
    this.sizes.set(path, size);
    return true;
  }

  private forget(gone: string, withAllBelow: boolean): void {
    for (const path of withAllBelow ? [...this.sizes.keys()].filter((each) => isAtOrBelow(gone, each)) : [gone]) {
      this.bytes -= this.sizes.get(path) ?? 0;
      this.sizes.delete(path);
      if (withAllBelow) this.watcher?.remove(`${this.options.source}/${path}`, this);
    }
  }
}

/** A file's change time moves with every write, whatever its own time is then set to. */
function isCurrent(from: string, wanted: HostEntry, to: string, present: HostEntry): boolean {
  const changedAt = (path: string): number => lstatSync(native(path), { throwIfNoEntry: false })?.ctimeMs ?? Infinity;
  const alike = wanted.size === present.size && Math.abs(wanted.mtime - present.mtime) <= 1;
  return alike && wanted.mode === present.mode && changedAt(from) < changedAt(to);
}
