import { connect } from 'node:net';
import { BulkheadError } from '../../base/errors';
import { lockOwner } from '../../base/lock';
import { bound, inSeconds, SilenceWatch } from '../../base/patience';
import type { Environment, WorkspacePaths } from '../../base/paths';
import { statFields } from '../../base/programs';
import { statePath } from '../../base/stored';

export interface SupervisorProcess {
  pid: number;
  /** Known on Linux alone. `busy` is computing, or waiting for a core or the disk. */
  state?: 'suspended' | 'busy';
}

export function supervisorProcess(paths: WorkspacePaths): SupervisorProcess | undefined {
  const pid = lockOwner(statePath(paths, 'supervisorLock'));
  if (!pid) return undefined;
  const [letter = '?'] = statFields(pid) ?? [];
  return { pid, state: 'Tt'.includes(letter) ? 'suspended' : 'RD'.includes(letter) ? 'busy' : undefined };
}

/** The kernel takes a connection even for a frozen process. Only a live one, of any version, closes it in turn. */
export function knock(paths: WorkspacePaths, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ path: paths.socket }).on('error', () => {});
    const hangUp = (): void => void socket.destroy();
    signal.addEventListener('abort', hangUp);
    socket.on('close', () => {
      signal.removeEventListener('abort', hangUp);
      resolve(socket.readableEnded);
    });
    socket.end().resume();
  });
}

export function silentSupervisor(paths: WorkspacePaths, ms?: number): BulkheadError {
  const { pid, state } = supervisorProcess(paths) ?? {};
  const name = `Bulkhead's supervisor${pid ? ` (process ${pid})` : ''}`;
  return new BulkheadError(
    `${name} ${state === 'suspended' ? 'is suspended, and ' : ''}has not answered${ms ? ` for ${inSeconds(ms)}` : ''}.`,
    "Run `bulkhead stop`, which ends it and keeps the sandbox's files, and then try again.",
    'supervisor-silent',
  );
}

export interface SupervisorWatch {
  heard(): void;
  /** The waiter was told to end, so the bound is short until the next sign of life. */
  hurry(): void;
  stop(): void;
}

export interface Waiter {
  /** Its own reader is slow, so that it could not hear an answer. */
  isPaused(): boolean;
  giveUp(error: BulkheadError): void;
}

/** Gives up on a supervisor that shows no sign of life, however long its work takes. */
export function watchSupervisor(paths: WorkspacePaths, env: Environment, waiter: Waiter): SupervisorWatch {
  const ms = bound('supervisor', env);
  let urgent = false;
  const current = (): number =>
    bound(urgent ? 'urgent' : supervisorProcess(paths)?.state === 'busy' ? 'busySupervisor' : 'supervisor', env);
  let over: AbortController | undefined;
  const watch = new SilenceWatch({
    ms,
    async ask() {
      const answered = await knock(paths, (over ??= new AbortController()).signal);
      urgent &&= !answered;
      return answered;
    },
    weight: () => (waiter.isPaused() ? 0 : ms / current()),
    expired: () => waiter.giveUp(silentSupervisor(paths, current())),
  });
  return {
    heard: () => watch.heard(),
    hurry: () => void (urgent = true),
    stop() {
      watch.stop();
      over?.abort();
    },
  };
}
