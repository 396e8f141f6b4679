import { closeSync, constants, copyFileSync, fchmodSync, ftruncateSync, lstatSync, openSync, writeSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { overdue, pause } from '../../base/time-slices';
import { native } from '../names';
import { CHUNK_BYTES, chunksOf } from './tree';

const BLOCK_BYTES = 4096;
/** The holes of a smaller file are not worth a second look at it. */
export const SPARSE_FROM_BYTES = 1024 ** 2;
export const ZEROS = Buffer.alloc(CHUNK_BYTES);

/** The room that a file of this size takes, which is less where it has holes. */
export function roomTaken(absolute: string, size: number): number {
  if (size < SPARSE_FROM_BYTES) return size;
  try {
    return Math.min(size, lstatSync(native(absolute)).blocks * 512);
  } catch {
    return size;
  }
}

/** Cuts a chunk into its data and the lengths of its blocks of zeros. */
export function* runsOf(chunk: Buffer): Generator<Buffer | number> {
  const isZero = (from: number, length: number): boolean => {
    const part = chunk.subarray(from, from + length);
    return part.equals(ZEROS.subarray(0, part.length));
  };
  if (isZero(0, chunk.length)) return yield chunk.length;
  for (let from = 0, to = 0; from < chunk.length; from = to) {
    const zero = isZero(from, BLOCK_BYTES);
    do to = Math.min(to + BLOCK_BYTES, chunk.length);
    while (to < chunk.length && isZero(to, BLOCK_BYTES) === zero);
    yield zero ? to - from : chunk.subarray(from, to);
  }
}

export function writeAt(fd: number, data: Buffer, position: number): void {
  for (let done = 0; done < data.length;) done += writeSync(fd, data, done, data.length - done, position + done);
}

/** `copyFile`, but holes stay holes. */
export async function copyWithHoles(source: string, target: string, flags = 0): Promise<void> {
  if (!hasHoles(source)) return copyFile(native(source), native(target), flags | constants.COPYFILE_FICLONE);
  const steps = copySteps(source, target, flags);
  while (!steps.next().done) if (overdue()) await pause();
}

export function copyWithHolesSync(source: string, target: string): void {
  if (!hasHoles(source)) return copyFileSync(native(source), native(target), constants.COPYFILE_FICLONE);
  const steps = copySteps(source, target, 0);
  while (!steps.next().done);
}

export function hasHoles(absolute: string): boolean {
  const { size, blocks } = lstatSync(native(absolute));
  return size >= SPARSE_FROM_BYTES && blocks * 512 < size;
}

function* copySteps(source: string, target: string, flags: number): Generator<void> {
  const { size, mode } = lstatSync(native(source));
  const fd = openSync(native(target), flags & constants.COPYFILE_EXCL ? 'wx' : 'w', 0o600);
  try {
    let at = 0;
    for (const chunk of chunksOf(source, size)) {
      for (const run of runsOf(chunk)) {
        if (typeof run !== 'number') writeAt(fd, run, at);
        at += typeof run === 'number' ? run : run.length;
      }
      yield;
    }
    ftruncateSync(fd, at);
    fchmodSync(fd, mode & 0o777);
  } finally {
    closeSync(fd);
  }
}
