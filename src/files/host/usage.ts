import { overdue, pause } from '../../base/time-slices';
import { roomTaken } from './sparse';
import { walk } from './tree';

/** The room that all the files below a folder take. No link is followed. */
export async function bytesIn(folder: string): Promise<number> {
  let bytes = 0;
  for (const [path, { size }] of walk(folder)) {
    bytes += roomTaken(`${folder}/${path}`, size);
    if (overdue()) await pause();
  }
  return bytes;
}
