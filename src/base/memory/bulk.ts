import { getHeapStatistics, setFlagsFromString } from 'node:v8';

/** More than the 32 MB of buffers at which V8 makes a young collection. */
const HEADROOM_BYTES = 64 * 1024 ** 2;
const QUIET_MS = 1000;

let quiet: NodeJS.Timeout | undefined;

/**
 * Call while much data passes through. V8 counts buffers against the heap's limit, which lies just above a small heap, so
 * it would make a dozen full collections a second where young ones free them all.
 */
export function carryingBulk(): void {
  if (quiet) return void quiet.refresh();
  const percent = Math.ceil((100 * HEADROOM_BYTES) / getHeapStatistics().used_heap_size);
  setFlagsFromString(`--heap-growing-percent=${percent}`);
  quiet = setTimeout(() => {
    quiet = undefined;
    setFlagsFromString('--heap-growing-percent=0');
  }, QUIET_MS).unref();
}
