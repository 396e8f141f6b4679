import { createHash } from 'node:crypto';
import {
  closeSync,
  constants,
  copyFileSync,
  mkdirSync,
  openSync,
  rmSync,
  statfsSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { errnoOf } from '../../base/errors';

/** A sandbox must not be able to fill the host's disk to the last byte. */
const RESERVE_BYTES = 256 * 1024 ** 2;
const CHECK_EVERY_BYTES = 16 * 1024 ** 2;

export function removeFile(path: string | Buffer | undefined): void {
  try {
    if (path !== undefined) unlinkSync(path);
  } catch (error) {
    if (errnoOf(error) !== 'ENOENT') throw error;
  }
}

/** One file on its way out of the sandbox. A failure is kept until the end, so that the stream can go on. */
export interface Intake {
  write(chunk: Buffer): void;
  finish(): { file: string; hash: string; size: number } | { error: unknown };
}

/** A folder in Bulkhead's home where content waits until it lands or is held. */
export class Staging {
  private count = 0;
  private unchecked = 0;

  constructor(private readonly folder: string) {
    this.clear();
  }

  clear(): void {
    rmSync(this.folder, { recursive: true, force: true });
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
  }

  newName(): string {
    return `${this.folder}/${this.count++}`;
  }

  copyOf(source: string): string {
    const file = this.newName();
    copyFileSync(source, file, constants.COPYFILE_FICLONE);
    return file;
  }

  /** `expected` is the announced size, so that a file that cannot fit is not even begun. */
  intake(expected = 0): Intake {
    const file = this.newName();
    const hash = createHash('sha256');
    let size = 0;
    let fd: number | undefined;
    let error: unknown;
    const attempt = (step: () => void): void => {
      try {
        if (!error) step();
      } catch (caught) {
        error = caught;
      }
    };
    attempt(() => {
      if (expected > CHECK_EVERY_BYTES) this.needRoom(expected);
      fd = openSync(file, 'wx', 0o600);
    });
    return {
      write: (chunk) =>
        attempt(() => {
          if ((this.unchecked += chunk.length) > CHECK_EVERY_BYTES) this.needRoom(0);
          writeFileSync(fd!, chunk);
          hash.update(chunk);
          size += chunk.length;
        }),
      finish() {
        if (fd !== undefined) closeSync(fd);
        if (!error) return { file, hash: hash.digest('hex'), size };
        removeFile(file);
        return { error };
      },
    };
  }

  private needRoom(bytes: number): void {
    const { bavail, bsize } = statfsSync(this.folder);
    if (bavail * bsize < bytes + RESERVE_BYTES) throw Object.assign(new Error('no space left'), { code: 'ENOSPC' });
    this.unchecked = 0;
  }
}
