import {
  closeSync,
  constants,
  fstatSync,
  ftruncateSync,
  futimesSync,
  openSync,
  readSync,
  writeFileSync,
} from 'node:fs';
import { native } from '../names';
import type { Version } from '../version';
import { hasHoles } from './sparse';
import { seconds } from './tree';

const MAX_TAIL_BYTES = 16 * 1024 ** 2;

/** Whether `after` could be `before` with a little more at its end. */
export function mayHaveGrown(before?: Version, after?: Version): boolean {
  if (before?.kind !== 'file' || after?.kind !== 'file' || before.mode !== after.mode) return false;
  const added = after.size - before.size;
  return added > 0 && added <= MAX_TAIL_BYTES;
}

/** Adds what is new to the host's file itself, which `tail -f` has open. False where it must be replaced instead. */
export function appendTail(absolute: string, before: Version, after: Version, staged: string): boolean {
  // An append would fill them in.
  if (hasHoles(staged)) return false;
  const tail = Buffer.alloc(after.size - before.size);
  const source = openSync(native(staged), 'r');
  try {
    if (readSync(source, tail, 0, tail.length, before.size) !== tail.length) return false;
  } finally {
    closeSync(source);
  }
  let fd: number;
  try {
    fd = openSync(
      native(absolute),
      constants.O_WRONLY | constants.O_APPEND | constants.O_NOFOLLOW | constants.O_NONBLOCK,
    );
  } catch {
    return false;
  }
  try {
    const { nlink, size, mtimeMs, uid } = fstatSync(fd);
    // Another name of the same file may lie outside the project.
    const isOwn = nlink === 1 && uid === process.getuid?.();
    if (!isOwn || size !== before.size || Math.abs(mtimeMs * 1000 - before.mtime) > 1) return false;
    try {
      writeFileSync(fd, tail);
    } catch (error) {
      ftruncateSync(fd, size);
      throw error;
    }
    futimesSync(fd, seconds(Date.now() * 1000), seconds(after.mtime));
    return true;
  } finally {
    closeSync(fd);
  }
}
