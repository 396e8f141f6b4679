import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { promisify } from 'node:util';
import { roomIn } from '../../base/disk-room';
import type { WorkspacePaths } from '../../base/paths';
import { projectRecord } from '../../base/project-record';
import { removeTree } from '../../base/remove-tree';
import { repositoryState } from '../../base/repository';
import { homePath, repositoryPath, statePath } from '../../base/stored';
import { guestProgram } from '../guest-program';
import type { LaunchRequest } from '../tier';
import { donorsFor, isAboveSuspicion, MOST_WARM_BYTES, startsEmpty, warmArguments, warmWith } from './plan';

/** Several worktrees may start at once, and each needs room for its copy of the project too. */
const SHARE_OF_FREE_DISK = 1 / 10;

/** Makes the home on this machine from its siblings', if there is none yet. Gives notes for the user. */
export async function warmLocalHome(request: LaunchRequest): Promise<string[]> {
  const { paths, signal } = request;
  const [home, staged] = [statePath(paths, 'sandboxHome'), statePath(paths, 'unfinishedHome')];
  if (existsSync(home) || startsEmpty(paths)) return [];
  const sources = [
    ...donorsFor(paths).map((each) => statePath(each, 'sandboxHome')),
    repositoryPath(repositoryState(paths), 'caches'),
  ].filter((each) => existsSync(each));
  if (sources.length === 0) return [];
  return warmWith(request, async () => {
    try {
      const printed = await copyParts(staged, sources, signal);
      renameSync(staged, home);
      return printed;
    } finally {
      await removeTree(staged);
    }
  });
}

/** Before a removed worktree's home is deleted: adds its caches to the one copy that its repository keeps. */
export async function leaveCaches(paths: WorkspacePaths): Promise<void> {
  // A new worktree at this path is not the one that was reset.
  rmSync(statePath(paths, 'startsEmpty'), { force: true });
  const { repository = paths.id } = projectRecord(paths).read() ?? {};
  const [home, state] = [statePath(paths, 'sandboxHome'), homePath(paths.home, 'repositories', repository)];
  const main = repository === paths.id ? undefined : projectRecord({ state }).read()?.root;
  if (!main || !existsSync(main) || !existsSync(home) || !isAboveSuspicion(paths)) return;
  const [caches, staged] = [repositoryPath(state, 'caches'), repositoryPath(state, 'unfinishedCaches', paths.id)];
  try {
    await copyParts(staged, [home, caches]);
    await removeTree(caches);
    renameSync(staged, caches);
  } finally {
    await removeTree(staged);
  }
}

async function copyParts(folder: string, sources: string[], signal?: AbortSignal): Promise<string> {
  await removeTree(folder);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const args = warmArguments(folder, sources, Math.min(MOST_WARM_BYTES, roomIn(folder) * SHARE_OF_FREE_DISK));
  return (await promisify(execFile)(guestProgram(process.arch), args, { env: {}, signal })).stdout;
}
