import { rmSync } from 'node:fs';
import { collectAfter } from '../../../base/memory/collect';
import { below } from '../../names';
import { threeWay } from '../../sync/decide';
import { CHANGED_INSIDE, UNREADABLE_OUTSIDE, type Edit, type Writer } from '../../sync/transport/sandbox-files';
import type { HostRepo } from '../host-repo';
import { isOwnToWorktree } from '../layout';
import { pathsToMark, withMarks, type GuestState } from '../kept-out';
import { allObjects, excluding, newObjects, objectsNamed } from '../objects';
import { POINTER, type RepoRecord } from '../repo-record';
import { GitError } from '../run';
import { headOf, kindOf, nameIn, ofKind, type KeyChange, type Keys, type RepoState } from '../state';
import { linkEdits } from '../worktrees/pointers';
import { carrierTest, changesToCarry } from '../worktrees/sharing';
import { largeFilesFor } from './lfs';
import { currentBranchKey, movedBranches, unfollowedSwitch } from './switches';
import { editsFor, indexAfter, indexEdit, markerEdit, skeleton } from './to-sandbox';

/** `raced` is worth another try at once. `blocked` waits for the sandbox's own changes to be dealt with. */
export type InboundResult = 'done' | 'raced' | 'blocked';

/**
 * Gives the sandbox what the host did to a repository since the base: objects first, then the rest in one step. Nothing
 * goes in ahead of a file that `lags`, or a commit inside would take the host's change to that file back.
 */
export async function bringIn(
  repo: RepoRecord,
  host: HostRepo,
  state: RepoState,
  guest: GuestState,
  write: Writer,
  lags?: (path: string) => boolean,
): Promise<InboundResult> {
  const { base, shadow, stage, path, parent } = repo;
  const seeding = stage === 'wanted';
  const moved = movedBranches(base, guest.keys, carrierTest(repo, guest.keys));
  // Commits that a barrier has already judged were made before the switch.
  if (repo.guestDirty || !moved) repo.switched ??= unfollowedSwitch(base, state.keys, guest.keys);
  const changes: KeyChange[] = [];
  const agreed: KeyChange[] = [];
  for (const change of changesToCarry(repo, state.keys)) {
    const move = threeWay(change.from, change.to, guest.keys.get(change.key));
    // Half of a commit must not go in. The closing barrier resolves the conflict first.
    if (move === 'conflict' && ['ref', 'index'].includes(kindOf(change.key))) return 'blocked';
    if (move !== 'conflict') (move === 'push' ? changes : agreed).push(change);
  }

  const entries = ofKind(changes, 'index');
  if (lags && entries.some(({ key }) => lags(below(repo.prefix ?? path, nameIn(key))))) return 'raced';

  // Writing the old branch as it is fails if there is a commit on it that has not been reported yet.
  const current = currentBranchKey(guest.keys);
  const probe = repo.switched && !changes.some(({ key }) => key === current);
  const written = probe ? [...changes, { key: current, to: guest.keys.get(current) }] : changes;
  const own = editsFor(written, state, guest, shadow, repo.prefix === undefined, seeding && !parent);
  const index = indexAfter(changes, state, guest);
  const marks = pathsToMark(repo.copy, repo.prefix, index);
  if (seeding) await collectAfter(index.size);
  if (entries.length > 0 || marks.size !== guest.marked.size || [...marks].some((each) => !guest.marked.has(each))) {
    own.push(indexEdit(marks.size > 0 ? withMarks(index, marks, true) : index, state, guest));
    // Written first, so that after a kill no mark is taken for the sandbox's own.
    repo.marks = [...new Set([...repo.marks, ...marks])];
    repo.copy.notes.save();
  }
  if (stage !== 'seeded' && !parent) own.push(markerEdit());
  const link = seeding && parent ? linkEdits(repo) : undefined;
  own.push(...(link?.files ?? []));
  const inside = (edit: Edit): Edit => ({
    ...edit,
    path: repo.inside(edit.path),
    ...(seeding && (!parent || isOwnToWorktree(edit.path)) && { locked: false, force: true }),
  });
  const scratch = host.staging.newName();
  try {
    const objects = [
      ...(await objectsFor(repo, host, state.keys, changes, scratch)),
      ...(await largeFilesFor(host, changes)),
    ];
    const edits = [...(link?.places ?? (seeding ? [{ path, force: true }] : [])), ...[...objects, ...own].map(inside)];
    const failure = edits.length > 0 && (await write(edits)).find((result) => result.failure)?.failure;
    // The host's own gc may have moved an object.
    if (failure === CHANGED_INSIDE || failure === UNREADABLE_OUTSIDE) return 'raced';
    if (failure) throw new GitError(failure);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  if (seeding) await collectAfter(index.size);
  for (const edit of own) shadow.put(edit.path, edit.version, edit.content);
  if (link) repo.files.put(POINTER, link.pointer.version, link.pointer.content);
  repo.settled([...changes, ...agreed]);
  repo.marks = [...marks];
  if (!moved) repo.switched = undefined;
  shadow.files.save();
  repo.files.save();
  repo.saveBase();
  return 'done';
}

async function objectsFor(
  repo: RepoRecord,
  host: HostRepo,
  hostKeys: Keys,
  changes: KeyChange[],
  scratch: string,
): Promise<Edit[]> {
  const everything = (): Edit[] => allObjects(`${host.layout.commonDir}/objects`, 'objects');
  if (repo.stage === 'wanted' && !repo.parent) return [...skeleton(), ...everything()];
  // A shallow clone that was deepened has new history below refs that did not move.
  if (ofKind(changes, 'shallow').some(({ to }) => to === undefined)) return everything();
  const { tips, blobs } = objectsNamed(changes);
  if (tips.length + blobs.length === 0) return [];
  const known = excluding(repo.base);
  // A new worktree's index names every file, and git leaves out only those of a tree that is named.
  const head = repo.stage === 'wanted' && headOf(hostKeys);
  if (head && known.includes(`^${head}`)) known.push(`^${head}^{tree}`);
  return newObjects(host, [...tips, ...blobs, ...known], 'objects', scratch);
}
