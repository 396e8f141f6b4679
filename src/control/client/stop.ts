import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { settlesWithin } from '../../base/async';
import { BulkheadError, errnoOf } from '../../base/errors';
import { afterAwake, bound, inSeconds } from '../../base/patience';
import type { Environment, WorkspacePaths } from '../../base/paths';
import { workspaceFile } from '../../base/state-file';
import { connectIfRunning } from './connect';
import { supervisorProcess } from './silence';

/** Asks the supervisor to stop its sandbox, and kills one that has not done so in time. Its watchdog then cleans up. */
export async function stopInTime(
  paths: WorkspacePaths,
  env: Environment,
  ask: (socket: Socket) => Promise<unknown>,
  tell: (text: string) => void,
): Promise<void> {
  const before = supervisorProcess(paths);
  // Awake, it can end its commands in order and write the journal.
  if (before?.state === 'suspended') signal(before.pid, 'SIGCONT');
  const late = new AbortController();
  const asked = askUntilStopped(paths, ask, late.signal);
  const ms = bound('stop', env);
  if (await settlesWithin(asked, ms)) return asked;
  late.abort();

  const { pid } = supervisorProcess(paths) ?? {};
  if (pid) {
    signal(pid, 'SIGKILL');
    tell(`The supervisor (process ${pid}) had not stopped after ${inSeconds(ms)}, so it was killed.`);
  }
  if (await cleanedUp(paths, pid, bound('cleanUp', env))) return;
  throw new BulkheadError(
    'The sandbox is cut off from the project and the network, but its processes may still be running.',
    'Run `bulkhead doctor` to see what does not answer. The next command removes what is left.',
    'still-running',
  );
}

/** A supervisor that is starting or leaving has the lock, and takes no request. */
async function askUntilStopped(
  paths: WorkspacePaths,
  ask: (socket: Socket) => Promise<unknown>,
  late: AbortSignal,
): Promise<void> {
  for (; !late.aborted; await sleep(50)) {
    const socket = await connectIfRunning(paths);
    // Elsewhere a lock names no start time, so with no socket it may be a stale one that names a stranger.
    if (!socket && (process.platform !== 'linux' || !supervisorProcess(paths))) return;
    try {
      if (socket) return void (await ask(socket));
    } catch (error) {
      if (!(error instanceof BulkheadError && error.code === 'leaving')) throw error;
    }
  }
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch (error) {
    if (errnoOf(error) !== 'ESRCH') throw error;
  }
}

async function cleanedUp(paths: WorkspacePaths, killed: number | undefined, ms: number): Promise<boolean> {
  const launches = workspaceFile<{ running: object }>(paths, 'launches');
  const isDone = (): boolean =>
    (!killed || supervisorProcess(paths)?.pid !== killed) && Object.keys(launches.read()?.running ?? {}).length === 0;
  let late = false;
  const cancel = afterAwake(ms, () => (late = true));
  try {
    while (!late && !isDone()) await sleep(50);
    return isDone();
  } finally {
    cancel();
  }
}
