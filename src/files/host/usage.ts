import { overdue, pause } from '../../base/time-slices';
import { walk } from './tree';

/** The size of all the files below a folder. No link is followed. */
export async function bytesIn(folder: string): Promise<number> {
  let bytes = 0;
  for (const [, { size }] of walk(folder)) {
    bytes += size;
    if (overdue()) await pause();
  }
  return bytes;
}
