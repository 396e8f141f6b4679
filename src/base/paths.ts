import { createHash } from 'node:crypto';
import { existsSync, lstatSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { sha256 } from '@noble/hashes/sha2';
import { BulkheadError } from './errors';
import { homePath, statePath } from './stored';

export type Environment = Readonly<Record<string, string | undefined>>;

export const PROJECT_POLICY = '.bulkhead/policy.jsonc';

/** On macOS all that can be written has a second name below this, which `realpath` keeps. */
const DATA_VOLUME = '/System/Volumes/Data';

/** `sun_path` holds 104 bytes on macOS and 108 on Linux. */
const MAX_SOCKET_PATH = 100;

export interface WorkspacePaths {
  /** The project's real, absolute path. */
  root: string;
  /** Sixteen hex digits that stand for `root`. */
  id: string;
  /** Bulkhead's home. */
  home: string;
  /** This workspace's folder in Bulkhead's home. No sandbox sees it. */
  state: string;
  socket: string;
  log: string;
}

export function userHome(env: Environment = process.env): string {
  return env.HOME || homedir();
}

export function bulkheadHome(env: Environment = process.env): string {
  if (env.BULKHEAD_HOME) return resolve(env.BULKHEAD_HOME);
  if (process.platform === 'darwin') return join(userHome(env), 'Library', 'Application Support', 'bulkhead');
  return join(env.XDG_STATE_HOME || join(userHome(env), '.local', 'state'), 'bulkhead');
}

export function shortHash(text: string | Uint8Array): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

/** The same digits as `shortHash`. Loading `node:crypto` for them would cost each command milliseconds. */
export function folderId(folder: string): string {
  return Buffer.from(sha256(Buffer.from(folder))).toString('hex', 0, 8);
}

export function workspacePaths(root: string, home: string = bulkheadHome()): WorkspacePaths {
  return pathsById(folderId(root), root, home);
}

/** For state that may not say which project it belongs to. `root` is then empty. */
export function pathsById(id: string, root: string, home: string): WorkspacePaths {
  const state = homePath(home, 'workspaces', id);
  const nearby = homePath(home, 'socket', id);
  const socket =
    Buffer.byteLength(nearby) <= MAX_SOCKET_PATH
      ? nearby
      : join('/tmp', `bulkhead-${process.getuid?.()}`, `${folderId(state)}.sock`);
  return { root, id, home, state, socket, log: statePath({ state }, 'log') };
}

/** Whether `path` is `folder` or lies below it. Both are absolute, and links are not followed. */
export function isWithin(folder: string, path: string): boolean {
  const [outer, inner] = [tidy(folder), tidy(path)];
  return outer === '/' || inner === outer || (inner.startsWith(outer) && inner[outer.length] === '/');
}

/** `resolve` is slow, and a start compares thousands of paths that need none. */
function tidy(path: string): string {
  return /^[^/]|\/\.{0,2}(\/|$)|^$/.test(path) ? resolve(path) : path;
}

/** Undefined for a path that leads nowhere. */
export function realPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** Where an absolute path leads, or will once its last steps are made. */
export function destinationOf(path: string): string {
  return realPath(path) ?? (path === '/' ? path : join(destinationOf(dirname(path)), basename(path)));
}

/** The same for every name of one file. Undefined where there is none. */
export function identityAt(path: string): string | undefined {
  try {
    const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
    return stats && `${stats.dev}:${stats.ino}`;
  } catch {
    return undefined;
  }
}

/** A path as it is spelt and as it resolves. A home folder is often behind a link, so a guard must compare both. */
export function namesOf(path: string): string[] {
  const real = destinationOf(path);
  return [...new Set([path, real, ...(isWithin(DATA_VOLUME, real) ? [real.slice(DATA_VOLUME.length) || '/'] : [])])];
}

export function realFolder(path: string): string {
  const real = realPath(path);
  if (!real || !statSync(real).isDirectory()) {
    throw new BulkheadError(`${path} is not a folder.`, 'Name a folder that exists.');
  }
  return real;
}

export function currentFolder(): string {
  try {
    return process.cwd();
  } catch {
    throw new BulkheadError(
      'The current folder no longer exists.',
      'Change to one that does. If it was deleted and made again, run `cd "$PWD"`.',
    );
  }
}

/** The enclosing folder with a policy or a git root, else `folder` itself. */
export function findWorkspace(folder: string, env?: Environment): string {
  const start = realFolder(folder);
  return enclosing(start, [PROJECT_POLICY, '.git'], env) ?? start;
}

/** The nearest folder, from `start` upward, that has one of these paths. */
export function enclosing(start: string, markers: string[], env?: Environment): string | undefined {
  for (let candidate = start; candidate !== dirname(candidate); candidate = dirname(candidate)) {
    if (!markers.some((marker) => existsSync(join(candidate, marker)))) continue;
    // A repository of dotfiles encloses every project.
    return namesOf(userHome(env)).some((home) => isWithin(candidate, home)) ? undefined : candidate;
  }
  return undefined;
}
