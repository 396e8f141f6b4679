// A worktree's first sandbox starts with copies of what its siblings have downloaded and installed. Nothing is shared
// afterwards, so no sandbox can change what a running sibling executes.
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { messageOf } from '../../base/errors';
import { workspacePaths, type WorkspacePaths } from '../../base/paths';
import { projectRecord } from '../../base/project-record';
import { removeTree } from '../../base/remove-tree';
import { checkoutsOf, repositoryOf, repositoryState } from '../../base/repository';
import { homePath, repositoryPath, statePath } from '../../base/stored';
import { readAlerts } from '../../events/alerts/store';
import { SUBCOMMAND } from '../../guest-link/protocol/constants';
import type { LaunchRequest } from '../tier';
import { WARM_PARTS } from './parts';

/** It bounds the disk that a worktree takes, and the wait at its first start. */
export const MOST_WARM_BYTES = 2 * 1024 ** 3;
const QUIET_MS = 2000;

export function startsEmpty(paths: WorkspacePaths): boolean {
  return existsSync(statePath(paths, 'startsEmpty'));
}

/** The siblings whose homes a new home may take from: the main checkout first, and last those that were just removed. */
export function donorsFor({ root, home }: WorkspacePaths): WorkspacePaths[] {
  const repository = repositoryOf(root);
  const removed = readdirSync(homePath(home, 'workspaces')).flatMap((id) => {
    const record = unlessDamaged(() => projectRecord({ state: homePath(home, 'workspaces', id) }).read());
    return record?.repository === repository.id && !existsSync(record.root) ? record.root : [];
  });
  return [...checkoutsOf(repository).map((each) => each.root), ...removed]
    .filter((each) => each !== root)
    .map((each) => workspacePaths(each, home))
    .filter(isAboveSuspicion);
}

/** A reset is how a user gets rid of what a command has planted, which a sibling may have too. */
export async function startEmptyNextTime(paths: WorkspacePaths): Promise<void> {
  writeFileSync(statePath(paths, 'startsEmpty'), '');
  if (existsSync(paths.root)) await removeTree(repositoryPath(repositoryState(paths), 'caches'));
}

export function isAboveSuspicion(paths: WorkspacePaths): boolean {
  return unlessDamaged(() => readAlerts(paths).every(({ severity }) => severity !== 'serious')) ?? false;
}

function unlessDamaged<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** For the guest's program, which prints each part that did not fit. */
export function warmArguments(home: string, sources: string[], room = MOST_WARM_BYTES): string[] {
  return [SUBCOMMAND.warm, String(Math.floor(room)), home, ...sources, '--', ...warmParts()];
}

export function warmParts(isWanted: (path: string) => boolean = () => true): string[] {
  return Object.entries(WARM_PARTS).flatMap(([path, levels]) => (isWanted(path) ? `${levels}:${path}` : []));
}

/** `fill` gives what the guest's program printed. A failure costs only downloads, so it gives a note and no error. */
export async function warmWith(
  request: Pick<LaunchRequest, 'progress' | 'log'> & { signal?: AbortSignal },
  fill: () => Promise<string>,
): Promise<string[]> {
  const slow = setTimeout(() => request.progress("Copying the other worktrees' caches and tools"), QUIET_MS);
  try {
    const printed = (await fill()).split(/\s+/);
    const short = Object.keys(WARM_PARTS).filter((path) => printed.includes(path));
    if (short.length === 0) return [];
    return [`Not all of the other worktrees' ~/${short.join(', ~/')} fitted here, so the rest is downloaded again.`];
  } catch (error) {
    request.signal?.throwIfAborted();
    request.log(`The other worktrees' caches could not be copied: ${messageOf(error)}`);
    return ["The other worktrees' caches could not be copied, so packages are downloaded again."];
  } finally {
    clearTimeout(slow);
  }
}
