import { mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { errnoOf } from './errors';
import { statFields } from './programs';

const CLOCK_SLACK_MS = 2000;

/**
 * Takes a lock that a killed owner cannot keep, and returns its release. Undefined when a live process has it.
 *
 * Node has no `flock`, and lock files that go stale by age stall for seconds after a kill. Here the lock is a folder
 * with one entry that names its owner. A rename onto a folder succeeds only while that folder is empty, and clearing a
 * dead owner removes that owner's entry alone, so two takers cannot both win.
 */
export function tryLock(folder: string): (() => void) | undefined {
  for (const owner of entriesOf(folder)) {
    if (isLive(folder, owner)) return undefined;
    rmSync(join(folder, owner), { force: true });
  }
  const self = ownerName(process.pid) ?? String(process.pid);
  const claim = `${folder}.${process.pid}`;
  mkdirSync(claim, { recursive: true, mode: 0o700 });
  writeFileSync(join(claim, self), '');
  try {
    renameSync(claim, folder);
  } catch (error) {
    rmSync(claim, { recursive: true });
    if (errnoOf(error) === 'ENOTEMPTY' || errnoOf(error) === 'EEXIST') return undefined;
    throw error;
  }
  return () => {
    rmSync(join(folder, self), { force: true });
    try {
      rmdirSync(folder);
    } catch {
      // The next owner has it already.
    }
  };
}

/** The live process that has the lock. */
export function lockOwner(folder: string): number | undefined {
  try {
    const owner = readdirSync(folder).find((name) => isLive(folder, name));
    return owner === undefined ? undefined : Number.parseInt(owner, 10);
  } catch {
    return undefined;
  }
}

function entriesOf(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (errnoOf(error) === 'ENOENT') return [];
    throw error;
  }
}

function isLive(folder: string, owner: string): boolean {
  const pid = Number.parseInt(owner, 10);
  if (ownerName(pid) !== owner) return false;
  if (process.platform === 'linux') return true;
  // The name is a bare id, which a process that started after the lock was taken has only inherited.
  const takenAt = statSync(join(folder, owner), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
  const options = { encoding: 'utf8', env: { LC_ALL: 'C', TZ: 'UTC0' }, timeout: 5000 } as const;
  // Not imported, since each command loads this file.
  const { spawnSync } = process.getBuiltinModule('node:child_process');
  const { stdout } = spawnSync('/bin/ps', ['-o', 'lstart=', '-p', owner], options);
  return !(Date.parse(`${stdout} UTC`) > takenAt + CLOCK_SLACK_MS);
}

/** Undefined for a dead process. On Linux the name holds the start time, since process ids are used again. */
function ownerName(pid: number): string | undefined {
  if (process.platform === 'linux') {
    const fields = statFields(pid);
    return fields && fields[0] !== 'Z' ? `${pid}-${fields[19]}` : undefined;
  }
  try {
    return process.kill(pid, 0) && String(pid);
  } catch {
    return undefined;
  }
}
