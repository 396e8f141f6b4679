import { basename, dirname, resolve } from 'node:path';
import { realPath } from '../../base/paths';
import { HostTree, readRegular } from '../host/tree';
import { ancestorsOf, parentOf } from '../names';

const MAX_POINTER_BYTES = 8192;

export function textOf(absolute: string): string {
  return readRegular(absolute, MAX_POINTER_BYTES)?.toString().trim() ?? '';
}

/** The git folder that a `.git` file at `absolute` names. */
export function pointedFrom(absolute: string, text: string): string | undefined {
  const target = /^gitdir: (.+)/.exec(text.trim())?.[1];
  return target && resolve(dirname(absolute), target);
}

/** Whether a repository lists this folder as a worktree, and the folder's `.git` file says the same. */
function isLinkedWorktree(folder: string): boolean {
  const pointer = `${folder}/.git`;
  const named = pointedFrom(pointer, textOf(pointer));
  const gitDir = named && realPath(named);
  if (!gitDir || basename(dirname(gitDir)) !== 'worktrees') return false;
  const leadsTo = (name: string): string => resolve(gitDir, textOf(`${gitDir}/${name}`));
  return leadsTo('gitdir') === pointer && leadsTo('commondir') === dirname(dirname(gitDir));
}

/** The linked worktrees in a project. They are read from the host's files alone, where no `.git` lands unreviewed. */
export class WorktreeRoots {
  private readonly known = new Map<string, boolean>();

  constructor(private readonly root: string) {}

  /** The roots above a path, nearest first. */
  readonly above = (path: string): string[] =>
    parentOf(path) === '' ? [] : [...ancestorsOf(path)].filter((folder) => this.has(folder));

  forget(): void {
    this.known.clear();
  }

  private has(folder: string): boolean {
    let found = this.known.get(folder);
    if (found === undefined) {
      found = isLinkedWorktree(`${this.root}/${folder}`) && new HostTree(this.root).isFolder(folder);
      this.known.set(folder, found);
    }
    return found;
  }
}
