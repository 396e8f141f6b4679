import { randomUUID } from 'node:crypto';
import { chmod, lstat, readdir, rename, rm, rmdir, unlink } from 'node:fs/promises';
import { errnoOf } from './errors';

/** Leaves room for the top's own path and one more name within macOS's 1,024 bytes. */
const MAX_DEPTH_BYTES = 256;

/**
 * Deletes whatever a sandbox can leave in a folder: read-only folders, names that are not text, and paths longer than
 * a system call takes. It follows no link. Nothing may write there meanwhile.
 */
export async function removeTree(top: string): Promise<void> {
  try {
    await rm(top, { recursive: true, force: true });
  } catch (error) {
    if (!['EACCES', 'EPERM', 'ENAMETOOLONG', 'ENOTEMPTY'].includes(errnoOf(error) ?? '')) throw error;
    if (!(await lstat(top)).isDirectory()) throw error;
    // After its failure, `rm` goes on with the other branches.
    while (
      await removeSlowly(Buffer.from(top)).then(
        () => false,
        (cause) => isRace(cause, top),
      )
    );
  }
}

async function isRace(error: unknown, top: string): Promise<boolean> {
  if (errnoOf(error) !== 'ENOENT') throw error;
  return (await lstat(top).catch(() => undefined)) !== undefined;
}

async function removeSlowly(top: Buffer): Promise<void> {
  const hoisted: Buffer[] = [];
  const clear = async (folder: Buffer): Promise<void> => {
    for (const name of await readdir(folder, 'buffer')) {
      const path = Buffer.concat([folder, Buffer.from('/'), name]);
      if (!(await lstat(path)).isDirectory()) {
        await unlink(path);
        continue;
      }
      await chmod(path, 0o700);
      if (path.length - top.length > MAX_DEPTH_BYTES) {
        hoisted.push(Buffer.concat([top, Buffer.from(`/${randomUUID()}`)]));
        await rename(path, hoisted.at(-1)!);
      } else {
        await clear(path);
        await rmdir(path);
      }
    }
  };
  await chmod(top, 0o700);
  do await clear(top);
  while (hoisted.splice(0).length > 0);
  await rmdir(top);
}
