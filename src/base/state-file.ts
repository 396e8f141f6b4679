import { closeSync, fsyncSync, mkdirSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { BulkheadError, errnoOf } from './errors';
import { misfit, type Shape } from './shape';
import { homePath, IN_HOME, IN_WORKSPACE, statePath, type Stored } from './stored';
import { printable } from './text';

const MOVE_AWAY = 'Move the file away, and Bulkhead starts a new one.';

/** Replaces a file in one step, so that a crash or a full disk leaves the old content whole. */
export function writeFileAtomic(path: string, content: string | Uint8Array, mode = 0o600): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const temporary = `${path}.${process.pid}.tmp`;
  try {
    writeFileSync(temporary, content, { mode, flush: true });
    renameSync(temporary, path);
  } catch (error) {
    rmSync(temporary, { force: true });
    throw error;
  }
}

/** A file's content, or the names in a folder. */
export function flushToDisk(path: string): void {
  const fd = openSync(path, 'r');
  try {
    fsyncSync(fd);
  } catch (error) {
    // Some shared folders cannot flush a folder.
    if (errnoOf(error) !== 'EINVAL') throw error;
  } finally {
    closeSync(fd);
  }
}

export function readFileIfPresent(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch (error) {
    if (errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** The names in a map of stored paths that have a format. */
type Versioned<Map> = { [Name in keyof Map]: Map[Name] extends { format: number } ? Name : never }[keyof Map];

export function homeFile<T extends object>(home: string, name: Versioned<typeof IN_HOME>, part?: string): StateFile<T> {
  return new StateFile(homePath(home, name, part), IN_HOME[name].format, (IN_HOME[name] as Stored).fields);
}

export function workspaceFile<T extends object>(
  paths: { state: string },
  name: Versioned<typeof IN_WORKSPACE>,
  part?: string,
): StateFile<T> {
  return new StateFile(statePath(paths, name, part), IN_WORKSPACE[name].format, (IN_WORKSPACE[name] as Stored).fields);
}

/** A JSON file in Bulkhead's home that carries its format's version. */
export class StateFile<T extends object> {
  constructor(
    readonly path: string,
    private readonly version: number,
    private readonly fields: Shape = {},
  ) {}

  read(): T | undefined {
    const bytes = readFileIfPresent(this.path);
    if (!bytes) return undefined;
    const { version, ...value } = this.parse(bytes);
    if (version !== this.version) {
      throw new BulkheadError(
        `${this.path} has format ${String(version)}, and this Bulkhead reads format ${this.version}.`,
        'Update Bulkhead. The file was left as it is.',
      );
    }
    const field = misfit(value, this.fields);
    if (field === undefined) return value as T;
    throw new BulkheadError(`${this.path} is damaged: \`${printable(field, 200)}\` is missing or wrong.`, MOVE_AWAY);
  }

  write(value: T): void {
    writeFileAtomic(this.path, `${JSON.stringify({ version: this.version, ...value })}\n`);
  }

  remove(): void {
    rmSync(this.path, { force: true });
  }

  private parse(bytes: Buffer): Record<string, unknown> {
    try {
      const content = JSON.parse(bytes.toString()) as Record<string, unknown>;
      if (typeof content.version === 'number') return content;
    } catch {
      // As for a file with no version.
    }
    throw new BulkheadError(`${this.path} is damaged.`, MOVE_AWAY);
  }
}
