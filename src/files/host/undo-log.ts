import { versionOf, type Version } from '../version';

/** `kept` names the file in the entry's folder that has the content. */
export interface FileRecord {
  path: string;
  before?: Version & { kept?: string };
  after?: Version & { kept?: string };
  /** Another command may have made the change. */
  shared?: true;
  /** The content of `before` was dropped to save room. */
  dropped?: true;
  /** What later commands left, whose own records are dropped. An undo takes the file back from there too. */
  later?: { version?: Version };
}

/** Where a landing writes down each step, and keeps the content that it replaces. */
export interface UndoLog {
  readonly id: string;
  readonly folder: string;
  /** How many changes it has. */
  readonly size: number;
  /** A name that no file in its folder begins with. */
  newName(): string;
  file(path: string): FileRecord | undefined;
  record(record: FileRecord): void;
  save(): void;
}

export function keptAs(version: Version | undefined, kept: string | undefined): FileRecord['before'] {
  return version && { ...versionOf(version), kept: version.kind === 'file' ? kept : undefined };
}
