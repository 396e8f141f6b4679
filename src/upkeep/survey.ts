import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { settlesWithin } from '../base/async';
import { bound } from '../base/patience';
import { folderId, realPath, userHome, type Environment } from '../base/paths';
import { recordProject } from '../base/project-record';
import { checkoutsOf, repositoryOf } from '../base/repository';
import { homePath, statePath } from '../base/stored';
import { bytesIn } from '../files/host/usage';
import { copiesElsewhere } from './elsewhere';
import { inspect, pathsOf, type SandboxEntry } from './inventory';
import { idsOn } from './schedule';

const MOST_FOLDERS_SEARCHED = 3000;

/** Every sandbox, with a repository's worktrees together. */
export async function survey(home: string, env: Environment): Promise<SandboxEntry[]> {
  const entries = await Promise.all(idsOn(home, 'workspaces').map((id) => inspect(home, id, env)));
  const named = entries.some(({ presence }) => presence === 'unknown') ? await nameOlder(entries, home, env) : entries;
  const isMain = ({ id, repository }: SandboxEntry): number => Number(id === repository);
  const known = named.filter(({ workspace }) => workspace);
  known.sort((a, b) => isMain(b) - isMain(a) || a.workspace!.localeCompare(b.workspace!));
  const repositories = new Set(known.map(({ id, repository = id }) => repository));
  return [
    ...[...repositories].flatMap((each) => known.filter(({ id, repository = id }) => repository === each)),
    ...named.filter(({ workspace }) => !workspace),
  ];
}

/** 0.1.0 kept only a hash of the project's path, so likely paths are tried against it. A match is recorded. */
async function nameOlder(entries: SandboxEntry[], home: string, env: Environment): Promise<SandboxEntry[]> {
  const unknown = entries.filter(({ presence }) => presence === 'unknown');
  const byId = new Map<string, string>();
  const consider = (root: string): void => {
    for (const each of [root, ...checkoutsOf(repositoryOf(root)).map((checkout) => checkout.root)])
      byId.set(folderId(each), each);
  };
  const present = entries.flatMap(({ presence, workspace }) => (presence === 'present' && workspace) || []);
  for (const root of [realPath('.') ?? '/', ...present, ...unknown.flatMap((entry) => mountPointOf(entry, env) ?? [])])
    consider(root);
  return Promise.all(
    entries.map(async (entry) => {
      if (!unknown.includes(entry) || !byId.has(entry.id)) return entry;
      const named = await inspect(home, entry.id, env, byId.get(entry.id));
      if (named.presence === 'present') recordProject(pathsOf(named, home));
      return named;
    }),
  );
}

/** A project in the user's home left an empty folder of the same path in the sandbox's. */
function mountPointOf({ id, folder }: SandboxEntry, env: Environment): string | undefined {
  const outside = realPath(userHome(env)) ?? userHome(env);
  const queue = [''];
  for (const path of queue) {
    if (folderId(join(outside, path)) === id) return join(outside, path);
    if (queue.length < MOST_FOLDERS_SEARCHED)
      queue.push(...foldersIn(statePath({ state: folder }, 'sandboxHome', path)).map((name) => join(path, name)));
  }
  return undefined;
}

function foldersIn(folder: string): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true });
    return entries.flatMap((entry) => (entry.isDirectory() ? entry.name : [])).slice(0, MOST_FOLDERS_SEARCHED);
  } catch {
    return [];
  }
}

/** Adds what it takes on this computer, in Docker's volumes and on microVM hosts. */
export async function measure(entry: SandboxEntry, home: string, env: Environment): Promise<SandboxEntry> {
  const local = await bytesIn(entry.folder);
  const far = (async () => {
    let bytes = 0;
    for (const { tier, context } of await copiesElsewhere(pathsOf(entry, home), env))
      bytes += (await tier.remoteUsage?.(context)) ?? 0;
    return bytes;
  })().catch(() => undefined);
  const remote = (await settlesWithin(far, bound('engine', env))) ? await far : undefined;
  return { ...entry, diskBytes: local + (remote ?? 0), ...(remote === undefined && { diskUnreachable: true }) };
}

/** What repositories keep for all their worktrees together. */
export function sharedBytes(home: string): Promise<number> {
  return bytesIn(homePath(home, 'repositories'));
}
