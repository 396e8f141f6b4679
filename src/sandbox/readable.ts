import { statSync } from 'node:fs';
import { join, relative } from 'node:path';
import { BulkheadError, messageOf } from '../base/errors';
import { destinationOf, folderId, isWithin } from '../base/paths';
import { removeTree } from '../base/remove-tree';
import { statePath } from '../base/stored';
import { printable } from '../base/text';
import { Mirror } from '../files/folders/mirror';
import { hiderFor, MIRROR_LIMITS, survey } from '../files/folders/readable';
import { namesIn } from '../files/host/tree';
import { identityOf } from '../tiers/identity';
import { outermost } from '../tiers/local/host-image';
import { readPaths } from '../tiers/local/layout';
import type { ReadView, TierContext } from '../tiers/tier';

/** A folder may grow to this while a sandbox runs. The next one mounts its largest parts. */
const GROWTH = { files: 2 * MIRROR_LIMITS.files, bytes: 2 * MIRROR_LIMITS.bytes };

/** A folder in `files.read`, as one sandbox has it. */
export interface ReadFolder extends ReadView {
  /** Where `path` leads. */
  real: string;
  mirror?: Mirror;
  /** The parts that are mounted for their size, by their paths inside. */
  large: string[];
}

/** Brings each folder's mirror up to date. Call it only while no sandbox is running. */
export async function prepareReadable(request: TierContext, gated: string[]): Promise<ReadFolder[]> {
  const { paths, policy } = request;
  const listed = readPaths({ ...request, log() {} }, identityOf(request.env));
  // A file that is named is meant, and `/usr` has the system's certificates and none of the user's secrets.
  const isShownAsItIs = (path: string): boolean =>
    !statSync(path).isDirectory() || ['/usr', ...gated].some((top) => isWithin(top, destinationOf(path)));
  const folders: ReadFolder[] = [];
  for (const path of outermost(listed).filter((each) => !isShownAsItIs(each))) {
    const named = listed.filter((other) => other !== path && isWithin(path, other)).map((each) => relative(path, each));
    const hides = hiderFor(policy.files.hide, named);
    const real = destinationOf(path);
    // A folder in `files.write` is mounted on top, and nothing may be mounted within its copy.
    const own = gated.filter((root) => isWithin(real, root)).map((root) => relative(real, root));
    const skips = (each: string): boolean => own.includes(each) || hides(each);
    const { large, packages, masked } = await survey(real, skips, policy.files.hide.length > 0);
    const mounted = [...large, ...packages];
    const target = large[0] === '' ? undefined : statePath(paths, 'readable', folderId(path));
    const mirror = target
      ? new Mirror({ source: real, target, hides, mounted: [...mounted, ...own], limits: GROWTH })
      : undefined;
    const inside = (each: string): string => join(path, each);
    const masks = masked
      .filter((mask) => !own.includes(mask.path))
      .map(({ path: each, kind }) => ({ path: inside(each), kind }));
    const folder = { path, real, mirror, copy: target, mounted: mounted.map(inside), masks, large: large.map(inside) };
    await updateMirror(folder);
    folders.push(folder);
  }
  for (const name of namesIn(statePath(paths, 'readable')) ?? []) {
    const copy = statePath(paths, 'readable', name);
    if (!folders.some((folder) => folder.copy === copy)) await removeTree(copy);
  }
  return folders;
}

export async function updateMirror({ path, mirror }: ReadFolder): Promise<void> {
  await mirror?.update().catch((error: unknown) => {
    throw new BulkheadError(
      `${printable(path, 300)} could not be copied for the sandbox to read: ${printable(messageOf(error), 300)}`,
      'Free some space, or name a smaller folder in `files.read`.',
    );
  });
}
