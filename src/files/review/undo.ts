import { BulkheadError } from '../../base/errors';
import { plural, printable } from '../../base/text';
import type { Step } from '../host/landing';
import { byOpenFiles } from '../host/open-check';
import { isDatabase, logsOf } from '../host/sqlite';
import { removeFile } from '../host/staging';
import { entryAt, hashFile, HostTree, isRead } from '../host/tree';
import type { FileRecord } from '../host/undo-log';
import { unitOf } from '../host/units';
import { objectionTo } from '../rules/objection';
import type { Comparison, Reporter, Undone } from '../types';
import { same } from '../version';
import { BACKGROUND_ID, type GitRecord, type UndoEntry } from './history';
import { compareSides } from './preview';
import { assertNoneShared } from './shared';
import type { Store } from './store';

/** What undo needs of git. It works on the host's repository alone, so it needs no copy. */
export interface RepoUndo {
  /** Takes back one repository's records, and writes what it did into `own`. */
  revert(store: Store, repo: string, records: GitRecord[], own: UndoEntry): Promise<'restored' | 'kept' | 'nothing'>;
  compare(records: GitRecord[]): Comparison;
}

export interface UndoOptions {
  /** What to do with changes that another command may have made. With no answer, an entry that has any is refused. */
  shared?: 'undo' | 'keep';
  /** The files that an earlier undo had to wait for. */
  only?: Set<string>;
}

/** How far back an undo looks for the changes that its command shares. */
const NEIGHBOURS = 50;

/** By its own id or its command's. With none: the newest that is neither undone nor an undo. */
export function findEntry(store: Store, id?: string): UndoEntry {
  for (const entry of store.history.entries()) {
    const { commandId, undone, undoes } = entry.heading!;
    if (id === undefined ? !undone && !undoes : entry.id === id || commandId === id) return entry;
  }
  const [sharing] = id === undefined ? [] : entriesSharedWith(store, id);
  if (sharing) return sharing;
  const cause =
    id === undefined ? 'There is nothing left to undo.' : `No command with the id ${printable(id, 80)} changed files.`;
  throw new BulkheadError(cause, 'Run `bulkhead history` to see what can be undone.', 'nothing-to-undo');
}

/** Other commands' entries, not yet undone, with changes that this command may have made. */
function entriesSharedWith(store: Store, commandId: string): UndoEntry[] {
  const found: UndoEntry[] = [];
  let left = NEIGHBOURS;
  for (const entry of store.history.entries()) {
    const { sharedWith, undone } = entry.heading!;
    if (!undone && sharedWith?.some(({ id }) => id === commandId)) found.push(entry);
    if (--left === 0) break;
  }
  return found;
}

