import { lstatSync } from 'node:fs';
import { prepareShared } from '../files/folders/shared';
import { outermost } from '../tiers/local/host-image';
import type { Folders, TierContext } from '../tiers/tier';

/** The folders that a sandbox has besides its copy of the project. */
export interface FolderPlan extends Folders {
  /** Changes when something that is mounted is replaced, which takes its mount away. */
  fingerprint: string;
}

/** Throws for a folder that no sandbox may have. It runs before each command, and costs nothing without such folders. */
export function planFolders({ paths, policy: { files } }: TierContext): FolderPlan {
  const wanted = files.mode === 'direct' ? [] : outermost(files.share);
  const shared = wanted.map((folder) => prepareShared(paths.root, folder, files));
  return { shared, fingerprint: JSON.stringify(shared.map(identityOf)) };
}

/** An inode's number is used again at once, and its birth time tells the two apart. */
function identityOf(path: string): string {
  const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
  return `${path} ${stats?.ino} ${stats?.birthtimeNs}`;
}
