import { walk } from './tree';
import { overdue, pause } from '../../base/time-slices';

/** The size of all the files below a folder. No link is followed. */
export async function bytesIn(folder: string): Promise<number> {
  let bytes = 0;
  for (const [, { size }] of walk(folder)) {
    bytes += size;
    if (overdue()) await pause();
  }
  return bytes;
}
