import { encodeName } from '../../names';
import type { Edit } from '../../sync/transport/sandbox-files';
import { folderVersion, linkVersion, type Version } from '../../version';
import { localSettings, renderConfig } from '../config';
import { renderIndex, type Index } from '../index-file';
import { REPO_MARKER, type Shadow } from '../shadow';
import {
  isOid,
  nameIn,
  ofKind,
  packedRefs,
  plainFile,
  STASH_LOG,
  stashLog,
  valuesAfter,
  type KeyChange,
  type RepoState,
} from '../state';

/** An edit of a file in a git folder, by its name there. */
export type RepoEdit = Edit & { content?: Buffer };

export function fileEdit(path: string, text: string | Buffer | undefined, details: Partial<Version> = {}): RepoEdit {
  if (text === undefined) return { path, locked: true };
  const content = typeof text === 'string' ? encodeName(text) : text;
  return {
    path,
    content,
    locked: true,
    version: { kind: 'file', mode: 0o644, size: content.length, mtime: Date.now() * 1000, id: '', ...details },
  };
}

export function markerEdit(): RepoEdit {
  return { ...fileEdit(REPO_MARKER, ''), locked: false, force: true };
}

export function skeleton(): RepoEdit[] {
  const folders = ['objects/info', 'objects/pack', 'refs/heads', 'refs/tags', 'hooks', 'info'];
  return ['objects', 'refs', ...folders].map((path) => ({ path, version: folderVersion(0o755), force: true }));
}

/** The sandbox's index, once it has the host's changes. */
export function indexAfter(changes: KeyChange[], host: RepoState, guest: RepoState): Index {
  const index = new Map(guest.index);
  for (const { key, to } of ofKind(changes, 'index')) {
    if (to === undefined) index.delete(nameIn(key));
    else index.set(nameIn(key), host.index.get(nameIn(key))!);
  }
  return index;
}

export function indexEdit(index: Index, host: RepoState, guest: RepoState): RepoEdit {
  // With the older time, git keeps checking the content of every entry that either side could not yet trust.
  const mtime = Math.min(host.indexTime ?? Date.now() * 1000, guest.indexTime ?? Infinity);
  return fileEdit('index', renderIndex(index, host.hashName), { mtime });
}

/** The files that give the sandbox's repository the host's changes, but for the index. `seeding` says that it has no files yet. */
export function editsFor(
  changes: KeyChange[],
  host: RepoState,
  guest: RepoState,
  shadow: Shadow,
  bare: boolean,
  seeding: boolean,
): RepoEdit[] {
  const refs = ofKind(changes, 'ref');
  const edits: RepoEdit[] = [];
  if (ofKind(changes, 'stash').length > 0) {
    const stashes = valuesAfter(guest.keys, changes, 'stash');
    const newest = [...stashes.keys()].at(-1);
    edits.push(fileEdit(STASH_LOG, newest && stashLog(stashes)));
    refs.push({ key: 'ref:refs/stash', to: newest });
  }
  for (const edit of refEdits(refs, shadow)) edits.push(edit);
  if (ofKind(changes, 'shallow').length > 0) {
    const roots = [...valuesAfter(guest.keys, changes, 'shallow').keys()];
    edits.push(fileEdit('shallow', roots.length > 0 ? `${roots.join('\n')}\n` : undefined));
  }
  if (seeding || ofKind(changes, 'config').length > 0) {
    const values = [...valuesAfter(guest.keys, changes, 'config')].map(
      ([key, json]) => [key, JSON.parse(json) as string[]] as const,
    );
    edits.push(fileEdit('config', renderConfig(new Map([...localSettings(host.hashName, bare), ...values]))));
    if (shadow.versions.has('config.worktree')) edits.push(fileEdit('config.worktree', undefined));
  }
  for (const { key, to } of ofKind(changes, 'file')) {
    const file = to === undefined ? undefined : plainFile(to);
    if (file && 'link' in file) edits.push({ path: nameIn(key), version: linkVersion(file.link), locked: true });
    else edits.push(fileEdit(nameIn(key), file?.content, { mode: file?.mode }));
  }
  return edits;
}

/** Refs go into `packed-refs`, where a branch `a` can give way to a branch `a/b` in one step. */
function refEdits(changes: KeyChange[], shadow: Shadow): RepoEdit[] {
  const packed = packedRefs(shadow);
  const loose: RepoEdit[] = [];
  let repack = false;
  for (const { key, to } of changes) {
    const name = nameIn(key);
    const packable = name.startsWith('refs/') && isOid(to);
    repack = packed.delete(name) || packable || repack;
    if (packable) packed.set(name, to);
    // Removing a loose ref also checks that the sandbox has not just made one.
    if (!packable || shadow.versions.size > 0)
      loose.push(fileEdit(name, packable || to === undefined ? undefined : `${to}\n`));
  }
  const text = [...packed].map(([name, oid]) => `${oid} ${name}\n`).join('');
  return repack ? [fileEdit('packed-refs', text), ...loose] : loose;
}
