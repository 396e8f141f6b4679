import { chmodSync, mkdirSync, renameSync, symlinkSync, utimesSync } from 'node:fs';
import { bootId } from '../../base/boot';
import { BulkheadError, errnoOf, isDiskFull } from '../../base/errors';
import { gatePath } from '../../base/stored';
import { printable } from '../../base/text';
import { overdue, pause } from '../../base/time-slices';
import { ownerOf } from '../host/sqlite';
import { removeFile } from '../host/staging';
import { seconds } from '../host/tree';
import { byPath, native, parentOf } from '../names';
import type { Store } from '../review/store';
import type { Reporter } from '../types';
import { looksSame } from '../version';
import type { CopyState } from './copy-state';
import type { Described } from './transport/entries';
import type { Reported, SandboxFiles } from './transport/sandbox-files';
import { NOT_HANDED_OVER, noteUnlanded, wasCutOff } from './unlanded';

const BOOT = 'boot';
/** Git replaces these in one step, so no command leaves them empty. */
const NEVER_EMPTY = /(^|\/)\.git\/(HEAD|index|refs\/.*(?<!\.lock))$/;
const POWER_CUT = 'it may have lost writes in a power cut or a crash of this computer';

/** Before any command runs, the disk must say that this copy is in use, and what it held. */
export function noteStart(copy: CopyState): void {
  copy.notes.set(BOOT, bootId());
  noteUnlanded(copy, [NOT_HANDED_OVER]);
  copy.save({ flush: true });
}

function rebooted(copy: CopyState): boolean {
  return (copy.notes.get(BOOT) ?? bootId()) !== bootId();
}

/**
 * Why nothing in the copy may be taken for an edit, if that is so. Its files are not flushed, and a disk keeps a file's
 * name and time sooner than its content.
 */
export function distrust(copy: CopyState, listing: Described[] | undefined): string | undefined {
  if (!listing) return "Bulkhead's record of it is missing or does not match its marker";
  const [afterBoot, cutOff] = [rebooted(copy), wasCutOff(copy)];
  if (cutOff && afterBoot) return POWER_CUT;
  // A database's base includes what is in its log, and so may be longer than its file.
  const logged = new Set(listing.filter(({ path }) => path.endsWith('-wal')).map(({ path }) => ownerOf(path)));
  const torn = listing.some(({ path, version }) => {
    if (version?.kind !== 'file' || logged.has(path)) return false;
    const known = copy.holdAt(path)?.version ?? copy.base.get(path);
    if (known?.kind === 'file' && version.size < known.size && Math.abs(version.mtime - known.mtime) <= 1) return true;
    return version.size === 0 && (cutOff || afterBoot) && NEVER_EMPTY.test(path);
  });
  return torn ? POWER_CUT : undefined;
}

/** In a copy that is otherwise sound, a change that may be a write cut short loses its base, and so waits for review. */
export function doubtFiles(copy: CopyState, listing: Described[]): void {
  const [afterBoot, cutOff] = [rebooted(copy), wasCutOff(copy)];
  for (const { path, version } of afterBoot || cutOff ? listing : []) {
    const base = copy.base.get(path);
    if (version?.kind !== 'file' || base?.kind !== 'file' || looksSame(version, base) || copy.holdAt(path)) continue;
    if (!afterBoot && (version.size > 0 || base.size === 0)) continue;
    copy.doubted.add(path);
    copy.state.parted(path);
  }
}

/** Keeps all that the copy has, but for private folders, in Bulkhead's home. It throws unless all of it is safe. */
export async function setAside(copy: CopyState, files: SandboxFiles, why: string, reporter: Reporter): Promise<void> {
  const entries = await files.salvage();
  // A new copy has the folders that lead to its mount points.
  if (entries.every(({ version }) => version?.kind === 'folder')) return;
  let folder: string;
  try {
    const lost = entries.find(({ error, obstacle }) => error ?? (obstacle && obstacle !== 'special'));
    if (lost) {
      const full = isDiskFull(errnoOf(lost.error));
      throw new BulkheadError(
        `The sandbox's copy cannot be used, because ${why}. It could not be set aside: ` +
          `${printable(lost.path, 200)} ${full ? 'does not fit on the disk' : 'cannot be read'}.`,
        `${full ? 'Free some space and try again. ' : ''}To give up whatever only that copy has, run \`bulkhead reset --yes\`.`,
      );
    }
    folder = await keepAside(copy.store, entries);
  } finally {
    for (const { staged } of entries) removeFile(staged);
  }
  const reason =
    `The sandbox has a new copy of the project. The old one was set aside, because ${why}. Work that had not reached ` +
    `the project is in ${folder} for 14 days. Nothing there was reviewed, so run no git in it. To get commits back, run in the project: ` +
    `git fetch '${folder}' BRANCH`;
  reporter.record({ kind: 'file', verdict: 'allowed', code: 'copy-set-aside', severity: 'notice', reason });
  reporter.tell(reason);
}

/** Returns where they are. The names are the guest's, so an entry goes only into a folder that was made here. */
export async function keepAside(store: Store, entries: Reported[]): Promise<string> {
  const folder = gatePath(store.folder, 'setAside', new Date().toISOString().replaceAll(':', '-'));
  const made = new Set(['']);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const [index, { path, version, staged }] of entries.sort(byPath).entries()) {
    const place = (name: string): void => {
      const target = native(`${folder}/${name}`);
      if (version?.kind === 'folder') mkdirSync(target, 0o700);
      if (version?.kind === 'link') symlinkSync(native(version.id), target);
      if (version?.kind !== 'file' || !staged) return;
      chmodSync(staged, version.mode);
      utimesSync(staged, seconds(version.mtime), seconds(version.mtime));
      renameSync(staged, target);
    };
    try {
      if (!made.has(parentOf(path))) place(`misplaced-${index}`);
      else {
        place(path);
        if (version?.kind === 'folder') made.add(path);
      }
    } catch (error) {
      if (errnoOf(error) !== 'ENAMETOOLONG' && errnoOf(error) !== 'EEXIST') throw error;
      place(`misplaced-${index}`);
    }
    if (overdue()) await pause();
  }
  return folder;
}
