import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { Recent } from '../../base/recent';
import type { Shape } from '../../base/shape';
import { removeFile } from '../host/staging';
import { entryAt, namesIn } from '../host/tree';
import type { FileRecord, UndoLog } from '../host/undo-log';
import { Ledger } from '../ledger';
import type { Author, ChangeKind } from '../types';
import { changeKind, same, VERSION_FIELDS } from '../version';

const LOG = 'changes.jsonl';
const HEADING = '';
const OPEN_ENTRIES = 64;
const MAX_SHARERS = 8;

/** Stands for all that ended commands left running. */
export const BACKGROUND_ID = 'background';

export interface Heading {
  command: string;
  commandId?: string;
  time: string;
  undone?: boolean;
  /** The entry that this one undid. */
  undoes?: string;
  /** As an `Author`'s. */
  group?: string;
  /** The commands that may have made the changes that are marked as shared. */
  sharedWith?: Author['others'];
}

/** One ref, index entry or setting of a repository. Only git reads the key and its values. */
export interface GitRecord {
  repo: string;
  key: string;
  from?: string;
  to?: string;
  shared?: true;
}

export interface Change {
  path: string;
  change: ChangeKind;
  /** Another command may have made it. */
  shared?: true;
}

/** What an entry tells its store. */
interface Keeper {
  kept(bytes: number): void;
  /** The entry is about to lose this record. */
  superseded(entry: UndoEntry, record: FileRecord): void;
}

function fieldsOf(key: string): Shape {
  if (key === HEADING) return { command: 'string', time: 'string' };
  return key.startsWith('file:')
    ? { path: 'string', 'before?': VERSION_FIELDS, 'after?': VERSION_FIELDS }
    : { repo: 'string', key: 'string' };
}

/** What one command did to the host, with all that it replaced. */
export class UndoEntry implements UndoLog {
  /** Whom the records that follow are shared with. */
  others: Author['others'];
  private readonly ledger: Ledger<Heading | FileRecord | GitRecord>;

  constructor(
    readonly id: string,
    readonly folder: string,
    private readonly keeper: Keeper,
  ) {
    this.ledger = new Ledger(
      `${folder}/${LOG}`,
      'move its folder away, which gives up the undo of that one command',
      fieldsOf,
    );
  }

  get heading(): Heading | undefined {
    return this.ledger.get(HEADING) as Heading | undefined;
  }

  get isEmpty(): boolean {
    return this.ledger.all.size <= 1;
  }

  get size(): number {
    return this.ledger.all.size - 1;
  }

  describe(heading: Partial<Heading>): void {
    this.ledger.set(HEADING, { ...this.heading!, ...heading });
  }

  file(path: string): FileRecord | undefined {
    return this.ledger.get(`file:${path}`) as FileRecord | undefined;
  }

  files(): FileRecord[] {
    return [...this.ledger.all.values()].filter((record) => 'path' in record);
  }

  git(): GitRecord[] {
    return [...this.ledger.all.values()].filter((record) => 'repo' in record);
  }

  /** Files first, and each repository as one change. Folders appear only where nothing else changed. */
  changes(): Change[] {
    const all = this.files();
    const files = all.filter(({ before, after }) => [before, after].some((side) => side && side.kind !== 'folder'));
    const repos = [...new Set(this.git().map(({ repo }) => repo))];
    const sharedRepos = new Set(this.git().flatMap(({ repo, shared }) => (shared ? [repo] : [])));
    return [
      ...(files.length > 0 ? files : all).map(({ path, before, after, shared }) => ({
        path,
        change: changeKind(before, after),
        ...(shared && { shared }),
      })),
      ...repos.map((path): Change => ({ path, change: 'modified', ...(sharedRepos.has(path) && { shared: true }) })),
    ];
  }

  newName(): string {
    return `${Date.now().toString(36)}-${randomBytes(4).toString('hex')}`;
  }

  /** A version that this same command landed a moment ago is not worth keeping. */
  record(record: FileRecord): void {
    const earlier = this.file(record.path);
    let { before } = record;
    let shared = this.share();
    if (earlier?.before?.kept && earlier.before.kept === before?.kept) return;
    if (earlier && same(earlier.after, before)) {
      for (const name of [before?.kept, earlier.after?.kept]) removeFile(name && `${this.folder}/${name}`);
      before = earlier.before;
      shared ??= earlier.shared;
    } else if (earlier?.before?.kept) {
      this.keeper.superseded(this, earlier);
    }
    this.keeper.kept(
      (before === record.before && before?.kept ? before.size : 0) + (record.after?.kept ? record.after.size : 0),
    );
    const undoneByItself = same(before, record.after);
    this.ledger.set(`file:${record.path}`, undoneByItself ? undefined : { ...record, before, shared });
  }

