import { createHash } from 'node:crypto';
import {
  closeSync,
  constants,
  lstatSync,
  openSync,
  readdirSync,
  readlinkSync,
  readSync,
  realpathSync,
  type Stats,
} from 'node:fs';
import { errnoOf } from '../../base/errors';
import { overdue, pause } from '../../base/time-slices';
import { decodeName, nameOf, native, parentOf } from '../names';
import { folderVersion, linkVersion, type Version } from '../version';
import { FILE_CHUNK_BYTES } from '../../guest-link/protocol/constants';

export const CHUNK_BYTES = FILE_CHUNK_BYTES;
const UNREAD = '?';
const CLOCK_TICK_MS = 20;
const COARSE_TICK_MS = 2000;

/** A version on the host, with what `lstat` said. While the stamp is the same, so is the content. */
export interface HostEntry extends Version {
  /** Empty for a file so new that another write could leave its times as they are. */
  stamp: string;
}

/** A socket, a device, or something that this user may not look at. The gate leaves it alone. */
export const UNTOUCHABLE = Symbol('untouchable');
export type Found = HostEntry | typeof UNTOUCHABLE | undefined;

export function isRead(version: Version): boolean {
  return version.kind !== 'file' || !version.id.startsWith(UNREAD);
}

export function lookAt(absolute: string): Found {
  try {
    const stats = lstatSync(native(absolute), { throwIfNoEntry: false });
    if (!stats) return undefined;
    if (stats.isFile()) return fileEntry(stats);
    if (stats.isDirectory()) return { ...folderVersion(stats.mode), stamp: '' };
    if (!stats.isSymbolicLink()) return UNTOUCHABLE;
    return { ...linkVersion(decodeName(readlinkSync(native(absolute), 'buffer'))), stamp: '' };
  } catch (error) {
    return errnoOf(error) === 'ENOTDIR' || errnoOf(error) === 'ENOENT' ? undefined : UNTOUCHABLE;
  }
}

export function entryAt(absolute: string): HostEntry | undefined {
  const found = lookAt(absolute);
  return found === UNTOUCHABLE ? undefined : found;
}

function fileEntry({ ino, size, mode, mtimeMs, ctimeMs }: Stats): HostEntry {
  const mtime = Math.round(mtimeMs * 1000);
  // V8 keeps a template's result as a tree of its parts, at four times the size.
  const stamp = [ino, size, mtime, Math.round(ctimeMs * 1000)].join(':');
  const racy = Math.abs(Date.now() - mtimeMs) < (mtimeMs % 1000 === 0 ? COARSE_TICK_MS : CLOCK_TICK_MS);
  return { kind: 'file', mode: mode & 0o777, size, mtime, id: UNREAD + stamp, stamp: racy ? '' : stamp };
}

/** Whether two stamps differ in their change time at most, as when pnpm links a file into another project. */
export function isRelinked(stamp: string, earlier: string): boolean {
  return stamp !== '' && earlier.startsWith(stamp.slice(0, stamp.lastIndexOf(':') + 1));
}

/** For `utimes`, which cuts off what is below a microsecond. */
export function seconds(mtime: number): number {
  return (Math.max(mtime, 0) + 0.5) / 1e6;
}

/** Undefined for a folder that cannot be read, which is not the same as an empty one. */
export function namesIn(absolute: string): string[] | undefined {
  try {
    const names = readdirSync(native(absolute));
    if (!names.some((name) => name.includes('\ufffd'))) return names;
    return readdirSync(native(absolute), 'buffer').map(decodeName);
  } catch (error) {
    return errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR' ? [] : undefined;
  }
}

/** Everything below a folder, parents first, by paths relative to it. No link is followed. */
export function* walk(absolute: string, prefix = ''): Generator<[string, HostEntry]> {
  for (const name of namesIn(absolute) ?? []) {
    const entry = entryAt(`${absolute}/${name}`);
    if (entry) yield [prefix + name, entry];
    if (entry?.kind === 'folder') yield* walk(`${absolute}/${name}`, `${prefix}${name}/`);
  }
}

/** At most `size` bytes of a file, in pieces. */
export function* chunksOf(absolute: string, size: number): Generator<Buffer> {
  const fd = openSync(native(absolute), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    for (let left = size; left > 0;) {
      const chunk = Buffer.allocUnsafe(Math.min(left, CHUNK_BYTES));
      const count = readSync(fd, chunk);
      if (count === 0) return;
      left -= count;
      yield chunk.subarray(0, count);
    }
  } finally {
    closeSync(fd);
  }
}

/** Undefined for anything but a regular file that can be read. */
export function readRegular(absolute: string, maxBytes = Infinity): Buffer | undefined {
  const entry = entryAt(absolute);
  try {
    return entry?.kind === 'file' && entry.size <= maxBytes
      ? Buffer.concat([...chunksOf(absolute, entry.size)])
      : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined when the file cannot be read. */
export async function hashFile(
  absolute: string,
  size: number,
  hash = createHash('sha256'),
): Promise<string | undefined> {
  try {
    for (const chunk of chunksOf(absolute, size)) {
      hash.update(chunk);
      if (overdue()) await pause();
    }
    return hash.digest('hex');
  } catch {
    return undefined;
  }
}

/** The project on the host, seen without following any link. Make one for each round of work: it remembers folders. */
export class HostTree {
  private readonly folders = new Map<string, boolean>();

  constructor(readonly root: string) {}

  absolute(path: string): string {
    return path === '' ? this.root : `${this.root}/${path}`;
  }

  /** A path below a link, or one that only another spelling answers to, does not exist. */
  look(path: string): Found {
    const parent = parentOf(path);
    if (!this.isFolder(parent)) return parent !== '' && this.look(parent) === UNTOUCHABLE ? UNTOUCHABLE : undefined;
    const found = lookAt(this.absolute(path));
    return found && found !== UNTOUCHABLE && this.isSpeltOtherwise(path, found) ? undefined : found;
  }

  entry(path: string): HostEntry | undefined {
    const found = this.look(path);
    return found === UNTOUCHABLE ? undefined : found;
  }

  isFolder(path: string): boolean {
    // A worktree may lie beside the project.
    if (path === '' || path === '..') return true;
    let known = this.folders.get(path);
    if (known === undefined) this.folders.set(path, (known = this.entry(path)?.kind === 'folder'));
    return known;
  }

  /** Call after making or removing a folder. */
  forget(path?: string): void {
    if (path === undefined) this.folders.clear();
    else this.folders.delete(path);
  }

  /** The entry with its content's hash, where it can be read. */
  async read(path: string, entry: HostEntry): Promise<HostEntry> {
    return isRead(entry) ? entry : { ...entry, id: (await hashFile(this.absolute(path), entry.size)) ?? entry.id };
  }

  private isSpeltOtherwise(path: string, entry: HostEntry): boolean {
    if (process.platform !== 'darwin') return false;
    if (entry.kind === 'link') return !namesIn(this.absolute(parentOf(path)))?.includes(nameOf(path));
    try {
      return nameOf(realpathSync.native(this.absolute(path))) !== nameOf(path);
    } catch {
      return false;
    }
  }
}