/** Puts back what a command replaced, wherever the host still has what the command left. That is a new entry. */
export async function undo(
  store: Store,
  repos: RepoUndo,
  id: string | undefined,
  reporter: Reporter,
  { shared, only }: UndoOptions = {},
): Promise<Undone> {
  store.landing.recover();
  const entry = findEntry(store, id);
  const { command, commandId, undoes } = entry.heading!;
  if (!shared && !only) assertNoneShared([entry]);
  const left = new Set(entry.changes().flatMap((change) => (shared === 'keep' && change.shared ? [change.path] : [])));
  if (store.history.openEntry({ id: commandId, line: command }) === entry)
    store.history.close({ id: commandId, line: command });
  const tree = new HostTree(store.root);
  const [restored, kept] = [new Set<string>(), new Set<string>()];
  let steps: Step[] = [];
  for (const record of entry.files()) {
    if (record.dropped || only?.has(record.path) === false || (shared === 'keep' && record.shared)) continue;
    const step = await stepBack(store, entry, record, tree);
    if (step === 'edited') kept.add(record.path);
    else if (step) steps.push(step);
  }
  // Part of a database is of no use.
  const unit = (path: string): string => unitOf(path, (other) => !!(entry.file(other) ?? tree.entry(other)));
  const editedUnits = new Set([...kept, ...left].map(unit));
  for (const { path, staged } of steps.filter(({ path }) => editedUnits.has(unit(path)))) {
    kept.add(path);
    removeFile(staged);
  }
  steps = steps.filter(({ path }) => !kept.has(path));

  const [dropped, ...alsoDropped] = entry.files().filter((record) => record.dropped);
  if (dropped) {
    const others = alsoDropped.length > 0 ? ` and ${plural(alsoDropped.length, 'other file')}` : '';
    reporter.tell(
      `Not restored: ${printable(dropped.path, 200)}${others}. The version from before this command was dropped to ` +
        'save room. Undo earlier commands too, and an older one comes back.',
    );
  }

  const own = store.history.entryFor({ line: `undo: ${command}`, group: reporter.author.group });
  own.describe({ undoes: entry.id });
  const outcomes = await store.landing.land(steps, own);
  for (const { staged } of steps) removeFile(staged);
  const waiting = new Map<string, string[]>();
  for (const [path, outcome] of outcomes) {
    if (outcome.result === 'failed') {
      store.listener.entryChanged(own);
      throw new BulkheadError(
        `The undo is not complete. ${printable(path)} was not restored: ${objectionTo(outcome).reason}.`,
        `Put that right, and run \`bulkhead undo ${entry.id}\` for the rest.`,
      );
    }
    if (outcome.result === 'open') waiting.set(path, outcome.files);
    else (outcome.result === 'landed' ? restored : kept).add(path);
  }
  for (const [files, paths] of byOpenFiles(waiting)) {
    store.postponed.push({ files, paths, undoes: entry.id });
    reporter.tell(
      `${printable(files[0]!, 200)} is open for writing, so its undo waits. It happens by itself when the file closes, ` +
        `unless the file changes first. If Bulkhead has stopped by then, run \`bulkhead undo ${entry.id}\`.`,
    );
  }
  for (const repo of only ? [] : new Set(entry.git().map((record) => record.repo))) {
    if (left.has(repo)) continue;
    const undone = await repos.revert(
      store,
      repo,
      entry.git().filter((record) => record.repo === repo),
      own,
    );
    if (undone !== 'nothing') (undone === 'restored' ? restored : kept).add(repo);
  }

  for (const [other, undone] of [[entry, true], ...(undoes ? [[store.history.get(undoes), false]] : [])] as [
    UndoEntry,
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
    reason: `You undid ${plural(result.restored.length, 'change')} by: ${command}`,
  });
  for (const other of only || !commandId || commandId === BACKGROUND_ID
    ? []
    : entriesSharedWith(store, commandId).slice(0, 3))
    reporter.tell(
      `It may also have made changes that are listed under \`${printable(other.heading!.command, 100)}\`. ` +
        `Those stay: \`bulkhead undo ${other.id}\` shows them.`,
    );
  const removed = result.restored.filter((path) => entry.file(path) && !entry.file(path)?.before);
  const waits = waiting.size > 0 ? shown.filter((path) => waiting.has(path)) : undefined;
  const redo = own.isEmpty ? undefined : own.id;
  return {
    id: entry.id,
    command,
    ...result,
    removed,
    waiting: waits,
    shared: left.size > 0 ? [...left] : undefined,
    redo,
  };
}

async function stepBack(
  store: Store,
  entry: UndoEntry,
  { path, before, after, later }: FileRecord,
  tree: HostTree,
): Promise<Step | 'edited' | undefined> {
  const found = tree.entry(path);
  const present =
    found && [before, after, later?.version].some((side) => side?.size === found.size)
      ? await tree.read(path, found)
      : found;
  const content = before?.kept && `${entry.folder}/${before.kept}`;
  const stored = content ? entryAt(content) : undefined;
  if (before?.kind === 'file' && !stored) return 'edited';
  // With a new time, `make` sees that the file changed again.
  const wanted =
    before && stored
      ? { ...before, size: stored.size, mtime: Date.now() * 1000, id: (await hashFile(content!, stored.size)) ?? '' }
      : before;
  if (same(present, wanted)) return undefined;
  if (!same(present, after) && !(later && same(present, later.version))) return 'edited';
  // Later commits may be in a database's log alone.
  if (found && isDatabase(tree.absolute(path), found) && logsOf(tree.absolute(path)).length > 0)
    if (!entry.file(`${path}-wal`)?.after && !entry.file(`${path}-journal`)?.after) return 'edited';
  return { path, before: present, after: wanted, staged: content ? store.staging.copyOf(content) : undefined };
}

export async function compareInHistory(store: Store, repos: RepoUndo, id: string, path: string): Promise<Comparison> {
  const entry = findEntry(store, id);
  const record = entry.file(path);
  const git = entry.git().filter(({ repo }) => repo === path);
  if (!record && git.length === 0)
    throw new BulkheadError(`That command did not change ${printable(path)}.`, 'Run `bulkhead history`.');
  if (!record) return repos.compare(git);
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
