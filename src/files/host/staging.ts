import { createHash } from 'node:crypto';
import { closeSync, ftruncateSync, mkdirSync, openSync, rmSync, statSync, unlinkSync } from 'node:fs';
import { diskOf, roomIn } from '../../base/disk-room';
import { errnoOf } from '../../base/errors';
import { copyWithHolesSync, writeAt, ZEROS } from './sparse';

const CHECK_EVERY_BYTES = 1024 ** 2;

export function removeFile(path: string | Buffer | undefined): void {
  try {
    if (path !== undefined) unlinkSync(path);
  } catch (error) {
    if (errnoOf(error) !== 'ENOENT') throw error;
  }
}

export function noSpace(): Error {
  return Object.assign(new Error('no space left'), { code: 'ENOSPC' });
}

const deviceOf = (folder: string): number | undefined => statSync(folder, { throwIfNoEntry: false })?.dev;

/** One file on its way out of the sandbox. A failure is kept until the end, so that the stream can go on. */
export interface Intake {
  write(chunk: Buffer): void;
  /** Leaves a hole, no longer than a chunk. */
  skip(length: number): void;
  finish(): { file: string; hash: string; size: number } | { error: unknown };
}

/** A folder in Bulkhead's home where content waits until it lands or is held. */
export class Staging {
  private count = 0;
  private unchecked = 0;
  /** What was free when the guest was last told its room. */
  private freeAtFirst = Infinity;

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
    copyWithHolesSync(source, file);
    return file;
  }

  intake(): Intake {
    const file = this.newName();
    const hash = createHash('sha256');
    let [size, written] = [0, 0];
    let fd: number | undefined;
    let error: unknown;
    const attempt = (step: () => void): void => {
      try {
        if (!error) step();
      } catch (caught) {
        error = caught;
      }
    };
    attempt(() => (fd = openSync(file, 'wx', 0o600)));
    return {
      write: (chunk) =>
        attempt(() => {
          if ((this.unchecked += chunk.length) > CHECK_EVERY_BYTES) this.needRoom();
          writeAt(fd!, chunk, size);
          hash.update(chunk);
          written = size += chunk.length;
        }),
      skip: (length) =>
        attempt(() => {
          hash.update(ZEROS.subarray(0, length));
          size += length;
        }),
      finish() {
        if (size > written) attempt(() => ftruncateSync(fd!, size));
        if (fd !== undefined) closeSync(fd);
        if (!error) return { file, hash: hash.digest('hex'), size };
        removeFile(file);
        return { error };
      },
    };
  }

  /** How much can cross: each file is written here, and once more if the project is on another disk. */
  room(project?: string): number {
    this.freeAtFirst = diskOf(this.folder).free;
    const far = project !== undefined && deviceOf(project) !== deviceOf(this.folder);
    return Math.min(roomIn(this.folder), far ? roomIn(project) : Infinity);
  }

  /** An honest guest keeps within `room`. No other may fill the disk to the last byte. */
  private needRoom(): void {
    const { free, floor } = diskOf(this.folder);
    if (free < Math.min(floor / 2, this.freeAtFirst / 2)) throw noSpace();
    this.unchecked = 0;
  }
}
