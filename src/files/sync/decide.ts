import { same, type Version } from '../version';

/**
 * - `settle`: both sides agree, and that is the new base.
 * - `push`: the host's version goes in.
 * - `land`: the sandbox's version may come out.
 * - `conflict`: the host's version stays, and the sandbox's is held.
 */
export type Move = 'settle' | 'push' | 'land' | 'conflict';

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
