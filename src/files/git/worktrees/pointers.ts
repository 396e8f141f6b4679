// Inside, a linked worktree or a submodule is tied to its git folder as git ties them. What those files say only picks
// among the sandbox's own git folders. It never names a place on the host.
import { relative, resolve } from 'node:path';
import { below, decodeName, isPlainPath, nameOf, parentOf } from '../../names';
import { pointedFrom } from '../../rules/worktrees';
import type { Edit } from '../../sync/transport/sandbox-files';
import { folderVersion } from '../../version';
import { fileEdit, type RepoEdit } from '../crossing/to-sandbox';
import { POINTER, type RepoRecord, type Site } from '../repo-record';

/** Starts the name of each entry that only stands for a worktree which the sandbox does not have. */
export const STAND_IN = 'bulkhead-outside-';
const MAX_PATH_BYTES = 4096;

function textOf(bytes: Buffer | undefined): string {
  return bytes && bytes.length <= MAX_PATH_BYTES ? decodeName(bytes).trim() : '';
}

/** The workspace path of the git folder that a `.git` file names. */
export function targetOf(root: string, path: string, content: Buffer | undefined): string | undefined {
  const target = pointedFrom(resolve(root, path), textOf(content));
  return target && relative(root, target);
}

/** The workspace path of the `.git` file that a linked worktree's git folder names. */
export function pointerOf(root: string, folder: string, gitdir: Buffer | undefined): string | undefined {
  const pointer = resolve(root, folder, textOf(gitdir));
  return nameOf(pointer) === '.git' && !/\p{Cc}|\p{Surrogate}/u.test(pointer) ? relative(root, pointer) : undefined;
}

/** What a git folder at this path would be: a linked worktree's or a submodule's, in one that the host knows. */
export function siteAt(folder: string, records: Iterable<RepoRecord>): Site | undefined {
  if (!isPlainPath(folder)) return undefined;
  const around = [...records]
    .filter(({ gitFolder }) => folder.startsWith(`${gitFolder}/`))
    .sort((a, b) => b.gitFolder.length - a.gitFolder.length)[0];
  if (!around) return undefined;
  const [holder, name] = [around.site?.holder ?? around.path, folder.slice(around.gitFolder.length + 1)];
  if (name.startsWith('modules/')) return { folder, holder };
  const linked = parentOf(name) === 'worktrees' && !around.parent && !nameOf(name).startsWith(STAND_IN);
  return linked ? { folder, holder, parent: around.path } : undefined;
}

/** Whether the pointer names the git folder, and a linked worktree's git folder names the pointer in turn. */
export function isConnected({ copy, path, site, files, shadow, isOutside }: RepoRecord): boolean {
  const { root } = copy.store;
  if (!site || (!isOutside && targetOf(root, path, files.read(POINTER)) !== site.folder)) return false;
  return site.parent === undefined || pointerOf(root, site.folder, shadow.read('gitdir')) === path;
}

/** A place in the parent's git folder for a worktree that goes in. It has the host's name, unless another one has that. */
export function siteFor({ copy, path }: RepoRecord, parent: RepoRecord, name: string): Site {
  const holder = parent.site?.holder ?? parent.path;
  for (let count = 0; ; count++) {
    const folder = `${parent.gitFolder}/worktrees/${name.replace(STAND_IN, 'outside-')}${count || ''}`;
    const gitdir = parent.shadow.files.read(`${folder.slice(holder.length + 1)}/gitdir`);
    if (!gitdir || pointerOf(copy.store.root, folder, gitdir) === path) return { folder, holder, parent: parent.path };
  }
}

export function folderEdits(...paths: string[]): Edit[] {
  return paths.map((path) => ({ path, version: folderVersion(0o755), force: true }));
}

/** The files of a linked worktree's git folder that say where its work tree and its parent are. */
export function backLinks(pointer: string): RepoEdit[] {
  return [fileEdit('gitdir', `${pointer}\n`), fileEdit('commondir', '../..\n')];
}

/** What makes a linked worktree inside. `places` go by the workspace's paths, and have the `pointer` among them. */
export function linkEdits({ copy, path, gitFolder }: RepoRecord): {
  places: Edit[];
  pointer: RepoEdit;
  files: RepoEdit[];
} {
  const { root } = copy.store;
  const pointer = { ...fileEdit(path, `gitdir: ${below(root, gitFolder)}\n`), locked: false, force: true };
  return {
    places: [{ path: gitFolder, force: true }, ...folderEdits(parentOf(gitFolder), gitFolder), pointer],
    pointer,
    files: backLinks(below(root, path)),
  };
}
