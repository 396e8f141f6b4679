// Deleting state. Only the CLI's own process may run this: see `sweepIfDue`.
import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BulkheadError, errnoOf, messageOf } from '../base/errors';
import { tryLock } from '../base/lock';
import { pathsById, type Environment, type WorkspacePaths } from '../base/paths';
import { projectRecord } from '../base/project-record';
import { removeTree } from '../base/remove-tree';
import { gatePath, homePath, IN_REPOSITORY, statePath } from '../base/stored';
import { SupervisorClient } from '../control/client';
import { supervisorProcess } from '../control/client/silence';
import { namesIn } from '../files/host/tree';
import { LaunchRecord } from '../sandbox/records';
import { eraseLocalFolders, gatedStates } from '../tiers/local/layout';
import { leaveCaches } from '../tiers/warm/local';
import { copiesElsewhere } from './elsewhere';
import { pathsOf, type SandboxEntry } from './inventory';
import { idsOn, isDue, nextStep, standingOf, vanishedFile, type Standing, type Step } from './schedule';
import { wordWork, workIn } from './work';

const LOCK_TRIES = 100;
const LOCK_POLL_MS = 50;

export interface Removal {
  env: Environment;
  /** Gives up work that never landed, and storage on a machine that does not answer. */
  force?: boolean;
  tell(text: string): void;
}

/** Ends a workspace's sandbox and its supervisor. False when there was none. */
export async function stopWorkspace(paths: WorkspacePaths, { env, tell }: Removal): Promise<boolean> {
  const client = new SupervisorClient(paths, () => ({ env }), { tell });
  if (!(await client.isRunning()) && !supervisorProcess(paths)) return false;
  await client.call('stop', { exit: true });
  return true;
}

/** A project that is still there keeps its approvals, the user's choices and its journal, which are small. */
export async function removeSandbox(entry: SandboxEntry, home: string, removal: Removal): Promise<void> {
  const paths = pathsOf(entry, home);
  await stopWorkspace(paths, removal);
  if (entry.presence !== 'present') return free(paths, 'all', removal);
  if (!removal.force) assertNoWork(paths);
  const launches = new LaunchRecord(paths, removal.tell);
  const env = launches.tiersElsewhere().reduce((all, tier) => launches.reaching(tier, all), removal.env);
  try {
    // Its supervisor first takes back a landing that was cut short, for which it needs the undo store.
    const client = new SupervisorClient(paths, () => ({ env }));
    await client.call('files.reset', { history: true, mayLose: removal.force ? undefined : { held: 0 } });
  } finally {
    await stopWorkspace(paths, removal);
    await removeTree(statePath(paths, 'reserve'));
  }
}

/** Frees what has been gone for long enough. A failure is noted beside the state, where `bulkhead list` finds it. */
export async function sweep(home: string, env: Environment): Promise<void> {
  for (const id of idsOn(home, 'workspaces')) {
    const standing = await standingOf(home, 'workspaces', id);
    if (!isDue(standing)) continue;
    const paths = pathsById(id, standing.record!.root, home);
    const { frees } = nextStep(standing)!;
    // Noted first, so that other sweeps pass it by, and so that one that dies is not repeated at once.
    note(standing, { triedAt: Date.now() });
    try {
      if (await new SupervisorClient(paths, () => ({ env })).isRunning())
        await stopWorkspace(paths, { env, tell() {} });
      await free(paths, frees, { env, tell() {} });
      note(standing, { copyFreed: true, triedAt: undefined, failure: undefined });
    } catch (error) {
      note(standing, { triedAt: Date.now(), failure: errnoOf(error) === 'would-lose' ? undefined : messageOf(error) });
    }
  }
  for (const id of idsOn(home, 'repositories')) {
    const standing = await standingOf(home, 'repositories', id);
    if (!isDue(standing)) continue;
    const { frees } = nextStep(standing)!;
    note(standing, { triedAt: Date.now() });
    if (await freeRepository(home, standing, frees)) note(standing, { copyFreed: true, triedAt: undefined });
  }
  await emptyTrash(home);
}

function note({ state, vanished }: Standing, more: Partial<Standing['vanished']>): void {
  const file = vanishedFile(state);
  // Otherwise the project is back, or its state has gone.
  if (existsSync(file.path)) file.write({ ...vanished!, ...more });
}

