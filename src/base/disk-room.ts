import { randomFillSync } from 'node:crypto';
import { existsSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { statePath } from './stored';

const MB = 1024 ** 2;
/** Several times what a supervisor and a sandbox write as they start. */
const RESERVE_BYTES = 2 * MB;

const UNKNOWN = { blocks: 0, bavail: 0, bsize: 0, files: 0, ffree: 0 };

export interface Disk {
  total: number;
  free: number;
  /** How many more files it takes. */
  files: number;
  /** What Bulkhead leaves free. */
  floor: number;
}

export function diskOf(folder: string): Disk {
  const { blocks, bavail, bsize, files, ffree } = existsSync(folder) ? statfsSync(folder) : UNKNOWN;
  const total = blocks * bsize;
  // A folder that is gone has no figures, nor have some shared ones, and btrfs has none for files.
  return {
    total: total || Infinity,
    free: total ? bavail * bsize : Infinity,
    files: files ? ffree : Infinity,
    floor: Math.min(256 * MB, total / 8),
  };
}

/** How much may be written there. Below the floor, ordinary edits still fit. */
export function roomIn(folder: string): number {
  const { free, floor } = diskOf(folder);
  return Math.floor(Math.min(Math.max(free - floor, Math.min(free / 4, 16 * MB)), Number.MAX_SAFE_INTEGER));
}

/**
 * Keeps a file that only takes room, and gives it up on a full disk, so that a sandbox can start and clean up. Only a
 * sandbox `makes` one, or a look at a removed sandbox would bring it back.
 */
export function tendReserve(paths: { state: string }, { makes = true } = {}): void {
  const file = statePath(paths, 'reserve');
  try {
    const { free } = diskOf(paths.state);
    if (free < RESERVE_BYTES) rmSync(file, { force: true });
    // Random, since a disk that compresses would store zeros in no room.
    else if (makes && free > 4 * RESERVE_BYTES && !existsSync(file))
      writeFileSync(file, randomFillSync(Buffer.alloc(RESERVE_BYTES)), { mode: 0o600 });
  } catch {
    // Whatever needs the room reports its lack.
  }
}
