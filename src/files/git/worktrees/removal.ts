// `git worktree remove`, and the first half of `git worktree move`, inside.
import { shortHash } from '../../../base/paths';
import { plural } from '../../../base/text';
import { HostTree, lookAt, namesIn, type HostEntry } from '../../host/tree';
import { below, isAtOrBelow } from '../../names';
import { createClassifier } from '../../rules/patterns';
import { MASS_DELETION } from '../../sync/deletions';
import type { CopyView } from '../../sync/repositories';
import { blobId } from '../content';
import type { GitHold } from '../crossing/git-holds';
import type { HostRepo } from '../host-repo';
import { entriesOf } from '../index-file';
import { isShared } from '../kept-out';
import type { RepoRecord } from '../repo-record';
import { REBASE_FOLDERS } from '../shadow';
import { changesBetween, isOid, isOwnKey, type RepoState } from '../state';

export interface Removal {
  /** Why it must wait for review. */
  reason?: string;
  /** The files that git has as they are, whose deletion loses nothing. */
  unchanged: string[];
}

/** Looks at the host's worktree before its files go. */
export async function inspectRemoval(
  record: RepoRecord,
  host: HostRepo,
  ignored: (paths: string[]) => Promise<Set<string>>,
): Promise<Removal> {
  const { copy, prefix = '' } = record;
  const state = await host.state();
  const reason = await whatGitWouldLose(record, host, state);
  if (reason) return { reason, unchanged: [] };
  const tree = new HostTree(copy.store.root);
  const [unchanged, others]: [string[], string[]] = [[], []];
  for (const [path, entry] of filesIn(copy, tree, prefix)) {
    if (path === record.path) continue;
    if (!isShared(copy, path))
      return { reason: `your ${path} is there, which the sandbox has not seen`, unchanged: [] };
    const [tracked] = entriesOf(state.index.get(path.slice(prefix.length + 1))?.value);
    const same = tracked && tracked.oid === (await blobId(entry, tree.absolute(path), state.hashName));
    (same ? unchanged : others).push(path);
  }
  const uncommitted = others.length - (others.length < MASS_DELETION ? 0 : (await ignored(others)).size);
  return uncommitted < MASS_DELETION
    ? { unchanged }
    : { reason: `it has ${plural(uncommitted, 'file')} that git does not have`, unchanged: [] };
}

async function whatGitWouldLose(record: RepoRecord, host: HostRepo, state: RepoState): Promise<string | undefined> {
  const has = (name: string): boolean => lookAt(`${host.layout.gitDir}/${name}`) !== undefined;
  if (has('locked')) return 'it is locked on your computer';
  if (has('modules')) return "it has submodules' repositories";
  if (REBASE_FOLDERS.some(has) || changesBetween(record.base, state.keys).some(({ key }) => isOwnKey(key)))
    return 'git was used in it on your computer meanwhile';
  const head = state.keys.get('ref:HEAD');
  if (!isOid(head)) return undefined;
  const alone = await host.git(['rev-list', '--max-count=1', head, '--not', '--branches', '--tags', '--remotes']);
  return alone.length > 0 ? `no branch has its commit ${head.slice(0, 8)}` : undefined;
}

/** The host's files and links below a folder, but for private folders. A `.git` counts as one file. */
export function* filesIn(copy: CopyView, tree: HostTree, folder: string): Generator<[string, HostEntry]> {
  for (const name of tree.isFolder(folder) ? (namesIn(tree.absolute(folder)) ?? []) : []) {
    const path = below(folder, name);
    const entry = copy.scope.placeOf(path) === 'synced' ? tree.entry(path) : undefined;
    if (entry?.kind === 'folder' && name !== '.git') yield* filesIn(copy, tree, path);
    else if (entry) yield [path, entry];
  }
}

/** After files have landed: why the worktree must stay for now. */
export function whatRemains({ copy, path, prefix = '' }: RepoRecord): string | undefined {
  for (const [other] of filesIn(copy, new HostTree(copy.store.root), prefix))
    if (other !== path) return `your ${other} is still there`;
  return copy.holds().some((hold) => !hold.git && isAtOrBelow(prefix, hold.path))
    ? 'changes to its files are held'
    : undefined;
}

/** A file that the policy hides only while its folder is a worktree. No answer may let that into the sandbox. */
export function whatWouldShow({ copy, prefix = '' }: RepoRecord): string | undefined {
  const { classifier, rules } = copy.scope;
  const afterwards = createClassifier(rules);
  for (const [path] of rules.hide.length > 0 ? filesIn(copy, new HostTree(copy.store.root), prefix) : [])
    if (classifier.hidden(path) && !afterwards.hidden(path))
      return `your ${path} would then be hidden no longer. Move or delete that first`;
  return undefined;
}

export function removalHold(path: string, why: string): GitHold {
  const reason = `it removes a worktree, and ${why}`;
  const git = { repo: path, digest: shortHash(`remove ${path}`), before: 'a linked worktree\n', after: `${reason}\n` };
  return { path, change: 'deleted', code: 'held-git', reason, git };
}
