// A switch of branch on the host reaches the sandbox in two steps: the files, and then HEAD. A commit that is made
// between the two has the new branch's files and goes to the old branch.
import { nameIn, SYMBOLIC, type Keys } from '../state';

type AnyKeys = ReadonlyMap<string, string>;

export function isBranchKey(key: string): boolean {
  return key === 'ref:HEAD' || key.startsWith('ref:refs/heads/');
}

/** The key that a commit moves. */
export function currentBranchKey(keys: AnyKeys): string {
  const head = keys.get('ref:HEAD');
  return head?.startsWith(SYMBOLIC) ? `ref:${head.slice(SYMBOLIC.length)}` : 'ref:HEAD';
}

export function currentBranchName(keys: AnyKeys): string {
  const key = currentBranchKey(keys);
  return key === 'ref:HEAD' ? 'a detached HEAD' : nameIn(key).replace(/^refs\/heads\//, '');
}

/** In words, a switch on the host that the sandbox has not followed. */
export function unfollowedSwitch(base: AnyKeys, host: Keys, guest: Keys): string | undefined {
  const now = currentBranchKey(host);
  return base.has('ref:HEAD') && now !== currentBranchKey(base) && now !== currentBranchKey(guest)
    ? `from ${currentBranchName(base)} to ${currentBranchName(host)}`
    : undefined;
}

export function movedBranches(base: AnyKeys, guest: Keys, counts: (key: string) => boolean): boolean {
  for (const [key, value] of guest) if (isBranchKey(key) && counts(key) && base.get(key) !== value) return true;
  return false;
}
