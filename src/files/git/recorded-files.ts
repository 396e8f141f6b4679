import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { shortHash } from '../../base/paths';
import { removeFile } from '../host/staging';
import { readRegular } from '../host/tree';
import { Ledger } from '../ledger';
import type { Version } from '../version';

const MAX_FILE_BYTES = 256 * 1024 ** 2;

/** The host's record of some of the sandbox's files. Their names are not used on disk, so git takes it for no repository. */
export class RecordedFiles {
  /** Grows with every change. */
  revision = 0;
  private readonly ledger: Ledger<Version>;

  constructor(private readonly folder: string) {
    this.ledger = new Ledger(`${folder}/files.jsonl`);
  }

  get versions(): ReadonlyMap<string, Version> {
    return this.ledger.all;
  }

  read(name: string): Buffer | undefined {
    return this.versions.has(name) ? readRegular(this.fileOf(name), MAX_FILE_BYTES) : undefined;
  }

  /** A file's content is a staged file, which is used up, or the bytes themselves. */
  put(name: string, version: Version | undefined, content?: string | Buffer): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    if (typeof content === 'string') renameSync(content, this.fileOf(name));
    else if (content) writeFileSync(this.fileOf(name), content, { mode: 0o600 });
    else removeFile(this.fileOf(name));
    this.ledger.set(name, version && { ...version });
    this.revision++;
  }

  /** Forgets all that is below a folder. */
  drop(folder: string): void {
    for (const name of [...this.versions.keys()]) if (name.startsWith(`${folder}/`)) this.put(name, undefined);
  }

  save(): void {
    this.ledger.save();
  }

  clear(): void {
    this.ledger.clear();
    rmSync(this.folder, { recursive: true, force: true });
    this.revision++;
  }

  fileOf(name: string): string {
    return `${this.folder}/${shortHash(JSON.stringify(name))}`;
  }
}
