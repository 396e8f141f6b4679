// Git would take a tracked file that the sandbox does not get for a deleted one. So inside, and only there, its index
// entry is marked `skip-worktree`.
import { HostTree } from '../host/tree';
import { below } from '../names';
import type { CopyView } from '../sync/repositories';
import { entriesOf, SKIP_WORKTREE, STAGE, type Index } from './index-file';
import type { RepoState } from './state';

/** Whether the host has a file here that is hidden from the sandbox, or is in a private folder. */
export function isKeptOut({ base, scope }: CopyView, path: string, tree: HostTree): boolean {
  if (scope.isShared(path)) return false;
  if (base.get(path) || !(scope.classifier.hidden(path) || scope.placeOf(path) === 'apart')) return false;
  return tree.entry(path) !== undefined;
}

/** Whether the sandbox has the host's own version of a path, and not a masked one or none. */
export function isShared({ base }: CopyView, path: string): boolean {
  const known = base.get(path);
  return known !== undefined && known.masked === undefined;
}

/** The paths of an index that need the mark. It is never put on a conflict, nor beside one that the user set. */
export function pathsToMark(copy: CopyView, prefix: string | undefined, index: Index): Set<string> {
  const paths = new Set<string>();
  const tree = new HostTree(copy.store.root);
  for (const [path, { value }] of prefix === undefined ? [] : index) {
    if (!isKeptOut(copy, below(prefix!, path), tree)) continue;
    if (entriesOf(value).every(({ flags }) => !(flags & (STAGE | SKIP_WORKTREE)))) paths.add(path);
  }
  return paths;
}

export function withMarks(index: Index, paths: Iterable<string>, marked: boolean): Index {
  const result = new Map(index);
  for (const path of paths) {
    const entry = index.get(path);
    if (!entry) continue;
    const value = entriesOf(entry.value)
      .map(({ mode, oid, flags }) => `${mode} ${oid} ${marked ? flags | SKIP_WORKTREE : flags & ~SKIP_WORKTREE}`)
      .join();
    result.set(path, { ...entry, value });
  }
  return result;
}

/** The sandbox's side of a repository, as it would be without the marks. */
export interface GuestState extends RepoState {
  /** The paths that do have the mark. Git drops it whenever it makes an entry anew. */
  marked: ReadonlySet<string>;
}

/** `given` has the paths that the host has marked. Any other mark is the sandbox's own change. */
export function withoutMarks(state: RepoState, given: string[]): GuestState {
  const marked = new Set(
    given.filter((path) => entriesOf(state.index.get(path)?.value).some(({ flags }) => flags & SKIP_WORKTREE)),
  );
  if (marked.size === 0) return { ...state, marked };
  const [index, keys] = [withMarks(state.index, marked, false), new Map(state.keys)];
  for (const path of marked) keys.set(`index:${path}`, index.get(path)!.value);
  return { ...state, index, keys, marked };
}
