import { rmSync } from 'node:fs';
import { shortHash } from '../../base/paths';
import { removeFile } from '../host/staging';
import { Ledger } from '../ledger';
import { below, nameOf, parentOf } from '../names';
import type { CopyView } from '../sync/repositories';
import type { Reported } from '../sync/transport/sandbox-files';
import { isShadowed, Shadow } from './shadow';
import { headOf, nameIn, type KeyChange } from './state';

/** `seeded`: both sides have it. `made`: the sandbox made it, and it has no marker yet. `wanted`: it must be copied in. */
type Stage = 'wanted' | 'made' | 'seeded';

/** What is stored about one repository of a copy. It is the only writer of that repository's base. */
export class RepoRecord {
  readonly shadow: Shadow;
  readonly quarantineFolder: string;
  private readonly folder: string;
  private readonly keys: Ledger<string>;

  constructor(
    readonly copy: CopyView,
    /** Its git folder inside, relative to the workspace. */
    readonly path: string,
  ) {
    this.folder = `${copy.folder}/git/${shortHash(path)}`;
    this.keys = new Ledger(`${this.folder}/base.jsonl`);
    this.shadow = new Shadow(`${this.folder}/shadow`);
    this.quarantineFolder = `${this.folder}/quarantine`;
  }

  /** The last value that both sides had, for each key. */
  get base(): ReadonlyMap<string, string> {
    return this.keys.all;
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
    const name = path.slice(this.path.length + 1);
    const kept = isShadowed(name, version);
    if (!kept) removeFile(staged);
    if (this.shadow.versions.has(name) || (kept && version))
      this.shadow.put(name, kept ? version : undefined, kept ? staged : undefined);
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
    for (const { key, to } of changes) this.keys.set(key, to);
  }

  saveBase(): void {
    this.keys.save();
  }

  /** The repository is copied in anew. */
  renewed(): void {
    this.shadow.clear();
    this.keys.clear();
    this.marks = [];
    this.transactionEnded();
  }

  erase(): void {
    for (const name of ['fresh', 'unsettled', 'host', 'marks', 'switched', 'deletions']) this.setNote(name, undefined);
    this.stage = undefined;
    rmSync(this.folder, { recursive: true, force: true });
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
