import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { WorkspacePaths } from './paths';
import { repositoryOf } from './repository';
import { workspaceFile, type StateFile } from './state-file';

/** Whose state a workspace's folder holds. The folder's name is a hash, which cannot say. */
export interface ProjectRecord {
  root: string;
  /**
   * `root`, and each folder above it. They tell a deleted project from one whose disk is not mounted: it was deleted
   * only if the nearest folder that is left is the one recorded here, and the next one down was on the same device.
   */
  folders: FolderIdentity[];
  /** The repository's id, which a deleted worktree can no longer tell. Older records lack it. */
  repository?: string;
}

/** The numbers are in decimal, since they can exceed what JSON holds exactly. */
interface FolderIdentity {
  path: string;
  device: string;
  inode: string;
}

export function projectRecord(paths: Pick<WorkspacePaths, 'state'>): StateFile<ProjectRecord> {
  return workspaceFile(paths, 'project');
}

/** For whatever makes or opens a workspace's state. It follows the disk, whose numbers can change at each mount. */
export function recordProject(paths: WorkspacePaths): void {
  try {
    const file = projectRecord(paths);
    const record = { root: paths.root, folders: identitiesFrom(paths.root), repository: repositoryOf(paths.root).id };
    if (!isDeepStrictEqual(file.read(), record)) file.write(record);
  } catch {
    // A full disk, or a record that this build cannot read, is no reason to refuse a command.
  }
}

function identitiesFrom(path: string): FolderIdentity[] {
  const { dev, ino } = statSync(path, { bigint: true });
  const above = dirname(path) === path ? [] : identitiesFrom(dirname(path));
  return [{ path, device: String(dev), inode: String(ino) }, ...above];
}
