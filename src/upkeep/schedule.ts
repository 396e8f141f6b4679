// When a vanished project's state goes. Supervisors and the editor load this, and leave the deleting to the CLI.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { distFile } from '../base/build';
import { orUndefined } from '../base/errors';
import type { Environment } from '../base/paths';
import { projectRecord, type ProjectRecord } from '../base/project-record';
import { workspaceFile, type StateFile } from '../base/state-file';
import { homePath } from '../base/stored';
import { namesIn } from '../files/host/tree';
import { RETENTION } from '../files/review/retention';
import { presenceOf, type Presence } from './presence';

export const KEPT_FOR = {
  /** The copy and the caches. A script that moves a project away and back loses nothing. */
  copyMs: 60_000,
  /** All else, for as long as undo is promised. */
  recordsMs: RETENTION.maxAgeMs,
  /** After a clean-up that failed or had to wait. */
  retryMs: 60 * 60_000,
};

export interface Vanished {
  /** When Bulkhead first missed the project, in milliseconds. */
  since: number;
  copyFreed?: true;
  triedAt?: number;
  /** Why the last try failed. */
  failure?: string;
}

/** A workspace's or a repository's folder in Bulkhead's home, and what became of its project. */
export interface Standing {
  id: string;
  state: string;
  /** Absent for state of 0.1.0, and where the record cannot be read. */
  record?: ProjectRecord;
  presence: Presence | 'unknown';
  /** Set while the project is gone or renamed. */
  vanished?: Vanished;
}

export type Shelf = 'workspaces' | 'repositories';

export function idsOn(home: string, shelf: Shelf): string[] {
  return (namesIn(homePath(home, shelf)) ?? []).filter((name) => /^[0-9a-f]{16}$/.test(name));
}

export function vanishedFile(state: string): StateFile<Vanished> {
  return workspaceFile({ state }, 'vanished');
}

export function recordOf(state: string): ProjectRecord | undefined {
  return orUndefined(() => projectRecord({ state }).read());
}

/** Looks for the project, and starts or ends the count of its absence. */
export async function standingOf(home: string, shelf: Shelf, id: string): Promise<Standing> {
  const state = homePath(home, shelf, id);
  const record = recordOf(state);
  if (!record) return { id, state, presence: 'unknown' };
  const presence = await presenceOf(record);
  const file = vanishedFile(state);
  if (presence === 'present' || presence === 'unreachable') {
    orUndefined(() => file.remove());
    return { id, state, record, presence };
  }
  const vanished = orUndefined(() => file.read()) ?? { since: Date.now() };
  // Another process may have deleted the whole folder meanwhile, and a write would make it again.
  if (!existsSync(file.path) && existsSync(state)) orUndefined(() => file.write(vanished));
  return { id, state, record, presence, vanished };
}

export interface Step {
  frees: 'copy' | 'all';
  at: number;
}

/** A renamed project may well get its name back, so it keeps its copy to the end. */
export function nextStep({ presence, vanished }: Standing, now = Date.now()): Step | undefined {
  if (!vanished) return undefined;
  const { since, copyFreed, triedAt = -Infinity } = vanished;
  const end = since + KEPT_FOR.recordsMs;
  const frees = presence === 'gone' && !copyFreed && now < end ? 'copy' : 'all';
  return { frees, at: Math.max(frees === 'copy' ? since + KEPT_FOR.copyMs : end, triedAt + KEPT_FOR.retryMs) };
}

export function isDue(standing: Standing): boolean {
  return (nextStep(standing)?.at ?? Infinity) <= Date.now();
}

/**
 * Has whatever is due deleted. That takes a process of its own, because it holds each workspace's lock, and
 * `bulkhead stop` kills a holder that does not answer.
 */
export async function sweepIfDue(home: string, env: Environment): Promise<void> {
  if (!(await isAnyDue(home))) return;
  await new Promise<void>((resolve, reject) => {
    const sweeper = spawn(process.execPath, [distFile('cli.js'), 'prune', '--due'], {
      cwd: '/',
      detached: true,
      env: { ...env, BULKHEAD_HOME: home, ELECTRON_RUN_AS_NODE: '1', ELECTRON_NO_ASAR: '1', NODE_OPTIONS: undefined },
      stdio: 'ignore',
    });
    sweeper.on('error', reject).on('exit', () => resolve());
    sweeper.unref();
  });
}

async function isAnyDue(home: string): Promise<boolean> {
  let due = false;
  // All are looked at, so that each one's count starts.
  for (const shelf of ['workspaces', 'repositories'] as const)
    for (const id of idsOn(home, shelf)) due = isDue(await standingOf(home, shelf, id)) || due;
  return due;
}
