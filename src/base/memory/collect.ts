const MANY_ITEMS = 50_000;

/** A full collection, which also hands the freed pages back. It drops compiled code too, so it must be worth that. */
export async function collectGarbage(): Promise<void> {
  // This opens no port. `--expose-gc` would make Node compile its own modules anew at each start.
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a Node without an inspector must still start
  const { Session } = require('node:inspector/promises') as typeof import('node:inspector/promises');
  const session = new Session();
  session.connect();
  await session.post('HeapProfiler.collectGarbage');
  session.disconnect();
}

/** Between the steps of a job on so many items, where V8 would let the heap grow severalfold. */
export async function collectAfter(items: number): Promise<void> {
  if (items >= MANY_ITEMS) await collectGarbage().catch(() => {});
}
