import { statSync } from 'node:fs';
import { diskOf } from '../../base/disk-room';
import { removeTree } from '../../base/remove-tree';
import { overdue, pause } from '../../base/time-slices';
import { removeFile } from '../host/staging';
import { entryAt, namesIn } from '../host/tree';
import { roomTaken } from '../host/sparse';
import type { FileRecord } from '../host/undo-log';
import { bytesIn } from '../host/usage';
import { same, versionOf } from '../version';
import type { History, UndoEntry } from './history';

export const RETENTION = {
  maxAgeMs: 14 * 24 * 60 * 60 * 1000,
  /** Or a tenth of the disk, if that is less. */
  maxBytes: 2 * 1024 ** 3,
  /** For the middle versions of all the files that git ignores. */
  maxIgnoredBytes: 64 * 1024 ** 2,
};

export interface PruneOptions {
  ignored?(paths: string[]): Promise<Set<string>>;
  /** Runs what changes entries, while no landing or undo does. */
  exclusively?(task: () => Promise<void>): Promise<void>;
  now?: number;
  retention?: typeof RETENTION;
}

/** What one command left and the next replaced, where neither is the first or the last that the store has of the file. */
interface MiddleVersion {
  entry: UndoEntry;
  record: FileRecord;
  bytes: number;
  /** The file's unbroken run of changes, oldest first. `count` of them come before `entry`. */
  earlier: UndoEntry[];
  count: number;
}

/**
 * Brings the undo store within its bounds. Ignored files' middle versions go first, then other middle versions, then
 * whole entries, each from the oldest on. The newest entry stays, whatever its size.
 */
export async function prune(history: History, options: PruneOptions = {}): Promise<void> {
  const { now = Date.now(), retention = RETENTION, exclusively = (task) => task() } = options;
  const sizes = new Map<string, number>();
  for (const id of history.ids()) {
    if (now - history.changedAt(id) > retention.maxAgeMs) history.remove(id);
    else sizes.set(id, await bytesIn(`${history.folder}/${id}`));
  }
  if (sizes.size === 0) return;
  const maxBytes = Math.min(retention.maxBytes, diskOf(history.folder).total / 10);
  if (sum(sizes.values()) > Math.min(maxBytes, retention.maxIgnoredBytes))
    await exclusively(() => shrink(history, sizes, { ...retention, maxBytes }, options));
}

function sum(sizes: Iterable<number>): number {
  return [...sizes].reduce((total, bytes) => total + bytes, 0);
}

async function shrink(
  history: History,
  sizes: Map<string, number>,
  { maxBytes, maxIgnoredBytes }: typeof RETENTION,
  options: PruneOptions,
): Promise<void> {
  let total = sum(sizes.values());
  const entries = [...sizes.keys()].map((id) => history.get(id)).filter(isReadable);
  const middles = await middleVersions(entries);
  const ignored = (await options.ignored?.([...new Set(middles.map(({ record }) => record.path))])) ?? new Set();
  const output = middles.filter(({ record }) => ignored.has(record.path));
  let ignoredBytes = sum(output.map(({ bytes }) => bytes));
  const dropped: MiddleVersion[] = [];
  for (const middle of [...output, ...middles.filter(({ record }) => !ignored.has(record.path))]) {
    if (total <= maxBytes && ignoredBytes <= maxIgnoredBytes) break;
    forget(middle);
    dropped.push(middle);
    total -= middle.bytes;
    ignoredBytes -= middle.bytes;
    sizes.set(middle.entry.id, sizes.get(middle.entry.id)! - middle.bytes);
  }
  for (const entry of entries) entry.save();
  for (const { entry, record } of dropped) removeFile(`${entry.folder}/${record.before!.kept}`);

  const newest = entries.findLast((entry) => !entry.isEmpty)?.id ?? '';
  for (const [id, bytes] of sizes) {
    if (total <= maxBytes || id >= newest) break;
    history.remove(id);
    total -= bytes;
  }
}

/** For the copies that were set aside. */
export async function pruneByAge(folder: string, now = Date.now()): Promise<void> {
  for (const name of namesIn(folder) ?? [])
    if (now - statSync(`${folder}/${name}`).mtimeMs > RETENTION.maxAgeMs) await removeTree(`${folder}/${name}`);
}

/** One damaged entry must not leave the store without bounds. */
function isReadable(entry: UndoEntry): boolean {
  try {
    return entry.heading !== undefined;
  } catch {
    return false;
  }
}

async function middleVersions(entries: UndoEntry[]): Promise<MiddleVersion[]> {
  const runs = new Map<string, UndoEntry[]>();
  const found: MiddleVersion[] = [];
  const last = new Map<string, UndoEntry>();
  for (const entry of entries) {
    for (const record of entry.files()) {
      const { path, before } = record;
      const run = runs.get(path) ?? [];
      // An edit of the user's own between two commands begins a new run, so that version stays.
      const continues = before?.kind === 'file' && same(run.at(-1)?.file(path)?.after, before);
      const content = `${entry.folder}/${before?.kept}`;
      if (continues && before.kept && entryAt(content))
        found.push({ entry, record, bytes: roomTaken(content, before.size), earlier: run, count: run.length });
      if (continues) run.push(entry);
      else runs.set(path, [entry]);
      last.set(path, entry);
      if (overdue()) await pause();
    }
  }
  return found.filter(({ entry, record }) => last.get(record.path) !== entry);
}

/** The nearest earlier command that still has its version takes the file back from where this one left it. */
function forget({ entry, record, earlier, count }: MiddleVersion): void {
  const { path, before, after } = record;
  entry.amend({ ...entry.file(path)!, before: versionOf(before!), dropped: true });
  let at = count - 1;
  while (at > 0 && earlier[at]!.file(path)?.dropped) at--;
  const heir = earlier[at]!;
  heir.amend({ ...heir.file(path)!, later: { version: after && versionOf(after) } });
}
