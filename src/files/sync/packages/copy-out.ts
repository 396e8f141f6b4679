import { BulkheadError } from '../../../base/errors';
import { printable } from '../../../base/text';
import { HostTree, isRelinked, walk } from '../../host/tree';
import { isPlainPath } from '../../names';
import { isInGitFolder } from '../../rules/guards';
import type { Author } from '../../types';
import { looksSame } from '../../version';
import type { CopyState } from '../copy-state';
import type { SandboxFiles } from '../transport/sandbox-files';
import { FolderComparison, hasOwnTime } from './compare';
import { noteDifference } from './packages';

/** Makes the host's private folder equal the sandbox's, as one change that can be undone. Returns how many files it has. */
export async function copyOut(
  copy: CopyState,
  sandboxFiles: SandboxFiles,
  folder: string,
  author: Author,
): Promise<number> {
  const match = isPlainPath(folder) ? copy.scope.classifier.private(folder, () => true) : undefined;
  if (!match || copy.scope.placeOf(folder) === 'synced') {
    throw new BulkheadError(
      `${printable(folder)} is not a private folder.`,
      'Its changes reach the project by themselves.',
    );
  }
  if (process.platform !== 'linux' && match.follows) {
    throw new BulkheadError(
      `The sandbox's ${printable(folder)} was installed for Linux.`,
      'Run the install on your computer instead.',
    );
  }
  const comparison = new FolderComparison(copy, sandboxFiles);
  const listing = await comparison.list([folder]);
  if (listing.get(folder)?.kind !== 'folder') {
    throw new BulkheadError(
      `The sandbox has no folder ${printable(folder)}.`,
      'Run the install or the build there first.',
    );
  }
  const tree = new HostTree(copy.store.root);
  const onHost = new Map(tree.isFolder(folder) ? walk(tree.absolute(folder), `${folder}/`) : []);
  const isUnchanged = (path: string): boolean => {
    const [inside, outside, known] = [listing.get(path), onHost.get(path), copy.base.get(path)];
    if (!inside || !outside || !known?.stamp) return false;
    return hasOwnTime(inside) && looksSame(inside, known) && isRelinked(outside.stamp, known.stamp);
  };
  const paths = [...new Set([...listing.keys(), ...onHost.keys()])].filter((path) => !isUnchanged(path));
  await comparison.land(await comparison.stepsFor(paths, listing), author);
  noteDifference(copy, folder, false);
  return [...listing].filter(([path, version]) => version && version.kind !== 'folder' && !isInGitFolder(path)).length;
}
