import { randomBytes } from 'node:crypto';
import {
  closeSync,
  constants,
  fstatSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
  type Stats,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { errnoOf } from '../../base/errors';
import { MAX_TEMPORARY_BYTES } from '../../guest-link/protocol/constants';
import { ancestorsOf } from '../names';

const STICKY = 0o1000;
const OTHERS_WRITE = 0o002;

/** `other` is a link, a special file, another user's file, one with a second name, or whatever lies behind such a folder. */
export type Sight = { kind: 'absent' | 'folder' | 'other' } | { kind: 'file'; stamp: string; size: number };

/** The temporary folder of the user's computer, which every account and program there shares. */
export class OutsideFolder {
  constructor(
    private readonly top: string,
    private readonly uid = process.getuid?.(),
  ) {}

  look(name: string): Sight {
    try {
      for (const folder of foldersTo(name)) {
        const stats = this.stat(folder);
        if (!stats) return { kind: 'absent' };
        if (!this.isSteady(stats)) return { kind: 'other' };
      }
      return this.sightOf(this.stat(name));
    } catch {
      return { kind: 'other' };
    }
  }

  /** Nothing, unless the file is still the one with that stamp, and within the bound. */
  read(name: string, stamp: string): Buffer | undefined {
    let fd: number | undefined;
    const isSame = (): boolean => {
      const sight = this.sightOf(fstatSync(fd!));
      return sight.kind === 'file' && sight.stamp === stamp && sight.size <= MAX_TEMPORARY_BYTES;
    };
    try {
      fd = openSync(join(this.top, name), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
      const content = isSame() ? readFileSync(fd) : undefined;
      return isSame() ? content : undefined;
    } catch (error) {
      if (errnoOf(error) === undefined) throw error;
      return undefined;
    } finally {
      if (fd !== undefined) closeSync(fd);
    }
  }

  /** Tells a folder from a later one of the same name. Undefined where there is none of the user's own. */
  identityOf(folder: string): string | undefined {
    const stats = this.look(folder).kind === 'folder' ? this.stat(folder) : undefined;
    return stats && stats.uid === this.uid ? `${stats.ino}:${stats.birthtimeMs}` : undefined;
  }

  /** The folders above a name that do not exist yet, the outermost first. */
  missingAbove(name: string): string[] {
    return foldersTo(name).filter((folder) => this.look(folder).kind === 'absent');
  }

  /** Fails if anything has taken the name. */
  makeFolder(folder: string): void {
    mkdirSync(join(this.top, folder), { mode: 0o700 });
  }

  /** Only the user can read the file, and it is never a program. A new one fails if anything has taken the name. */
  write(name: string, content: Buffer, how: 'new' | 'replace'): void {
    const path = join(this.top, name);
    const staged = join(dirname(path), `.bulkhead-${randomBytes(8).toString('hex')}`);
    try {
      writeFileSync(staged, content, { flag: 'wx', mode: 0o600 });
      (how === 'new' ? linkSync : renameSync)(staged, path);
    } finally {
      rmSync(staged, { force: true });
    }
  }

  remove(name: string): void {
    rmSync(join(this.top, name), { force: true });
  }

  private stat(name: string): Stats | undefined {
    return lstatSync(join(this.top, name), { throwIfNoEntry: false });
  }

  /** No other account can swap what is in it between a look and a use. */
  private isSteady(stats: Stats): boolean {
    const isOpen = (stats.mode & (OTHERS_WRITE | STICKY)) === OTHERS_WRITE;
    return stats.isDirectory() && (stats.uid === this.uid || stats.uid === 0) && !isOpen;
  }

  private sightOf(stats: Stats | undefined): Sight {
    if (!stats) return { kind: 'absent' };
    if (stats.isDirectory()) return { kind: 'folder' };
    if (!stats.isFile() || stats.uid !== this.uid || stats.nlink !== 1) return { kind: 'other' };
    return { kind: 'file', stamp: `${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`, size: stats.size };
  }
}

function foldersTo(name: string): string[] {
  return [...ancestorsOf(name)].sort((a, b) => a.length - b.length);
}
