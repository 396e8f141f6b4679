import { mkdirSync, unwatchFile, watch, watchFile, type FSWatcher } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isWithin, type WorkspacePaths } from '../../base/paths';

const POLL_MS = 1000;

/** Calls back when a supervisor's socket may have appeared. Returns the function that ends the watch. */
export function watchSocket(paths: WorkspacePaths, changed: () => void): () => void {
  // The watcher is quick. The poll covers a folder that cannot be watched, and a socket seen before it listened.
  watchFile(paths.socket, { interval: POLL_MS, persistent: false }, changed);
  const watcher = watchSockets(paths, (name) => name === basename(paths.socket) && changed());
  return () => {
    unwatchFile(paths.socket, changed);
    watcher?.close();
  };
}

/** Calls back with the name of any workspace's socket that comes or goes. */
export function watchSockets(
  { root, socket }: WorkspacePaths,
  changed: (name: string | null) => unknown,
): FSWatcher | undefined {
  if (isWithin(root, socket)) return undefined;
  try {
    mkdirSync(dirname(socket), { recursive: true, mode: 0o700 });
    return watch(dirname(socket), { persistent: false }, (_event, name) => changed(name)).on('error', () => {});
  } catch {
    return undefined;
  }
}
