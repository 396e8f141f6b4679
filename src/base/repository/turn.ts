import { BulkheadError } from '../errors';
import { tryLock } from '../lock';
import { repositoryPath } from '../stored';

const TRIES = 2000;
const PAUSE_MS = 5;

/** Changes a repository's state while no sibling does. It blocks this process, so it is for a few small files. */
export function inRepositoryTurn<T>(state: string, change: () => T): T {
  const lock = repositoryPath(state, 'lock');
  for (let tries = 0; tries < TRIES; tries++) {
    const release = tryLock(lock);
    try {
      if (release) return change();
    } finally {
      release?.();
    }
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAUSE_MS);
  }
  throw new BulkheadError(
    "Another Bulkhead process is changing this repository's policy, and does not finish.",
    `Its process id is in ${lock}. Resume or end it, and try again.`,
  );
}
