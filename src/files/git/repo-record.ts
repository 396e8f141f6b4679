import { rmSync } from 'node:fs';
import { Spare } from '../../base/memory/spare';
import { shortHash } from '../../base/paths';
import { removeFile } from '../host/staging';
import { Ledger } from '../ledger';
import { below, nameOf, parentOf } from '../names';
import type { CopyView } from '../sync/repositories';
import type { Reported } from '../sync/transport/sandbox-files';
import type { Version } from '../version';
import { RecordedFiles } from './recorded-files';
import { isShadowed, Shadow } from './shadow';
import { headOf, isOwnKey, nameIn, type KeyChange } from './state';

/** `seeded`: both sides have it. `made`: the sandbox made it, and it has no marker yet. `wanted`: it must be copied in. */
type Stage = 'wanted' | 'made' | 'seeded';

/** Where a git folder is inside, if its `.git` there is only a pointer. Paths are the workspace's. */
export interface Site {
  folder: string;
  /** The plain git folder that it lies in. */
  holder: string;
  /** For a linked worktree, the repository whose refs it shares. A submodule has none. */
  parent?: string;
}

/** The name of the `.git` file itself among a record's files. */
export const POINTER = '.git';
const NOTES = ['fresh', 'unsettled', 'host', 'marks', 'switched', 'deletions', 'site', 'created'];

/** What is stored about one repository of a copy. It is the only writer of that repository's base. */
export class RepoRecord {
  /** The sandbox's files at and below `path`. */
  readonly files: RecordedFiles;
  readonly quarantineFolder: string;
  readonly folder: string;
  private readonly keys: Ledger<string>;
  private revision = 0;
  private placed?: { note?: string; site?: Site; shadow: Shadow };
  private readonly joined = new Spare<{ revisions: string; base: Map<string, string> }>();

  constructor(
    readonly copy: CopyView,
    /** Its git folder inside, or the pointer to that, relative to the workspace. */
    readonly path: string,
    /** All of the copy's records, by their paths. */
    readonly others: ReadonlyMap<string, RepoRecord>,
  ) {
    this.folder = `${copy.folder}/git/${shortHash(path)}`;
    this.keys = new Ledger<string>(`${this.folder}/base.jsonl`).restsWhenIdle();
    this.files = new RecordedFiles(`${this.folder}/shadow`);
    this.quarantineFolder = `${this.folder}/quarantine`;
  }

  /** The last value that both sides had, for each key. What worktrees share has one base, which their parent keeps. */
  get base(): ReadonlyMap<string, string> {
    const { parent } = this;
    if (!parent) return this.keys.all;
    const revisions = `${this.revision} ${parent.revision}`;
    const joined = this.joined.get();
    if (joined?.revisions === revisions) return joined.base;
    const base = new Map(this.keys.all);
    for (const [key, value] of parent.base) if (!isOwnKey(key)) base.set(key, value);
    return this.joined.set({ revisions, base }).base;
  }

  /** Whether both sides have had it. */
  get hasBase(): boolean {
    return this.keys.all.has('ref:HEAD');
  }

  get site(): Site | undefined {
    return this.place.site;
  }

  set site(site: Site | undefined) {
    this.setNote('site', site && JSON.stringify(site));
    this.revision++;
  }

  get shadow(): Shadow {
    return this.place.shadow;
  }

  get parent(): RepoRecord | undefined {
    const path = this.site?.parent;
    return path === undefined ? undefined : this.others.get(path);
  }

  /** The folder that has its `HEAD` inside. */
  get gitFolder(): string {
    return this.site?.folder ?? this.path;
  }

  /** Where one of its files is inside. */
  inside(name: string): string {
    return `${this.site?.holder ?? this.path}/${this.shadow.placeOf(name)}`;
  }

  /** A linked worktree that the sandbox made outside the project. */
  get isOutside(): boolean {
    return this.path.startsWith('../');
  }

  /** Bulkhead has begun to make this linked worktree on the host. */
  get created(): boolean {
    return this.note('created') !== undefined;
  }

  set created(created: boolean) {
    this.setNote('created', created ? 'yes' : undefined);
  }

  /** Its work tree, relative to the workspace. */
  get prefix(): string | undefined {
    return nameOf(this.path) === '.git' ? parentOf(this.path) : undefined;
  }

  get stage(): Stage {
    return this.copy.notes.get(`repo:${this.path}`) as Stage;
  }

  set stage(stage: Stage | undefined) {
    this.copy.notes.set(`repo:${this.path}`, stage);
  }

  /** The sandbox made it, and the host has none of its history yet. */
  get isFresh(): boolean {
    return this.note('fresh') !== undefined && !headOf(this.base);
  }

