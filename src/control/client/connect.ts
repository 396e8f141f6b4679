import { existsSync, lstatSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { dirname } from 'node:path';
import { asBulkheadError, assertNotWindows, BulkheadError } from '../../base/errors';
import type { Environment, WorkspacePaths } from '../../base/paths';

/** A request holds the caller's environment, so it must not go to a socket that another user could have made. */
export function assertPrivateFolder(folder: string): boolean {
  // Unlike `lstatSync`, this does not throw when a file or a closed folder is on the way. A start explains those.
  const stats = existsSync(folder) ? lstatSync(folder) : undefined;
  if (stats && !(stats.isDirectory() && stats.uid === process.getuid?.() && (stats.mode & 0o077) === 0)) {
    throw new BulkheadError(
      `${folder} is not a private folder of yours, so Bulkhead will not keep its socket there.`,
      'Remove that folder, or set BULKHEAD_HOME to a short path that only you can open.',
    );
  }
  return stats !== undefined;
}

export async function connectIfRunning(paths: WorkspacePaths): Promise<Socket | undefined> {
  assertNotWindows();
  if (!assertPrivateFolder(dirname(paths.socket))) return undefined;
  return new Promise((resolve) => {
    const socket = connect(paths.socket, () => resolve(socket));
    socket.on('error', () => resolve(undefined));
  });
}

/** The code of every failure to reach or start a supervisor that has none of its own. */
export const NO_SUPERVISOR = 'no-supervisor';

export async function connectOrStart(paths: WorkspacePaths, env: Environment): Promise<Socket> {
  try {
    const socket = await connectIfRunning(paths);
    if (socket) return socket;
    const { startSupervisor } = await import('./start');
    return await startSupervisor(paths, env, () => connectIfRunning(paths));
  } catch (error) {
    const { message, fix, code } = asBulkheadError(error);
    throw code ? error : new BulkheadError(message, fix, NO_SUPERVISOR);
  }
}
