import { basename, dirname, resolve } from 'node:path';
import { isWithin, realPath } from '../../base/paths';
import { HostTree, lookAt, namesIn } from '../host/tree';
import { native } from '../names';
import { hasGitShape } from '../rules/guards';
import { pointedFrom, textOf } from '../rules/worktrees';

/** Where a repository is on the host. Inside, all of it is within the project. */
export interface Layout {
  /** Has `HEAD` and the index. */
  gitDir: string;
  /** Has objects, refs, configuration and hooks. A linked worktree shares it with others. */
  commonDir: string;
  workTree?: string;
}

const OWN_TO_WORKTREE =
  /^([A-Z_]+|index|gitdir|commondir|locked|rebase-(merge|apply)|sequencer|config\.worktree|info\/sparse-checkout|refs\/(bisect|worktree|rewritten)(\/.*)?)$/;

/** Whether each worktree has a file of this name for itself. */
export function isOwnToWorktree(name: string): boolean {
  return OWN_TO_WORKTREE.test(name);
}

export function fileIn(layout: Layout, name: string): string {
  return `${isOwnToWorktree(name) ? layout.gitDir : layout.commonDir}/${name}`;
}

/** The git folders of all of a repository's linked worktrees. */
export function linkedFolders({ commonDir }: Layout): string[] {
  return (namesIn(`${commonDir}/worktrees`) ?? []).map((name) => `${commonDir}/worktrees/${name}`);
}

/** The `.git` file that a linked worktree's git folder names. */
export function pointerNamedIn(gitDir: string): string {
  return resolve(gitDir, textOf(`${gitDir}/gitdir`));
}

/** Whether `git worktree prune` would remove this linked worktree's git folder, since its work tree is gone. */
export function isPrunable(gitDir: string): boolean {
  return !lookAt(pointerNamedIn(gitDir)) && !lookAt(`${gitDir}/locked`);
}

/** Read from the host's files alone, which a sandbox cannot change without review. */
export function findLayout(root: string, path: string): Layout | undefined {
  const absolute = resolve(root, path);
  const entry = new HostTree(root).entry(path);
  if (!entry || typeof native(path) !== 'string') return undefined;
  const workTree = basename(path) === '.git' ? dirname(absolute) : undefined;
  const pointer = entry.kind === 'file' ? pointedFrom(absolute, textOf(absolute)) : absolute;
  const gitDir = pointer && realPath(pointer);
  const commonDir = gitDir && realPath(resolve(gitDir, textOf(`${gitDir}/commondir`)));
  if (!gitDir || !commonDir || !lookAt(`${gitDir}/HEAD`)) return undefined;
  if (!hasGitShape((name) => name === 'HEAD' || (name !== 'commondir' && !!lookAt(`${commonDir}/${name}`))))
    return undefined;

  // A pointer that came in an archive could name any repository on this machine.
  const ours = [root, path === '.git' ? commonDir : findLayout(root, '.git')?.commonDir];
  const linksBack = pointerNamedIn(gitDir) === absolute && isWithin(commonDir, gitDir) && commonDir !== gitDir;
  return linksBack || ours.some((folder) => folder && isWithin(folder, commonDir))
    ? { gitDir, commonDir, workTree }
    : undefined;
}
