import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { BulkheadError, errnoOf } from './errors';
import { homePath, IN_HOME, IN_WORKSPACE, statePath } from './stored';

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
  return new StateFile(homePath(home, name, part), IN_HOME[name].format);
}

export function workspaceFile<T extends object>(
  paths: { state: string },
  name: Versioned<typeof IN_WORKSPACE>,
  part?: string,
): StateFile<T> {
  return new StateFile(statePath(paths, name, part), IN_WORKSPACE[name].format);
}

/** A JSON file in Bulkhead's home that carries its format's version. */
export class StateFile<T extends object> {
  constructor(
    readonly path: string,
    private readonly version: number,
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
    return value as T;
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
    throw new BulkheadError(`${this.path} is damaged.`, 'Move the file away, and Bulkhead starts a new one.');
  }
}
