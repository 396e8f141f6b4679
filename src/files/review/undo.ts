import { BulkheadError } from '../../base/errors';
import { plural, printable } from '../../base/text';
import { same } from '../sync/decide';
import { HostRepo } from '../git/host-repo';
import { findLayout } from '../git/layout';
import { lines } from '../git/run';
import { kindOf, type KeyChange } from '../git/state';
import { changeHost } from '../git/to-host';
import type { Entry, FileRecord, GitRecord } from './history';
import { entryAt, hashFile, HostTree, isRead } from '../host/tree';
import type { Step } from '../host/landing';
import { objectionTo } from '../sync/outward';
import { compareSides } from './preview';
import { removeFile } from '../host/staging';
import type { Store } from '../store';
import type { Comparison, Reporter, Undone } from '../types';

/** By its own id or its command's. With none: the newest that is neither undone nor an undo. */
export function findEntry(store: Store, id?: string): Entry {
  for (const entry of store.history.entries()) {
    const { commandId, undone, undoes } = entry.heading!;
    if (id === undefined ? !undone && !undoes : entry.id === id || commandId === id) return entry;
  }
  const cause =
    id === undefined ? 'There is nothing left to undo.' : `No command with the id ${printable(id, 80)} changed files.`;
  throw new BulkheadError(cause, 'Run `bulkhead history` to see what can be undone.', 'nothing-to-undo');
}

/** Puts back what a command replaced, wherever the host still has what the command left. That is a new entry. */
export async function undo(store: Store, id: string | undefined, reporter: Reporter): Promise<Undone> {
  store.landing.recover();
  const entry = findEntry(store, id);
  const { command, commandId, undoes } = entry.heading!;
  store.history.close({ id: commandId, line: command });
  const tree = new HostTree(store.root);
  const [restored, kept] = [new Set<string>(), new Set<string>()];
  const steps: Step[] = [];
  for (const record of entry.files()) {
    const step = await stepBack(store, entry, record, tree);
    if (step === 'edited') kept.add(record.path);
    else if (step) steps.push(step);
  }

  const own = store.history.entryFor({ line: `undo: ${command}` });
  own.describe({ undoes: entry.id });
  const outcomes = await store.landing.land(steps, own);
  for (const { staged } of steps) removeFile(staged);
  for (const [path, outcome] of outcomes) {
    if (outcome.result === 'failed') {
      store.listener.entryChanged(own);
      throw new BulkheadError(
        `The undo is not complete. ${printable(path)} was not restored: ${objectionTo(outcome).reason}.`,
        `Put that right, and run \`bulkhead undo ${entry.id}\` for the rest.`,
      );
    }
    (outcome.result === 'landed' ? restored : kept).add(path);
  }
  for (const repo of new Set(entry.git().map((record) => record.repo))) {
    const undone = await undoGit(
      store,
      repo,
      entry.git().filter((record) => record.repo === repo),
      own,
    );
    if (undone !== 'nothing') (undone === 'restored' ? restored : kept).add(repo);
  }

  for (const [other, undone] of [[entry, true], ...(undoes ? [[store.history.get(undoes), false]] : [])] as [
    Entry,
    boolean,
  ][]) {
    if (!other.heading) continue;
    other.describe({ undone });
    other.save();
    store.listener.entryChanged(other);
  }
  store.listener.entryChanged(own);
  const shown = entry.changes().map(({ path }) => path);
  const result = { restored: shown.filter((path) => restored.has(path)), kept: shown.filter((path) => kept.has(path)) };
  reporter.record({
    kind: 'file',
    verdict: 'allowed',
    code: 'files-undone',
    reason: `The user undid ${plural(result.restored.length, 'change')} by: ${command}`,
  });
  const removed = result.restored.filter((path) => entry.file(path) && !entry.file(path)?.before);
  return { id: entry.id, command, ...result, removed, redo: own.isEmpty ? undefined : own.id };
}

async function stepBack(
  store: Store,
  entry: Entry,
  { path, before, after }: FileRecord,
  tree: HostTree,
): Promise<Step | 'edited' | undefined> {
  const found = tree.entry(path);
  const present =
    found && [before, after].some((side) => side?.size === found.size) ? await tree.read(path, found) : found;
  const content = before?.kept && `${entry.folder}/${before.kept}`;
  const stored = content ? entryAt(content) : undefined;
  if (before?.kind === 'file' && !stored) return 'edited';
  // With a new time, `make` sees that the file changed again.
  const wanted =
    before && stored
      ? { ...before, size: stored.size, mtime: Date.now() * 1000, id: (await hashFile(content!, stored.size)) ?? '' }
      : before;
  if (same(present, wanted)) return undefined;
  if (!same(present, after)) return 'edited';
  return { path, before: present, after: wanted, staged: content ? store.staging.copyOf(content) : undefined };
}

/** A repository goes back as a whole, and only if none of the refs that the command moved has moved since. */
async function undoGit(
  store: Store,
  repo: string,
  records: GitRecord[],
  own: Entry,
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

export async function compareInHistory(store: Store, id: string, path: string): Promise<Comparison> {
  const entry = findEntry(store, id);
  const record = entry.file(path);
  const git = entry.git().filter(({ repo }) => repo === path);
  if (!record && git.length === 0)
    throw new BulkheadError(`That command did not change ${printable(path)}.`, 'Run `bulkhead history`.');
  if (!record) {
    const side = (pick: 'from' | 'to'): string =>
      lines(
        git
          .filter((each) => each[pick] !== undefined)
          .map((each) => `${each.key} ${kindOf(each.key) === 'file' ? pick : each[pick]}`),
      );
    return { before: side('from'), after: side('to') };
  }
  const { before, after } = record;
  const tree = new HostTree(store.root);
  const present = after && !after.kept && isRead(after) ? tree.entry(path) : undefined;
  const stillThere = present?.size === after?.size && present && same(await tree.read(path, present), after);
  return compareSides(
    before && { version: before, content: before.kept && `${entry.folder}/${before.kept}` },
    after && {
      version: after,
      content: stillThere ? tree.absolute(path) : after.kept && `${entry.folder}/${after.kept}`,
    },
  );
}
