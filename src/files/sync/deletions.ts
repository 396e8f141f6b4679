import type { HostTree } from '../host/tree';
import type { Author } from '../types';
import type { CopyState } from './copy-state';
import type { Outgoing } from './plan';

export const MASS_DELETION = 50;
const SMALLEST_MASS_DELETION = 10;
/** With more files than this, what git ignores cannot bring a project near "half of it". */
const SMALL_PROJECT = 5000;

/** The files and links that a set of changes takes away. */
export function lossesIn(outgoing: Outgoing[]): Outgoing[] {
  return outgoing.filter(({ before, after }) => before && before.kind !== 'folder' && !after);
}

/** Whether deletions are too many to be taken on trust. Those that land with their commit do not count. */
export async function areTooMany(
  copy: CopyState,
  losses: Outgoing[],
  outgoing: Outgoing[],
  authors: Author[],
  tree: HostTree,
): Promise<boolean> {
  if (!(await exceedLimit(copy, losses, outgoing, authors, tree))) return false;
  const committed = await copy.repos.removedByCommit();
  const rest = losses.filter(({ path }) => !committed.has(path));
  return rest.length === losses.length || exceedLimit(copy, rest, outgoing, authors, tree);
}

/** Output, moves, and the command's own files do not count. */
async function exceedLimit(
  copy: CopyState,
  losses: Outgoing[],
  outgoing: Outgoing[],
  authors: Author[],
  tree: HostTree,
): Promise<boolean> {
  if (losses.length < SMALLEST_MASS_DELETION) return false;
  const entries = authors.flatMap((author) => copy.store.history.openEntry(author) ?? []);
  const ignored = await copy.repos.ignored(losses.map(({ path }) => path));
  const candidates = losses.filter(
    ({ path }) => !ignored.has(path) && !entries.some((entry) => entry.file(path) && !entry.file(path)?.before),
  );

  const arrivals = new Map<string, number>();
  const sizes = new Set<number>();
  const earlier = entries.flatMap((entry) => entry.files());
  for (const { before, after } of [...outgoing.filter(({ objection }) => !objection), ...earlier]) {
    if (before || !after || after.kind === 'folder') continue;
    arrivals.set(after.id, (arrivals.get(after.id) ?? 0) + 1);
    sizes.add(after.size);
  }
  let lost = 0;
  for (const { path, before } of candidates) {
    const id = sizes.has(before!.size) ? (await tree.read(path, before!)).id : '';
    if (arrivals.get(id)) arrivals.set(id, arrivals.get(id)! - 1);
    else if (++lost >= MASS_DELETION) return true;
  }
  return lost >= SMALLEST_MASS_DELETION && isMassDeletion(lost, await projectFiles(copy));
}

function isMassDeletion(deleted: number, projectFiles: number): boolean {
  return deleted >= MASS_DELETION || (deleted >= SMALLEST_MASS_DELETION && deleted * 2 >= projectFiles);
}

async function projectFiles(copy: CopyState): Promise<number> {
  const files: string[] = [];
  for (const [path, { kind }] of copy.base.all) {
    if (kind !== 'folder' && copy.scope.placeOf(path) === 'synced' && files.push(path) > SMALL_PROJECT)
      return files.length;
  }
  return files.length - (await copy.repos.ignored(files)).size;
}