async function free(paths: WorkspacePaths, frees: Step['frees'], removal: Removal): Promise<void> {
  const release = await lock(paths);
  if (!release) return;
  try {
    if (paths.root && existsSync(paths.root))
      throw new BulkheadError(`${paths.root} is back, so nothing was deleted.`, 'Look at `bulkhead list` again.');
    if (!removal.force) assertNoWork(paths);
    await eraseCopies(paths, removal);
    if (frees === 'all') await discard(paths.home, paths.state);
  } finally {
    release();
  }
}

/** Undefined when another process has deleted the state meanwhile. */
async function lock(paths: WorkspacePaths): Promise<(() => void) | undefined> {
  for (let tries = 0; tries < LOCK_TRIES; tries++, await sleep(LOCK_POLL_MS)) {
    if (!existsSync(paths.state)) return undefined;
    const release = tryLock(statePath(paths, 'supervisorLock'));
    if (release) return release;
  }
  throw new BulkheadError('Another Bulkhead process is using it.', 'Try again in a moment.', 'busy');
}

function assertNoWork(paths: WorkspacePaths): void {
  const work = wordWork(workIn(paths));
  if (!work) return;
  throw new BulkheadError(
    `It has work that never reached the project: ${work}.`,
    `To give that up, run \`bulkhead prune --force ${paths.id}\`.`,
    'would-lose',
  );
}

/** The state alone says where the volumes and disks are, so it stays until they have gone. */
async function eraseCopies(paths: WorkspacePaths, { env, force, tell }: Removal): Promise<void> {
  const unlessForced = (error: unknown): undefined => {
    if (force)
      return void tell(`Part of it may be left on another machine, on a cluster or in Docker: ${messageOf(error)}`);
    throw new BulkheadError(
      messageOf(error),
      `Try again once that is mended. To leave behind what is there, run \`bulkhead prune --force ${paths.id}\`.`,
    );
  };
  await new LaunchRecord(paths, tell).reapOrphans().catch(unlessForced);
  // Without them, the next worktree only downloads again.
  await leaveCaches(paths).catch(() => {});
  await eraseLocalFolders(paths);
  for (const { tier, context } of (await copiesElsewhere(paths, env).catch(unlessForced)) ?? [])
    await tier.erase(context).catch(unlessForced);
  for (const state of [paths.state, ...gatedStates(paths)])
    await removeTree(gatePath(statePath({ state }, 'files'), 'copies'));
  await removeTree(statePath(paths, 'reserve'));
}

/** After the user has removed sandboxes: what their repositories shared goes too, unless those are still there. */
export async function freeGoneRepositories(home: string): Promise<void> {
  for (const id of idsOn(home, 'repositories')) {
    const standing = await standingOf(home, 'repositories', id);
    if (standing.vanished) await freeRepository(home, standing, 'all');
  }
  await emptyTrash(home);
}

/** False while a workspace of the repository may need it. */
async function freeRepository(home: string, { id, state }: Standing, frees: Step['frees']): Promise<boolean> {
  for (const workspace of idsOn(home, 'workspaces')) {
    if (workspace !== id && !belongsTo(id, homePath(home, 'workspaces', workspace))) continue;
    if (frees === 'all' || !(await standingOf(home, 'workspaces', workspace)).vanished?.copyFreed) return false;
  }
  await (frees === 'all' ? discard(home, state) : freeCaches(home, id));
  return true;
}

function belongsTo(repository: string, state: string): boolean {
  try {
    return projectRecord({ state }).read()?.repository === repository;
  } catch {
    // It cannot be ruled out.
    return true;
  }
}

/** What the user decided is in files, and what can be downloaded again is in folders. */
export async function freeCaches(home: string, repository: string): Promise<void> {
  const folder = homePath(home, 'repositories', repository);
  for (const entry of readdirSync(folder, { withFileTypes: true }))
    if (entry.isDirectory() && !entry.name.startsWith(IN_REPOSITORY.lock.path))
      await discard(home, join(folder, entry.name));
}

/** In one step, so that no half of a state folder is ever in use. */
async function discard(home: string, state: string): Promise<void> {
  const place = homePath(home, 'trash', randomUUID());
  mkdirSync(homePath(home, 'trash'), { recursive: true, mode: 0o700 });
  renameSync(state, place);
  await removeTree(place);
}

/** For a deletion that was cut short. */
async function emptyTrash(home: string): Promise<void> {
  for (const name of namesIn(homePath(home, 'trash')) ?? []) await removeTree(homePath(home, 'trash', name));
}
