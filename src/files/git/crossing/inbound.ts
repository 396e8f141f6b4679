import { rmSync } from 'node:fs';
import { threeWay } from '../../sync/decide';
import { CHANGED_INSIDE, UNREADABLE_OUTSIDE, type Edit, type Writer } from '../../sync/transport/sandbox-files';
import type { HostRepo } from '../host-repo';
import { allObjects, excluding, newObjects, objectsNamed } from '../objects';
import type { RepoRecord } from '../repo-record';
import { GitError } from '../run';
import { changesBetween, kindOf, ofKind, type KeyChange, type RepoState } from '../state';
import { largeFilesFor } from './lfs';
import { editsFor, markerEdit, skeleton } from './to-sandbox';

/** `raced` is worth another try at once. `blocked` waits for the sandbox's own changes to be dealt with. */
export type InboundResult = 'done' | 'raced' | 'blocked';

/** Gives the sandbox what the host did to a repository since the base: objects first, then the rest in one step. */
export async function bringIn(
  repo: RepoRecord,
  host: HostRepo,
  state: RepoState,
  guest: RepoState,
  write: Writer,
): Promise<InboundResult> {
  const { base, shadow, stage, path } = repo;
  const seeding = stage === 'wanted';
  const changes: KeyChange[] = [];
  const agreed: KeyChange[] = [];
  for (const change of changesBetween(base, state.keys)) {
    const move = threeWay(change.from, change.to, guest.keys.get(change.key));
    // Half of a commit must not go in. The closing barrier resolves the conflict first.
    if (move === 'conflict' && ['ref', 'index'].includes(kindOf(change.key))) return 'blocked';
    if (move !== 'conflict') (move === 'push' ? changes : agreed).push(change);
  }

  const own = editsFor(changes, state, guest, shadow, repo.prefix === undefined, seeding);
  if (stage !== 'seeded') own.push(markerEdit());
  const inside = (edit: Edit): Edit => ({
    ...edit,
    path: `${path}/${edit.path}`,
    ...(seeding && { locked: false, force: true }),
  });
  const scratch = host.staging.newName();
  try {
    const objects = [...(await objectsFor(repo, host, changes, scratch)), ...(await largeFilesFor(host, changes))];
    const edits = [...(seeding ? [{ path, force: true }] : []), ...[...objects, ...own].map(inside)];
    const failure = edits.length > 0 && (await write(edits)).find((result) => result.failure)?.failure;
    // The host's own gc may have moved an object.
    if (failure === CHANGED_INSIDE || failure === UNREADABLE_OUTSIDE) return 'raced';
    if (failure) throw new GitError(failure);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  for (const edit of own) shadow.put(edit.path, edit.version, edit.content);
  repo.settled([...changes, ...agreed]);
  shadow.save();
  repo.saveBase();
  return 'done';
}

async function objectsFor(repo: RepoRecord, host: HostRepo, changes: KeyChange[], scratch: string): Promise<Edit[]> {
  const everything = (): Edit[] => allObjects(`${host.layout.commonDir}/objects`, 'objects');
  if (repo.stage === 'wanted') return [...skeleton(), ...everything()];
  // A shallow clone that was deepened has new history below refs that did not move.
  if (ofKind(changes, 'shallow').some(({ to }) => to === undefined)) return everything();
  const { tips, blobs } = objectsNamed(changes);
  if (tips.length + blobs.length === 0) return [];
  return newObjects(host, [...tips, ...blobs, ...excluding(repo.base)], 'objects', scratch);
}
