import type { GitRecord, UndoEntry } from '../review/history';
import type { Store } from '../review/store';
import type { RepoUndo } from '../review/undo';
import type { Comparison } from '../types';
import { changeHost } from './crossing/to-host';
import { HostRepo } from './host-repo';
import { findLayout } from './layout';
import { lines } from './run';
import { kindOf, type KeyChange } from './state';

export const gitUndo: RepoUndo = { revert, compare };

/** A repository goes back as a whole, and only if none of the refs that the command moved has moved since. */
async function revert(
  store: Store,
  repo: string,
  records: GitRecord[],
  own: UndoEntry,
): Promise<'restored' | 'kept' | 'nothing'> {
  const layout = findLayout(store.root, repo);
  if (!layout) return 'kept';
  const host = new HostRepo(store.root, layout, store.staging);
  const state = await host.state();
  const due = records.filter(({ key, from }) => state.keys.get(key) !== from);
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

function compare(records: GitRecord[]): Comparison {
  const side = (pick: 'from' | 'to'): string =>
    lines(
      records
        .filter((each) => each[pick] !== undefined)
        .map((each) => `${each.key} ${kindOf(each.key) === 'file' ? pick : each[pick]}`),
    );
  return { before: side('from'), after: side('to') };
}
