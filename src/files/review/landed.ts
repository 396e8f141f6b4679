import { plural, printable } from '../../base/text';
import type { Author, Reporter } from '../types';
import { changeKind } from '../version';
import type { History } from './history';

/** For each command. The undo store lists them all. */
export const MAX_LANDED = 100;

const LANDED = { kind: 'file', verdict: 'allowed', code: 'file-landed' } as const;

/** Journals the files that reach the project: each once for a command, and past `MAX_LANDED` as a count at its end. */
export class LandedFiles {
  private readonly open = new Map<string | undefined, { paths: Set<string>; reporter: Reporter }>();

  constructor(private readonly history: History) {}

  record(paths: string[], reporter: Reporter): void {
    const { author } = reporter;
    const entry = this.history.openEntry(author);
    const seen = this.open.get(author.id)?.paths ?? new Set();
    this.open.set(author.id, { paths: seen, reporter });
    for (const path of paths) {
      const file = entry?.file(path);
      const isFolder = file && [file.before, file.after].every((side) => !side || side.kind === 'folder');
      if (isFolder || seen.has(path) || seen.add(path).size > MAX_LANDED) continue;
      const change = file ? changeKind(file.before, file.after) : 'changed';
      reporter.record({ ...LANDED, path, reason: `${printable(path, 500)} was ${change} in the project.` });
    }
    // What is found at a sandbox's start has no command whose end could close it.
    if (author.id === undefined) this.close(author);
  }

  close({ id }: Author): void {
    const open = this.open.get(id);
    this.open.delete(id);
    const count = (open?.paths.size ?? 0) - MAX_LANDED;
    if (count <= 0) return;
    const reason = `${plural(count, 'more file')} changed in the project.`;
    open?.reporter.record({ ...LANDED, reason, count: count > 1 ? count : undefined });
  }
}
