// Linked worktrees share their refs, and each key must cross with exactly one of them. A worktree carries its HEAD, its
// index and the branch that it is on, so that a commit crosses whole and a held one stops no other worktree. The parent
// carries the rest.
import { decodeName } from '../../names';
import { isDeleted } from '../condition';
import { currentBranchKey } from '../crossing/switches';
import type { RepoRecord } from '../repo-record';
import { changesBetween, isOwnKey, type KeyChange, type Keys } from '../state';

/** The key that a commit in this worktree moves, inside. */
export function branchInside({ shadow }: RepoRecord): string {
  return currentBranchKey(new Map([['ref:HEAD', decodeName(shadow.read('HEAD') ?? Buffer.alloc(0)).trim()]]));
}

/** The branches that a repository leaves to its linked worktrees. */
export function branchesOfWorktrees(record: RepoRecord): string[] {
  const branches = [...record.others.values()]
    .filter((other) => other.parent === record && other.hasBase && !isDeleted(other))
    .map(branchInside);
  return branches.length === 0 ? [] : branches.filter((key) => key !== 'ref:HEAD' && key !== branchInside(record));
}

/** `side` is the state that is about to cross. */
export function carrierTest(record: RepoRecord, side: Keys): (key: string) => boolean {
  if (record.parent) {
    const branches = [branchInside(record), currentBranchKey(side)];
    return (key) => isOwnKey(key) || branches.includes(key);
  }
  // A submodule's git folder names its work tree, which each side's git sets for itself.
  const left = new Set([...branchesOfWorktrees(record), ...(record.site ? ['config:core.worktree'] : [])]);
  return (key) => !left.has(key);
}

/** What one side has changed since the base, as far as this repository carries it. */
export function changesToCarry(record: RepoRecord, side: Keys): KeyChange[] {
  const carries = carrierTest(record, side);
  return changesBetween(record.base, side).filter(({ key }) => carries(key));
}

/** Whether a change to this file of the git folder that it lies in can change what it carries. */
export function concerns(record: RepoRecord, stored: string): boolean {
  const name = record.shadow.nameOf(stored);
  if (name === undefined || !record.parent) return name !== undefined;
  return (
    name !== record.parent.shadow.nameOf(stored) || name === 'packed-refs' || `ref:${name}` === branchInside(record)
  );
}
