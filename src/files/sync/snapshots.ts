import { chmodSync, statSync } from 'node:fs';
import { copyWhole, logsOf } from '../host/sqlite';
import { removeFile, type Staging } from '../host/staging';
import { hashFile, type HostEntry } from '../host/tree';

/** A SQLite database as one file. Its `stamp` covers its sidecars too. */
export interface Snapshot {
  entry: HostEntry;
  content?: string;
}

/** Whole copies of the host's SQLite databases, which last until `dispose`. */
export class Snapshots {
  private readonly files: string[] = [];

  constructor(private readonly staging: Staging) {}

  /** Copies nothing where the database is still `known`. Undefined where it cannot be copied now. */
  async of(absolute: string, found: HostEntry, known?: HostEntry): Promise<Snapshot | undefined> {
    const parts = [found, ...logsOf(absolute)];
    const stamp = parts.every((part) => part.stamp !== '') ? parts.map((part) => part.stamp).join('+') : '';
    const mtime = Math.max(...parts.map((part) => part.mtime));
    if (stamp !== '' && stamp === known?.stamp) return { entry: { ...found, stamp, mtime, size: known.size } };
    const content = this.staging.newName();
    this.files.push(content);
    // A command must be able to run although one database is unreadable, or has no room for its copy.
    if (!(await copyWhole(absolute, content).catch(() => false))) return undefined;
    const { size } = statSync(content);
    const id = await hashFile(content, size);
    chmodSync(content, found.mode | 0o400);
    return id === undefined ? undefined : { entry: { ...found, stamp, mtime, size, id }, content };
  }

  dispose(): void {
    for (const file of this.files.splice(0)) removeFile(file);
  }
}
