import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 15;
let sliceEnds = 0;

/**
 * File calls here are synchronous, which is several times quicker for small files. The same process carries commands'
 * output and traffic, so long loops ask this and `await pause()` when it says so.
 */
export function overdue(): boolean {
  return performance.now() > sliceEnds;
}

export async function pause(): Promise<void> {
  await setImmediate();
  sliceEnds = performance.now() + SLICE_MS;
}
