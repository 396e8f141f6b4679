import { Spare } from '../base/memory/spare';

/** A collection also drops compiled code, so it must be worth that. */
const WORTH_BYTES = { afterRequest: 16 * 1024 ** 2, atRest: 2 * 1024 ** 2 };
/** Longer than most pauses between an agent's commands, since reading the records again costs the next one time. */
const SWEEP_MS = 45_000;

let afterLast = 0;

/** Files cross with no request too, as when a sibling commits, so this goes by what was used and not by requests. */
export function restWhenIdle(isIdle: (ms: number) => boolean): void {
  let dropped = false;
  setInterval(() => {
    dropped = Spare.sweep() || dropped;
    if (!isIdle(SWEEP_MS)) return;
    giveBackMemory(dropped ? -Infinity : WORTH_BYTES.atRest).catch(() => {});
    dropped = false;
  }, SWEEP_MS).unref();
}

/** Gives back what a start or a burst left behind. V8 would keep it for as long as little else happens. */
export async function giveBackMemory(worthBytes = WORTH_BYTES.afterRequest): Promise<void> {
  if (process.memoryUsage.rss() < afterLast + worthBytes) return;
  afterLast = Infinity;
  // This opens no port. `--expose-gc` would make Node compile its own modules anew at each start.
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a Node without an inspector must still start
  const { Session } = require('node:inspector/promises') as typeof import('node:inspector/promises');
  const session = new Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  session.disconnect();
  afterLast = process.memoryUsage.rss();
}
