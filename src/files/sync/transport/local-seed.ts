import { chmodSync, constants, copyFileSync, mkdirSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { errnoOf, messageOf } from '../../../base/errors';
import { overdue, pause } from '../../../base/time-slices';
import { copyWithHoles, SPARSE_FROM_BYTES } from '../../host/sparse';
import { hashFile, namesIn, seconds, type HostEntry } from '../../host/tree';
import { native, parentOf } from '../../names';
import { UNREADABLE_OUTSIDE, type Edit, type EditResult, type Writer } from './sandbox-files';

const FRESH_COPY = constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE;

/**
 * Makes the first copy straight on this machine's disk, if its folder is empty. No command has run, so all that is in
 * the folder is made here, and a file goes only into a folder that was made here.
 */
export function localSeed(folder: string): Writer | undefined {
  if (namesIn(folder)?.length !== 0) return undefined;
  const made = new Set(['']);
  const makeFolder = (path: string): void => {
    if (made.has(path)) return;
    makeFolder(parentOf(path));
    mkdirSync(native(`${folder}/${path}`));
    made.add(path);
  };

  return async (edits, onProgress) => {
    const results: EditResult[] = [];
    for (const { path, version, content } of edits) {
      const target = native(`${folder}/${path}`);
      const result: EditResult = {};
      results.push(result);
      try {
        if (version) makeFolder(version.kind === 'folder' ? path : parentOf(path));
        if (version?.kind === 'folder') chmodSync(target, version.mode);
        if (version?.kind === 'link') symlinkSync(native(version.id), target);
        if (version?.kind !== 'file') continue;
        if (typeof content !== 'string') writeFileSync(target, content ?? '', { flag: 'wx', mode: version.mode });
        else if (version.size >= SPARSE_FROM_BYTES) await copyWithHoles(content, `${folder}/${path}`, FRESH_COPY);
        else copyFileSync(native(content), target, FRESH_COPY);
        utimesSync(target, seconds(version.mtime), seconds(version.mtime));
        if (needsHash(version))
          result.sent = { id: (await hashFile(`${folder}/${path}`, version.size)) ?? version.id, size: version.size };
      } catch (error) {
        result.failure = ['ENOENT', 'EACCES'].includes(errnoOf(error) ?? '') ? UNREADABLE_OUTSIDE : messageOf(error);
      }
      if (overdue()) {
        onProgress?.(results.length);
        await pause();
      }
    }
    return results;
  };
}

/** Without a stamp, only its hash can later show that a file is unchanged. */
function needsHash(version: Edit['version']): boolean {
  return (version as Partial<HostEntry>).stamp === '';
}
