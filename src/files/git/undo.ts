import { resolve } from 'node:path';
import { HostTree } from '../host/tree';
import { parentOf } from '../names';
import type { GitRecord, UndoEntry } from '../review/history';
import type { Store } from '../review/store';
import type { RepoUndo } from '../review/undo';
import type { Comparison } from '../types';
import { changeHost } from './crossing/to-host';
import { HostRepo } from './host-repo';
import { findLayout } from './layout';
import { lines } from './run';
import { headOf, kindOf, type KeyChange } from './state';
import {
  addWorktree,
  factsOf,
  removeIfEmpty,
  removeWorktree,
  WORKTREE_KEY,
  type WorktreeFacts,
} from './worktrees/on-host';

export const gitUndo: RepoUndo = { revert, compare };

/** A repository goes back as a whole, and only if none of the refs that the command moved has moved since. */
async function revert(
  store: Store,
  repo: string,
  records: GitRecord[],
  own: UndoEntry,
): Promise<'restored' | 'kept' | 'nothing'> {
  const coming = records.find(({ key }) => key === WORKTREE_KEY);
  if (coming && !(coming.from && coming.to)) return revertWorktree(store, repo, coming, own);
  const layout = findLayout(store.root, repo);
  if (!layout) return 'kept';
  const host = new HostRepo(store.root, layout, store.staging);
  const state = await host.state();
  const due = records.filter(({ key, from }) => key !== WORKTREE_KEY && state.keys.get(key) !== from);
  const moved = due.filter(({ key, to }) => state.keys.get(key) !== to);
  if (moved.some(({ key }) => key === 'ref:HEAD' || key.startsWith('ref:refs/heads/'))) return 'kept';
  const changes = due
    .filter(({ key, to }) => state.keys.get(key) === to)
    .map(({ key, from, to }): KeyChange => ({ key, from: to, to: from }));
  if (changes.length === 0) return moved.length > 0 ? 'kept' : 'nothing';
  own.recordGit(repo, changes);
  own.save();
  await changeHost(host, state, changes, 'bulkhead: undo');
  return 'restored';
}

/** Its files have gone, or come back, already. One that has new commits stays. */
async function revertWorktree(
  store: Store,
  repo: string,
  { from, to }: GitRecord,
  own: UndoEntry,
): Promise<'restored' | 'kept' | 'nothing'> {
  const facts = JSON.parse((from ?? to)!) as WorktreeFacts;
  const folder = resolve(store.root, parentOf(repo));
  const [present, parent] = [repo, facts.parent].map((path) => {
    const layout = findLayout(store.root, path);
    return layout && new HostRepo(store.root, layout, store.staging);
  });
  if (Boolean(present) === Boolean(from)) return 'nothing';
  if (present) {
    const state = await present.state();
    if ((headOf(state.keys) ?? facts.commit) !== facts.commit) return 'kept';
    const now = { ...(await factsOf(present, state, facts.parent)), commit: facts.commit };
    own.recordGit(repo, [{ key: WORKTREE_KEY, from: JSON.stringify(now) }]);
    own.save();
    removeWorktree(present);
    removeIfEmpty(folder);
  } else {
    if (!parent || !new HostTree(store.root).isFolder(parentOf(repo))) return 'kept';
    own.recordGit(repo, [{ key: WORKTREE_KEY, to: from }]);
    own.save();
    await addWorktree(parent, folder, facts);
  }
  return 'restored';
}

function compare(records: GitRecord[]): Comparison {
  const side = (pick: 'from' | 'to'): string =>
    lines(
      records
        .filter((each) => each[pick] !== undefined)
        .map((each) => `${each.key} ${kindOf(each.key) === 'file' ? pick : each[pick]}`),
    );
  return { before: side('from'), after: side('to') };
}
