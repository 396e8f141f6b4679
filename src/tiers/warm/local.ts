import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync } from 'node:fs';
import { promisify } from 'node:util';
import { roomIn } from '../../base/disk-room';
import { removeTree } from '../../base/remove-tree';
import { statePath } from '../../base/stored';
import { guestProgram } from '../guest-program';
import type { LaunchRequest } from '../tier';
import { donorsFor, MOST_WARM_BYTES, warmArguments, warmWith } from './plan';

/** Several worktrees may start at once, and each needs room for its copy of the project too. */
const SHARE_OF_FREE_DISK = 1 / 10;

/** Makes the home on this machine from its siblings', if there is none yet. Gives notes for the user. */
export async function warmLocalHome(request: LaunchRequest): Promise<string[]> {
  const { paths, signal } = request;
  const [home, staged] = [statePath(paths, 'sandboxHome'), statePath(paths, 'unfinishedHome')];
  if (existsSync(home)) return [];
  const sources = donorsFor(paths)
    .map((each) => statePath(each, 'sandboxHome'))
    .filter((each) => existsSync(each));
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

async function copyParts(folder: string, sources: string[], signal?: AbortSignal): Promise<string> {
  await removeTree(folder);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const args = warmArguments(folder, sources, Math.min(MOST_WARM_BYTES, roomIn(folder) * SHARE_OF_FREE_DISK));
  return (await promisify(execFile)(guestProgram(process.arch), args, { env: {}, signal })).stdout;
}
