import { readFileSync } from 'node:fs';
import { settlesWithin } from '../../base/async';
import { BulkheadError, errnoOf } from '../../base/errors';
import { bound, inSeconds, SilenceWatch } from '../../base/patience';
import { BACKEND_SILENT } from '../tier';
import { silent, type Engine } from './engine';

/** Waits for work of any length, such as a pull, for as long as the engine answers a ping. */
export function whileAnswering<T>(engine: Engine, work: Promise<T>, ms = bound('engine')): Promise<T> {
  return new Promise((resolve, reject) => {
    const watch = new SilenceWatch({
      ms,
      ask: () => engine.docker.ping().then(() => true),
      expired() {
        reject(silent(engine.address, ms));
        // Otherwise the work would go on when the engine wakes, with nobody to own its container.
        engine.hangUp();
      },
    });
    void work.then(resolve, reject).finally(() => watch.stop());
  });
}

/** For a step that is never long. An engine whose runtime hangs still answers a ping. */
export async function shortStep<T>(what: string, step: Promise<T>): Promise<T> {
  const ms = bound('backendStep');
  if (await settlesWithin(step, ms)) return step;
  throw new BulkheadError(
    `Docker did not ${what} within ${inSeconds(ms)}.`,
    'Restart Docker, and check that `docker run` works.',
    BACKEND_SILENT,
  );
}

/** Ends a container on this machine without its engine, where the user may. Says whether it is over. */
export function killDirectly(containerId: string, pid: number): boolean {
  try {
    // The id may be another process's by now.
    return pid > 1 && readFileSync(`/proc/${pid}/cgroup`, 'utf8').includes(containerId) && process.kill(pid, 'SIGKILL');
  } catch {
    return isGone(pid);
  }
}

function isGone(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return errnoOf(error) === 'ESRCH';
  }
}
