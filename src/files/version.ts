import type { ChangeKind } from './types';

/** What a path is on one side. A path that does not exist has no version. */
export interface Version {
  kind: 'file' | 'folder' | 'link';
  /** Permission bits alone. */
  mode: number;
  size: number;
  /** Microseconds. It travels with a file, and is no part of its identity. */
  mtime: number;
  /** A file's SHA-256 or a link's target. A file that was never read has a token that only equals itself. */
  id: string;
}

export const VERSION_FIELDS = {
  kind: 'string',
  mode: 'number',
  size: 'number',
  mtime: 'number',
  id: 'string',
} as const;

export function same(a: Version | undefined, b: Version | undefined): boolean {
  return a && b ? a.kind === b.kind && a.mode === b.mode && a.id === b.id : a === b;
}

export function changeKind(before: unknown, after: unknown): ChangeKind {
  if (after === undefined) return 'deleted';
  return before === undefined ? 'added' : 'modified';
}

/** A folder's owner can always enter and change it, on both sides. */
export function folderVersion(mode: number): Version {
  return { kind: 'folder', mode: (mode & 0o777) | 0o700, size: 0, mtime: 0, id: '' };
}

export function linkVersion(target: string): Version {
  return { kind: 'link', mode: 0, size: 0, mtime: 0, id: target };
}

/** Drops whatever else an object carries. */
export function versionOf({ kind, mode, size, mtime, id }: Version): Version {
  return { kind, mode, size, mtime, id };
}

/** A listing has no content, so a file counts as unchanged while its size and time are. */
export function looksSame(listed: Version, known: Version | undefined): boolean {
  if (listed.kind !== known?.kind || listed.mode !== known.mode) return false;
  return listed.kind === 'file' ? listed.size === known.size && listed.mtime === known.mtime : listed.id === known.id;
}
