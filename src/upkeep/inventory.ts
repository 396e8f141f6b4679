// Every sandbox of this user. Looking starts nothing, and keeps no idle sandbox alive.
import { statSync } from 'node:fs';
import { settlesWithin } from '../base/async';
import { bound } from '../base/patience';
import { folderId, pathsById, type Environment, type WorkspacePaths } from '../base/paths';
import { checkoutOf, repositoryOf } from '../base/repository';
import { workspaceFile } from '../base/state-file';
import type { Status } from '../control/api/core';
import { SupervisorClient } from '../control/client';
import type { TierName } from '../policy/types';
import type { Launches } from '../sandbox/records';
import { Claims } from '../tiers/kubernetes/claims';
import { presenceOf } from './presence';
import { nextStep, standingOf, type Standing, type Step } from './schedule';
import { wordWork, workIn, type Work } from './work';

/** One item of `bulkhead list --json`. Its text may come from a sandbox, so show it as text. */
export interface SandboxEntry extends Work {
  id: string;
  /** The project's folder, where that is known. */
  workspace?: string;
  presence: Standing['presence'];
  /** Equal for the worktrees of one repository. */
  repository?: string;
  branch?: string;
  /** The tier that runs, or ran last. */
  tier?: TierName;
  /** Each cluster that has a volume of it, as `context/namespace`. */
  clusters?: string[];
  state: Status['state'] | 'not answering';
  commands: string[];
  /** ISO 8601. */
  lastUsed?: string;
  /** Its folder in Bulkhead's home. */
  folder: string;
  /** What goes by itself next, and when. */
  next?: { frees: Step['frees']; at: string };
  failure?: string;
  /** These two are set by `measure`. The second says that a machine with part of it did not answer. */
  diskBytes?: number;
  diskUnreachable?: true;
}

export function pathsOf({ id, workspace }: Pick<SandboxEntry, 'id' | 'workspace'>, home: string): WorkspacePaths {
  return pathsById(id, workspace ?? '', home);
}

/** `guess` is a folder that the state may belong to, should it have no record. */
export async function inspect(home: string, id: string, env: Environment, guess?: string): Promise<SandboxEntry> {
  const standing = await standingOf(home, 'workspaces', id);
  const { record, vanished } = standing;
  const paths = pathsById(id, '', home);
  const status = await peek(paths, env);
  const live = typeof status === 'object' ? status : undefined;
  const workspace = record?.root ?? [live?.workspace, guess].find((root) => root && folderId(root) === id);
  const presence = record || !workspace ? standing.presence : await presenceOf({ root: workspace, folders: [] });
  const here = presence === 'present' ? workspace : undefined;
  const state = status === 'silent' ? 'not answering' : (live?.state ?? 'stopped');
  const work = workIn(paths, { running: state !== 'stopped' });
  const step = wordWork(work) ? undefined : nextStep(standing);
  return {
    id,
    workspace,
    presence,
    repository: here ? repositoryOf(here).id : record?.repository,
    branch: here ? checkoutOf(here).branch : record?.branch,
    tier: live?.sandbox?.tier ?? lastTier(paths),
    clusters: clustersOf(paths),
    state,
    commands: live?.commands.map(({ line }) => line) ?? [],
    ...work,
    lastUsed: statSync(paths.log, { throwIfNoEntry: false })?.mtime.toISOString(),
    folder: paths.state,
    next: step && { frees: step.frees, at: new Date(step.at).toISOString() },
    failure: vanished?.failure,
  };
}

/** A subscriber hears the status first. Unlike a request, it does not count as use. */
async function peek(paths: WorkspacePaths, env: Environment): Promise<Status | 'silent' | undefined> {
  let hear: (status: Status) => void = () => {};
  const heard = new Promise<Status>((resolve) => (hear = resolve));
  const client = new SupervisorClient(paths, () => ({ env }));
  const subscription = await client.subscribe((notice) => notice.type === 'status' && hear(notice.data));
  if (!subscription) return undefined;
  const answer = Promise.race([heard, subscription.ended.then(() => undefined)]);
  const status = (await settlesWithin(answer, bound('urgent', env))) ? await answer : 'silent';
  subscription.close();
  return status;
}

function clustersOf(paths: WorkspacePaths): string[] | undefined {
  try {
    const { all } = new Claims(paths);
    return all.length > 0 ? all.map(({ context, namespace }) => `${context}/${namespace}`) : undefined;
  } catch {
    return undefined;
  }
}

function lastTier(paths: WorkspacePaths): TierName | undefined {
  try {
    const launches = workspaceFile<Launches>(paths, 'launches').read();
    return launches?.last ?? launches?.elsewhere.findLast((site) => site !== 'kubernetes');
  } catch {
    return undefined;
  }
}
