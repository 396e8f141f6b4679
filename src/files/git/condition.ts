// What stops the sandbox's side of a repository from crossing.
import type { RepoRecord } from './repo-record';
import { linesOf } from './run';
import { REBASE_FOLDERS, REPO_MARKER } from './shadow';
import type { RepoState } from './state';
import { isConnected } from './worktrees/pointers';

export const DELETED = 'it was deleted or replaced in the sandbox';

export function isDeleted(record: RepoRecord): boolean {
  const { versions } = record.shadow;
  if (!versions.has('HEAD') || (record.site && !isConnected(record))) return true;
  // A linked worktree has no history of its own to lose, so one that was made again is the same one.
  return record.stage === 'seeded' && !record.parent && !versions.has(REPO_MARKER);
}

/** Whether the git folder that it lies in is deleted, or about to be copied in anew. That one speaks for both. */
export function isOrphaned({ site, others }: RepoRecord): boolean {
  const around = [site?.holder, site?.parent].flatMap((path) => (path === undefined ? [] : [others.get(path)]));
  return around.some((record) => !record || record.stage === 'wanted' || isDeleted(record));
}

export function lossOf(record: RepoRecord, { damaged }: RepoState): string | undefined {
  if (isDeleted(record)) return DELETED;
  const [{ versions }, { base }] = [record.shadow, record];
  const indexLost = !versions.has('index') && [...base.keys()].some((key) => key.startsWith('index:'));
  return damaged || indexLost ? `${damaged ?? 'its index is damaged'} in the sandbox` : undefined;
}

/** One that the host's git could not finish. */
export function operationUnderWay({ shadow }: RepoRecord): string | undefined {
  if (REBASE_FOLDERS.some((name) => shadow.versions.has(name))) return 'A rebase or `git am`';
  return linesOf(shadow.read('MERGE_HEAD')).length > 1 ? 'A merge of several branches' : undefined;
}
