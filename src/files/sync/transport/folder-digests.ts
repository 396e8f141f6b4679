import { createHash } from 'node:crypto';
import { orUndefined } from '../../../base/errors';
import { overdue, pause } from '../../../base/time-slices';
import { encodeName, parentOf } from '../../names';
import type { CopyState } from '../copy-state';
import type { FolderDigest } from './sandbox-files';

/**
 * For each folder, a digest of how its files look in the base, which `guest/files/listing.go` makes of the copy too. A
 * start then lists the files of only those folders that differ. A digest that differs for no good reason only costs time.
 */
export async function* digestFolders(copy: CopyState): AsyncGenerator<FolderDigest> {
  const { base, repos, scope } = copy;
  // A damaged record is reported later, if it is still needed then.
  const [all, holds] = (copy.marker !== '' && orUndefined(() => [base.all, copy.holds()] as const)) || [];
  if (!all || !holds) return;
  const withHolds = new Set(holds.map(({ path }) => parentOf(path)));
  const folders = [''];
  for (const folder of folders) {
    const [files, numbers]: [string[], number[]] = [[], []];
    for (const path of [...base.childrenOf(folder)].sort()) {
      const { kind, mode, size, mtime } = all.get(path)!;
      if (kind === 'folder' && !repos.owns(path) && scope.placeOf(path) === 'synced') folders.push(path);
      if (kind !== 'file') continue;
      files.push(path);
      numbers.push(mode, size, mtime);
    }
    // What is held or git's is compared with records of its own.
    if (folder !== '' && files.length > 0 && !withHolds.has(folder) && !all.has(`${folder}/.git`)) {
      const hash = createHash('sha256').update(encodeName(`${files.join('\0')}\0`));
      yield [folder, hash.update(new Float64Array(numbers)).digest('hex')];
    }
    if (overdue()) await pause();
  }
}