  /** Replaces a file's record as it is given. */
  amend(record: FileRecord): void {
    this.ledger.set(`file:${record.path}`, record);
  }

  recordGit(repo: string, changes: Omit<GitRecord, 'repo'>[]): void {
    for (const { key, from, to } of changes) {
      const name = `git:${repo}\0${key}`;
      const earlier = this.ledger.get(name) as GitRecord | undefined;
      const first = earlier && earlier.to === from ? earlier.from : from;
      const shared = this.share() ?? earlier?.shared;
      this.ledger.set(name, first === to ? undefined : { repo, key, from: first, to, shared });
    }
  }

  save(): void {
    this.ledger.save();
  }

  private share(): true | undefined {
    if (!this.others?.length) return undefined;
    const known = this.heading?.sharedWith ?? [];
    const added = this.others.filter(({ id }) => !known.some((other) => other.id === id));
    if (added.length > 0) this.describe({ sharedWith: [...known, ...added].slice(0, MAX_SHARERS) });
    return true;
  }
}

/** The undo store: a folder for each command that changed something. Ids sort by time. */
export class History {
  /** About how much content the store has taken in since it was opened. */
  bytesAdded = 0;
  private readonly open = new Recent<string, UndoEntry>(OPEN_ENTRIES);
  private lastId = 0;
  private readonly keeper: Keeper = {
    kept: (bytes) => (this.bytesAdded += bytes),
    superseded: (entry, record) => this.keepApart(entry, record),
  };

  constructor(readonly folder: string) {}

  /** The same entry for all that one command lands. */
  entryFor(author: Author): UndoEntry {
    const entry = this.openEntry(author) ?? this.begin(author);
    entry.others = author.others;
    return entry;
  }

  private begin(author: Author): UndoEntry {
    this.lastId = Math.max(Date.now(), this.lastId + 1);
    const entry = this.get(this.lastId.toString(36));
    mkdirSync(entry.folder, { recursive: true, mode: 0o700 });
    entry.describe({ command: author.line, commandId: author.id, group: author.group, time: new Date().toISOString() });
    entry.save();
    if (author.id !== undefined) this.open.set(author.id, entry);
    return entry;
  }

  /**
   * A command changes a file for the second time, and somebody else did in between. What it replaced the first time
   * must stay within reach, so that record becomes an entry of its own, just before the command's.
   */
  private keepApart(from: UndoEntry, record: FileRecord): void {
    if (!from.heading) return;
    let time = Number.parseInt(from.id, 36) - 1;
    while (existsSync(`${this.folder}/${time.toString(36)}`)) time--;
    const entry = this.get(time.toString(36));
    const { command, time: began, sharedWith } = from.heading;
    mkdirSync(entry.folder, { recursive: true, mode: 0o700 });
    const names = [record.before?.kept, record.after?.kept].filter((name) => name !== undefined);
    for (const name of names)
      if (existsSync(`${from.folder}/${name}`)) renameSync(`${from.folder}/${name}`, `${entry.folder}/${name}`);
    entry.describe({ command, time: began, sharedWith: record.shared && sharedWith });
    entry.amend(record);
    entry.save();
  }

  openEntry(author: Author): UndoEntry | undefined {
    return author.id === undefined ? undefined : this.open.get(author.id);
  }

  /** Later changes by this author begin a new entry. */
  close(author: Author): void {
    if (author.id !== undefined) this.open.delete(author.id);
  }

  get(id: string): UndoEntry {
    return (
      [...this.open.values()].find((entry) => entry.id === id) ?? new UndoEntry(id, `${this.folder}/${id}`, this.keeper)
    );
  }

  /** Newest first, and only those that changed something. */
  *entries(): Generator<UndoEntry> {
    for (const id of this.ids().reverse()) {
      const entry = this.get(id);
      if (entry.heading && !entry.isEmpty) yield entry;
    }
  }

  /** In milliseconds. */
  changedAt(id: string): number {
    return (entryAt(`${this.folder}/${id}/${LOG}`)?.mtime ?? Number.parseInt(id, 36) * 1000) / 1000;
  }

  remove(id: string): void {
    for (const [author, entry] of this.open) if (entry.id === id) this.open.delete(author);
    rmSync(`${this.folder}/${id}`, { recursive: true, force: true });
  }

  /** Oldest first. */
  ids(): string[] {
    return (namesIn(this.folder) ?? []).filter((name) => /^[0-9a-z]+$/.test(name)).sort();
  }
}
