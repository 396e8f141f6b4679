import type { BigIntStats } from 'node:fs';
import { lstat, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { errnoOf } from '../base/errors';
import type { FolderIdentity, ProjectRecord } from '../base/project-record';

/** `unreachable`: the folder is not there, and nothing shows that it was deleted. Its disk may not be mounted. */
export type Presence = 'present' | 'gone' | 'renamed' | 'unreachable';

/** Nothing here blocks, since a project may be on a network disk that hangs. */
export async function presenceOf({ root, folders }: Pick<ProjectRecord, 'root' | 'folders'>): Promise<Presence> {
  try {
    if (await lookAt(root)) return 'present';
    return await explainAbsence(folders);
  } catch {
    return 'unreachable';
  }
}

/** A project was deleted only if a folder above it is still the same one, with no mount between them, then or now. */
async function explainAbsence(folders: FolderIdentity[]): Promise<Presence> {
  const remade: BigIntStats[] = [];
  for (const [index, above] of folders.slice(1).entries()) {
    const below = folders[index]!;
    if (below.mounted || below.device !== above.device) break;
    const now = await lookAt(above.path);
    if (!now) continue;
    if (!isSame(above, now)) remade.push(now);
    else if (remade.some(({ dev }) => dev !== now.dev)) break;
    else return (await isIn(above.path, below)) ? 'renamed' : 'gone';
  }
  return 'unreachable';
}

function isSame({ device, inode, born }: FolderIdentity, now: BigIntStats): boolean {
  if (inode !== String(now.ino)) return false;
  if (born === String(now.birthtimeNs)) return true;
  // Where a file system keeps no birth time, Node may give the change time.
  return device === String(now.dev) && (born === undefined || now.birthtimeNs === now.ctimeNs);
}

async function isIn(folder: string, { inode, born }: FolderIdentity): Promise<boolean> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (!entry.isDirectory()) continue;
    const now = await lstat(join(folder, entry.name), { bigint: true }).catch(() => undefined);
    // A new folder often gets the inode of one that was just deleted.
    if (now && inode === String(now.ino) && [undefined, String(now.birthtimeNs)].includes(born)) return true;
  }
  return false;
}

async function lookAt(path: string): Promise<BigIntStats | undefined> {
  try {
    return await stat(path, { bigint: true });
  } catch (error) {
    if (errnoOf(error) === 'ENOENT' || errnoOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}
