// Which repository a workspace belongs to. Only the host's files are read, and git is not run.
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { orUndefined } from '../errors';
import { folderId, realPath, type WorkspacePaths } from '../paths';
import { homePath } from '../stored';

const LONGEST_POINTER = 8192;

/** A checkout and its git worktrees. A folder that is in no repository is one by itself. */
export interface Repository {
  /** Equal for all its workspaces. It is also the main checkout's workspace id, unless the repository is bare. */
  id: string;
  /** The workspace's counterpart in the main checkout. For a bare repository, the repository's folder. */
  main: string;
  /** Has the objects, the refs and the record of each worktree. */
  commonDir?: string;
  /** Where a workspace lies in its checkout. Empty at the top. */
  subfolder: string;
}

export interface Checkout {
  /** The workspace's real path in that checkout. */
  root: string;
  /** The branch, or the start of a detached commit's id. It is anyone's text. */
  branch?: string;
  /** Whether it is a worktree, and not the main checkout. */
  linked: boolean;
}

/** `root` is a real path. A `.git` pointer counts only if the repository's own record points back at it. */
export function repositoryOf(root: string): Repository {
  const found = locate(root);
  if (!found) return { id: folderId(root), main: root, subfolder: '' };
  const { commonDir } = found;
  const subfolder = relative(found.top, root);
  if (basename(commonDir) === '.git') {
    const main = join(dirname(commonDir), subfolder);
    return { id: folderId(main), main, commonDir, subfolder };
  }
  // No real path has two slashes in a row, so a project that is dressed up as a bare repository shares nothing.
  return { id: folderId(`${commonDir}//${subfolder}`), main: commonDir, commonDir, subfolder };
}

export function checkoutOf(root: string): Checkout {
  const found = locate(root);
  return { root, branch: found && branchIn(found.gitDir), linked: !!found && found.gitDir !== found.commonDir };
}

/** The main checkout first, and then each worktree that is still there. */
export function checkoutsOf({ id, main, commonDir, subfolder }: Repository): Checkout[] {
  const records = commonDir ? namesIn(join(commonDir, 'worktrees')) : [];
  const worktrees = records.flatMap((record) => {
    const pointer = pathIn(record, 'gitdir');
    return pointer ? [join(dirname(pointer), subfolder)] : [];
  });
  return [...new Set([main, ...worktrees])]
    .filter((root) => realPath(root) === root && repositoryOf(root).id === id)
    .map(checkoutOf);
}

/** The repository's folder in Bulkhead's home, which holds what `IN_REPOSITORY` lists. */
export function repositoryState({ root, home }: Pick<WorkspacePaths, 'root' | 'home'>): string {
  return homePath(home, 'repositories', repositoryOf(root).id);
}

function locate(top: string): { top: string; gitDir: string; commonDir: string } | undefined {
  const dotGit = join(top, '.git');
  const entry = lookAt(dotGit);
  if (!entry) return top === dirname(top) ? undefined : locate(dirname(top));
  if (entry.isDirectory()) return { top, gitDir: dotGit, commonDir: dotGit };
  const gitDir = pathIn(top, '.git', 'gitdir: ');
  const commonDir = gitDir && pathIn(gitDir, 'commondir');
  if (!gitDir || !commonDir || dirname(gitDir) !== join(commonDir, 'worktrees')) return undefined;
  return pathIn(gitDir, 'gitdir') === dotGit ? { top, gitDir, commonDir } : undefined;
}

function branchIn(gitDir: string): string | undefined {
  const head = textOf(join(gitDir, 'HEAD'));
  // A repository that keeps its refs in tables has `.invalid` here.
  return /^ref: refs\/heads\/([^.].*)/.exec(head)?.[1] ?? /^[0-9a-f]{7}/.exec(head)?.[0];
}

/** The real path that a file of git's names. */
function pathIn(folder: string, name: string, prefix = ''): string | undefined {
  const text = textOf(join(folder, name));
  return text && text.startsWith(prefix) ? realPath(resolve(folder, text.slice(prefix.length))) : undefined;
}

/** Empty for a link, a pipe, or anything else that git would not have written. */
function textOf(path: string): string {
  const entry = lookAt(path);
  if (!entry?.isFile() || entry.size > LONGEST_POINTER) return '';
  return orUndefined(() => readFileSync(path, 'utf8').replace(/[\r\n]+$/, '')) ?? '';
}

const lookAt = (path: string) => orUndefined(() => lstatSync(path, { throwIfNoEntry: false }));
const namesIn = (folder: string) => (orUndefined(() => readdirSync(folder)) ?? []).map((name) => join(folder, name));
