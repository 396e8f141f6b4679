import { rmSync } from 'node:fs';
import { shortHash } from '../../base/paths';
import { readFileIfPresent, workspaceFile, writeFileAtomic, type StateFile } from '../../base/state-file';
import { statePath } from '../../base/stored';
import type { Intent } from './claims';

export const MAX_FILES = 256;
const MAX_TOTAL_BYTES = 128 * 1024 * 1024;

export interface Claim extends Intent {
  /** The file's stamp when the hook ran, or empty. */
  before: string;
  /** The folders that the tool will have to make. */
  makes: string[];
}

export interface Entry {
  /** Below the temporary folder. */
  name: string;
  /** The version outside that a tool wrote, or that was brought out for one. */
  known?: { stamp: string; digest: string; size: number };
  /** A tool wrote it, so every sandbox gets it. */
  written?: boolean;
  /** What tools were about to do, and have not been seen to do. */
  claims: Claim[];
  /** A command has been told that it stays outside. */
  told?: boolean;
  /** Its mode in the last sandbox. */
  executable?: boolean;
  /** The last sandbox ended with its own version, which it had made from the one with this digest. */
  keptOver?: string;
}

interface Stored {
  /** The least recently used first. */
  files: Entry[];
  /** The folders that were made for such files, or that an agent calls its own. */
  folders: { name: string; identity: string }[];
}

/** Which files of the temporary folder belong to a workspace's agents. It outlasts sandboxes and supervisors. */
export class TemporaryRecord {
  private readonly file: StateFile<Stored>;
  private readonly stored: Stored;
  private saved: string;

  constructor(private readonly paths: { state: string }) {
    this.file = workspaceFile(paths, 'temporary');
    this.stored = this.file.read() ?? { files: [], folders: [] };
    this.saved = JSON.stringify(this.stored);
  }

  get entries(): readonly Entry[] {
    return this.stored.files;
  }

  /** Makes it the most recently used. */
  use(name: string): Entry {
    const entry = this.entries.find((each) => each.name === name) ?? { name, claims: [] };
    this.stored.files = [...this.entries.filter((each) => each !== entry), entry];
    return entry;
  }

  ownsFolder(name: string, identity: string | undefined): boolean {
    return this.stored.folders.some((each) => each.name === name && each.identity === identity);
  }

  addFolder(name: string, identity: string | undefined): void {
    if (identity === undefined) return;
    const others = this.stored.folders.filter((each) => each.name !== name);
    this.stored.folders = [...others, { name, identity }].slice(-MAX_FILES);
  }

  keep(entry: Entry, content: Buffer, over: string): void {
    writeFileAtomic(this.keptPath(entry), content);
    entry.keptOver = over;
  }

  kept(entry: Entry): Buffer | undefined {
    return entry.keptOver === undefined ? undefined : readFileIfPresent(this.keptPath(entry));
  }

  dropKept(entry: Entry): void {
    if (entry.keptOver !== undefined) rmSync(this.keptPath(entry), { force: true });
    entry.keptOver = undefined;
  }

  /** Past the bounds, the oldest files are forgotten. They stay where they are. */
  save(): void {
    const live = this.entries.filter(({ known, claims, keptOver }) => known ?? keptOver ?? claims.length > 0);
    let total = live.reduce((sum, { known }) => sum + (known?.size ?? 0), 0);
    while (live.length > MAX_FILES || total > MAX_TOTAL_BYTES) {
      const oldest = live.shift()!;
      total -= oldest.known?.size ?? 0;
      this.dropKept(oldest);
    }
    this.stored.files = live;
    const text = JSON.stringify(this.stored);
    if (text !== this.saved) this.file.write(this.stored);
    this.saved = text;
  }

  private keptPath({ name }: Entry): string {
    return statePath(this.paths, 'temporaryKept', shortHash(name));
  }
}
