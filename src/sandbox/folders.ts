import { existsSync, lstatSync } from 'node:fs';
import { folderId } from '../base/paths';
import { statePath } from '../base/stored';
import { folderAround, gatedFolders, gatedPaths, rulesIn } from '../files/folders/gated';
import { prepareShared } from '../files/folders/shared';
import { outermost } from '../tiers/local/host-image';
import type { Folders, TierContext } from '../tiers/tier';

/** The folders that a sandbox has besides its copy of the project. */
export interface FolderPlan extends Folders {
  /** Changes when something that is mounted is replaced, which takes its mount away, or a folder's rules change. */
  fingerprint: string;
}

/** Throws for a folder that no sandbox may have. It runs before each command, and costs nothing without such folders. */
export function planFolders({ paths, policy: { files }, env }: TierContext): FolderPlan {
  const roots = gatedFolders(paths, files.write, env);
  const around = folderAround(paths, roots, files);
  const wanted = files.mode === 'direct' ? [] : outermost(files.share);
  const shared = wanted.map((folder) => prepareShared(paths.root, folder, files));
  const gated = roots.map((root) => ({
    root,
    id: folderId(root),
    localCopy: statePath(gatedPaths(paths, root), 'copy'),
    rules: rulesIn(root, files, paths),
  }));
  const missing = files.write.filter((path) => !existsSync(path));
  return { shared, gated, around, missing, fingerprint: JSON.stringify([shared.map(identityOf), gated]) };
}

/** An inode's number is used again at once, and its birth time tells the two apart. */
export function identityOf(path: string): string {
  const stats = lstatSync(path, { bigint: true, throwIfNoEntry: false });
  return `${path} ${stats?.ino} ${stats?.birthtimeNs}`;
}
