import { rmSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { WorkspacePaths } from './paths';
import { checkoutOf, repositoryOf } from './repository';
import { readFileIfPresent, workspaceFile, type StateFile } from './state-file';
import { homePath, statePath } from './stored';

/** Whose state a workspace's or a repository's folder holds. The folder's name is a hash, which cannot say. */
export interface ProjectRecord {
  root: string;
  /** `root`, and each folder above it. They tell a deleted project from one whose disk is not mounted. */
  folders: FolderIdentity[];
  /** The repository's id, which a deleted worktree can no longer tell. Older records lack it. */
  repository?: string;
  /** As it was when a supervisor last started. */
  branch?: string;
}

/** The numbers are in decimal, since they can exceed what JSON holds exactly. */
export interface FolderIdentity {
  path: string;
  device: string;
  inode: string;
  /** When it was made, in nanoseconds. Unlike `device`, this outlasts a restart and differs between two USB sticks. */
  born?: string;
  /** Something is mounted here. `device` does not show a bind mount. */
  mounted?: true;
}

export function projectRecord(paths: Pick<WorkspacePaths, 'state'>): StateFile<ProjectRecord> {
  return workspaceFile(paths, 'project');
}

/** For whatever makes or opens a workspace's state. It follows the disk, whose numbers can change at each mount. */
export function recordProject({ root, home, state }: WorkspacePaths): void {
  try {
    const { id, main, commonDir } = repositoryOf(root);
    const { branch } = checkoutOf(root);
    const mounts = mountPoints();
    save(state, { root, folders: identitiesFrom(root, mounts), repository: id, ...(branch && { branch }) });
    const top = commonDir && basename(commonDir) === '.git' ? dirname(commonDir) : main;
    save(homePath(home, 'repositories', id), { root: top, folders: identitiesFrom(top, mounts) });
  } catch {
    // A full disk, or a record that this build cannot read, is no reason to refuse a command.
  }
}

function save(state: string, record: ProjectRecord): void {
  rmSync(statePath({ state }, 'vanished'), { force: true });
  const file = projectRecord({ state });
  if (!isDeepStrictEqual(file.read(), record)) file.write(record);
}

function identitiesFrom(path: string, mounts: Set<string>): FolderIdentity[] {
  const { dev, ino, birthtimeNs } = statSync(path, { bigint: true });
  const identity = {
    path,
    device: String(dev),
    inode: String(ino),
    ...(birthtimeNs > 0 && { born: String(birthtimeNs) }),
    ...(mounts.has(path) && { mounted: true as const }),
  };
  return [identity, ...(dirname(path) === path ? [] : identitiesFrom(dirname(path), mounts))];
}

/** Known on Linux alone. */
function mountPoints(): Set<string> {
  const lines = readFileIfPresent('/proc/self/mountinfo')?.toString().split('\n') ?? [];
  const unescaped = (path = ''): string =>
    path.replace(/\\(\d{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)));
  return new Set(lines.map((line) => unescaped(line.split(' ')[4])));
}
