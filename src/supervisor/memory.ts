import { collectGarbage } from '../base/memory/collect';
import { Spare } from '../base/memory/spare';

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
  await collectGarbage();
  afterLast = process.memoryUsage.rss();
}
