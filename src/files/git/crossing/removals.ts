// Why tracked files are gone from the sandbox. Paths are the workspace's.
import { HostTree } from '../../host/tree';
import { below } from '../../names';
import { blobId, deletedBetween, type TreeChange } from '../content';
import type { RepoRecord } from '../repo-record';
import { linesOf, type Git } from '../run';
import { headOf, nameIn, ofKind, type KeyChange, type RepoState } from '../state';

/** Gone only because HEAD moved within history that the host has. `git` sees the sandbox's objects. */
export async function removedByCheckout(
  { base, prefix }: RepoRecord,
  git: Git,
  guest: RepoState,
  committed: TreeChange[],
): Promise<string[]> {
  const [from, to] = [headOf(base), headOf(guest.keys)];
  if (!from || !to || from === to || prefix === undefined) return [];
  if ((await git(['rev-list', '--max-parents=0', to, '--not', '--all'])).length > 0) return [];
  const deliberate = new Set(committed.filter(({ mode }) => mode === 0).map(({ path }) => path));
  return (await deletedBetween(git, from, to))
    .filter(({ path }) => !deliberate.has(path))
    .map(({ path }) => below(prefix, path));
}

/** Gone from the new HEAD, whose history has exactly what the host's file has now. */
export async function removedByCommit(
  { base, prefix, copy }: RepoRecord,
  git: Git,
  guest: RepoState,
): Promise<string[]> {
  const [from, to] = [headOf(base), headOf(guest.keys)];
  if (!from || !to || from === to || prefix === undefined) return [];
  // After an amend or a rebase, the old HEAD is in that history no longer.
  const [shared] = linesOf(await git(['merge-base', from, to], { lenient: true }));
  const tree = new HostTree(copy.store.root);
  const removed: string[] = [];
  for (const { path: name, oldOid } of shared ? await deletedBetween(git, shared, to) : []) {
    const path = below(prefix, name);
    const present = tree.entry(path);
    if (present && (await blobId(present, tree.absolute(path), guest.hashName)) === oldOid) removed.push(path);
  }
  return removed;
}

/** What a transaction takes out of the index while the file's own deletion is held, or was refused. */
export function tiedDeletions(repo: RepoRecord, transaction: KeyChange[]): string[] {
  const { prefix, copy } = repo;
  const [earlier, tree] = [new Set(repo.tiedDeletions), new HostTree(copy.store.root)];
  return (prefix === undefined ? [] : ofKind(transaction, 'index'))
    .filter(({ to }) => to === undefined)
    .map(({ key }) => below(prefix!, nameIn(key)))
    .filter((path) => (earlier.has(path) || copy.holdAt(path)?.code === 'mass-deletion') && tree.entry(path));
}