  set isFresh(fresh: boolean) {
    this.setNote('fresh', fresh ? 'yes' : undefined);
  }

  /** The fingerprint of the host's files when they last went in whole. */
  get sentFingerprint(): string | undefined {
    return this.note('host');
  }

  set sentFingerprint(fingerprint: string | undefined) {
    this.setNote('host', fingerprint);
  }

  get guestDirty(): boolean {
    return this.note('unsettled') !== undefined;
  }

  set guestDirty(dirty: boolean) {
    if (dirty !== this.guestDirty) this.setNote('unsettled', dirty ? 'yes' : undefined);
  }

  /** The paths whose index entries were marked inside, since their files are kept out. */
  get marks(): string[] {
    return JSON.parse(this.note('marks') ?? '[]') as string[];
  }

  set marks(paths: string[]) {
    this.setList('marks', paths);
  }

  /** In words, a switch of branch on the host that the sandbox's unlanded commits may have been made across. */
  get switched(): string | undefined {
    return this.note('switched');
  }

  set switched(words: string | undefined) {
    if (words !== this.switched) this.setNote('switched', words);
  }

  /** The workspace paths whose deletion was held, and which the unlanded commits or index delete too. */
  get tiedDeletions(): string[] {
    return JSON.parse(this.note('deletions') ?? '[]') as string[];
  }

  set tiedDeletions(paths: string[]) {
    this.setList('deletions', paths);
  }

  /** The sandbox's commits, refs and index have landed, or were given up. */
  transactionEnded(): void {
    this.switched = undefined;
    this.tiedDeletions = [];
  }

  /** Takes the sandbox's report of one of its files. */
  take({ path, version, staged }: Reported): void {
    const name = this.nameOf(path);
    const kept = this.keeps(name, version);
    if (!kept) removeFile(staged);
    if (this.files.versions.has(name) || (kept && version))
      this.files.put(name, kept ? version : undefined, kept ? staged : undefined);
  }

  /** The name among `files` of a path that is at or below its own. */
  nameOf(path: string): string {
    return path === this.path ? POINTER : path.slice(this.path.length + 1);
  }

  keeps(name: string, version: Version | undefined): boolean {
    return this.site ? name === POINTER && version?.kind === 'file' : isShadowed(name, version);
  }

  /** A secret's name that the sandbox got into the index must not make the host's later secret count as tracked. */
  noteIntroduced(changes: KeyChange[]): void {
    for (const { key, from, to } of this.prefix === undefined ? [] : changes) {
      const path = below(this.prefix!, nameIn(key));
      if (!from && to && this.copy.scope.classifier.hidden(path)) this.copy.store.introduced.set(path, true);
    }
    this.copy.store.introduced.save();
  }

  /** Each key's `to` is its base from here on. */
  settled(changes: KeyChange[]): void {
    const { parent } = this;
    for (const { key, to } of changes) (parent && !isOwnKey(key) ? parent : this).keys.set(key, to);
    this.revision++;
    if (parent) parent.revision++;
  }

  saveBase(): void {
    this.parent?.saveBase();
    this.keys.save();
  }

  /** The repository is copied in anew. */
  renewed(site?: Site): void {
    this.files.clear();
    this.keys.clear();
    this.site = site;
    if (site) this.shadow.files.drop(site.folder.slice(site.holder.length + 1));
    this.created = false;
    this.marks = [];
    this.transactionEnded();
  }

  erase(): void {
    for (const name of NOTES) this.setNote(name, undefined);
    this.stage = undefined;
    this.files.clear();
    this.keys.clear();
    rmSync(this.folder, { recursive: true, force: true });
  }

  private get place(): NonNullable<typeof this.placed> {
    const note = this.note('site');
    if (this.placed && this.placed.note === note) return this.placed;
    const site = note === undefined ? undefined : (JSON.parse(note) as Site);
    const holder = site && this.others.get(site.holder);
    if (!site || !holder) return (this.placed = { note, site, shadow: new Shadow(this.files) });
    const own = site.folder.slice(site.holder.length + 1);
    const common = site.parent === undefined ? own : parentOf(parentOf(own));
    return (this.placed = { note, site, shadow: new Shadow(holder.files, common, own) });
  }

  private note(name: string): string | undefined {
    return this.copy.notes.get(`${name}:${this.path}`);
  }

  private setList(name: string, items: string[]): void {
    const value = items.length > 0 ? JSON.stringify(items) : undefined;
    if (value !== this.note(name)) this.setNote(name, value);
  }

  private setNote(name: string, value: string | undefined): void {
    this.copy.notes.set(`${name}:${this.path}`, value);
  }
}
