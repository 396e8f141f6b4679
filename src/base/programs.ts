import { accessSync, constants, existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { isWithin, type Environment } from './paths';

/** Where `PATH` finds a program. */
export function findProgram(name: string, env: Environment): string | undefined {
  return (env.PATH ?? '')
    .split(':')
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, name))
    .find(isProgram);
}

export function isProgram(path: string): boolean {
  try {
    // Most candidates are missing, and an exception costs far more than the call.
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** A `PATH` for Bulkhead's own calls on the host: no folder in it is one that a sandbox can write to. */
export function pathOutside(root: string, searchPath = ''): string {
  const inside = (folder: string): boolean => {
    try {
      return isWithin(root, folder) || (existsSync(folder) && isWithin(root, realpathSync.native(folder)));
    } catch {
      return false;
    }
  };
  return searchPath
    .split(':')
    .filter((folder) => isAbsolute(folder) && !inside(folder))
    .join(':');
}

/** The fields of Linux's `/proc/PID/stat` from the state on. Undefined for a process that is gone, and on macOS. */
export function statFields(pid: number | 'self'): string[] | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  } catch {
    return undefined;
  }
}

/** It can be read only by setting it. Node's own way sets it to 0, under which another thread might make a file. */
export function currentUmask(): number {
  const mask = process.umask(0o077);
  process.umask(mask);
  return mask;
}
