// What stops the sandbox's side of a repository from crossing.
import type { RepoRecord } from './repo-record';
import { linesOf } from './run';
import { REBASE_FOLDERS, REPO_MARKER } from './shadow';
import type { RepoState } from './state';

export const DELETED = 'it was deleted or replaced in the sandbox';

export function lossOf({ shadow: { versions }, stage, base }: RepoRecord, { damaged }: RepoState): string | undefined {
  if (!versions.has('HEAD') || (stage === 'seeded' && !versions.has(REPO_MARKER))) return DELETED;
  const indexLost = !versions.has('index') && [...base.keys()].some((key) => key.startsWith('index:'));
  return damaged || indexLost ? `${damaged ?? 'its index is damaged'} in the sandbox` : undefined;
}

/** One that the host's git could not finish. */
export function operationUnderWay({ shadow }: RepoRecord): string | undefined {
  if (REBASE_FOLDERS.some((name) => shadow.versions.has(name))) return 'A rebase or `git am`';
  return linesOf(shadow.read('MERGE_HEAD')).length > 1 ? 'A merge of several branches' : undefined;
}
