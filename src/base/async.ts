import { afterAwake } from './patience';

/** Waits for a promise, but no longer than `ms` of this process's waking time. Says whether it settled. */
export async function settlesWithin(promise: Promise<unknown>, ms: number): Promise<boolean> {
  let cancel = (): void => {};
  const late = new Promise<boolean>((resolve) => (cancel = afterAwake(ms, () => resolve(false))));
  const settled = (): boolean => true;
  return Promise.race([promise.then(settled, settled), late]).finally(() => cancel());
}

/** Like `Promise.all`, but a failure is thrown only once the others have settled too. */
export async function allToEnd(tasks: Array<Promise<unknown> | undefined>): Promise<void> {
  const failure = (await Promise.allSettled(tasks)).find((result) => result.status === 'rejected');
  if (failure) throw failure.reason;
}

/** Runs tasks one after another, in the order in which they came. */
export class Turns {
  private last: Promise<unknown> = Promise.resolve();

  take<T>(task: () => T | Promise<T>): Promise<T> {
    const result = this.last.then(task);
    this.last = result.catch(() => {});
    return result;
  }
}
