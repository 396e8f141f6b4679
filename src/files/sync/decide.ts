import type { ChangeKind } from '../types';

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

/**
 * - `settle`: both sides agree, and that is the new base.
 * - `push`: the host's version goes in.
 * - `land`: the sandbox's version may come out.
 * - `conflict`: the host's version stays, and the sandbox's is held.
 */
export type Move = 'settle' | 'push' | 'land' | 'conflict';

export function same(a: Version | undefined, b: Version | undefined): boolean {
  return a && b ? a.kind === b.kind && a.mode === b.mode && a.id === b.id : a === b;
}

/** The rule behind every crossing, of a file as of a ref: a side is overwritten only while it still equals the base. */
export function threeWay<T>(base: T, host: T, guest: T, equal: (a: T, b: T) => boolean = Object.is): Move {
  if (equal(host, guest)) return 'settle';
  if (equal(guest, base)) return 'push';
  return equal(host, base) ? 'land' : 'conflict';
}

export function decide(base: Version | undefined, host: Version | undefined, guest: Version | undefined): Move {
  const move = threeWay(base, host, guest, same);
  // Two folders differ in their modes at most, which is nobody's work.
  return move === 'conflict' && host?.kind === 'folder' && guest?.kind === 'folder' ? 'push' : move;
}

/** Whether landing takes something away for good, which waits for the end of a command. */
export function removes(host: Version | undefined, guest: Version | undefined): boolean {
  return host !== undefined && (guest === undefined || (host.kind === 'folder') !== (guest.kind === 'folder'));
}

export const MASS_DELETION = 50;
export const SMALLEST_MASS_DELETION = 10;

export function isMassDeletion(deleted: number, projectFiles: number): boolean {
  return deleted >= MASS_DELETION || (deleted >= SMALLEST_MASS_DELETION && deleted * 2 >= projectFiles);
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
