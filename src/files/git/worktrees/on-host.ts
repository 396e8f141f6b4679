// Makes and removes linked worktrees and submodules on the host. Git makes each git folder, and none of the sandbox's
// files goes into one.
import { mkdirSync, realpathSync, rmdirSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, relative } from 'node:path';
import { errnoOf } from '../../../base/errors';
import { removeFile } from '../../host/staging';
import { entryAt, HostTree, namesIn } from '../../host/tree';
import { ancestorsOf, isPlainPath, parentOf } from '../../names';
import { pointedFrom, textOf } from '../../rules/worktrees';
import { isOn } from '../config';
import type { HostRepo } from '../host-repo';
import type { HashName } from '../index-file';
import { isPrunable, linkedFolders, pointerNamedIn } from '../layout';
import type { RepoRecord } from '../repo-record';
import { GitError, gitIn, linesOf } from '../run';
import { headOf, SYMBOLIC, type RepoState } from '../state';

/** In the history, the key whose value says that a linked worktree exists. */
export const WORKTREE_KEY = 'worktree:';

/** Enough to make a linked worktree again. */
export interface WorktreeFacts {
  /** The workspace path of a repository that shares its refs. */
  parent: string;
  head?: string;
  commit?: string;
  /** What its index has, if that is not the commit's. */
  tree?: string;
}

/** Links `folder`, which has its files already. Git takes only an empty one, so it is given a stand-in of the same name. */
export async function addWorktree(parent: HostRepo, folder: string, facts: WorktreeFacts): Promise<void> {
  const { head, commit, tree = commit } = facts;
  const state = await parent.state();
  const start = commit ?? headOf(state.keys) ?? linesOf(await parent.git(['rev-list', '-1', '--all']))[0];
  if (!start) throw new GitError('a worktree needs a repository that has a commit');
  // What a deleted worktree left in this place would come to life again beside the new one.
  for (const stale of linkedFolders(parent.layout).filter((each) => pointerNamedIn(each) === `${folder}/.git`)) {
    if (!isPrunable(stale) || entryAt(`${stale}/modules`))
      throw new GitError(`your repository lists ${folder} already. If it is gone, run \`git worktree prune\` outside`);
    rmSync(stale, { recursive: true });
  }
  const scratch = parent.staging.newName();
  const standIn = `${scratch}/${basename(folder)}`;
  let gitDir: string | undefined;
  try {
    mkdirSync(scratch);
    const add = ['worktree', 'add', '--no-checkout', '--detach', '--', standIn, start];
    await parent.git(['-c', 'worktree.useRelativePaths=false', ...add]);
    gitDir = pointedFrom(`${standIn}/.git`, textOf(`${standIn}/.git`))!;
    const git = gitIn(parent.root, gitDir, { GIT_WORK_TREE: standIn });
    // A sparse checkout's index must start empty, or what it leaves out would count as hidden on purpose.
    if (!isOn(state.config, 'core.sparsecheckout')) await git(['read-tree', '--no-recurse-submodules', tree ?? start]);
    if (head?.startsWith(SYMBOLIC)) await git(['symbolic-ref', 'HEAD', head.slice(SYMBOLIC.length)]);
    writeFileSync(`${gitDir}/gitdir`, `${folder}/.git\n`);
    writePointer(folder, gitDir);
  } catch (error) {
    if (gitDir) rmSync(gitDir, { recursive: true, force: true });
    throw error;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

function writePointer(folder: string, gitDir: string): void {
  try {
    writeFileSync(`${folder}/.git`, `gitdir: ${gitDir}\n`, { flag: 'wx' });
  } catch (error) {
    throw new GitError(`your computer could not write ${folder}/.git (${errnoOf(error)})`);
  }
}

export async function factsOf(host: HostRepo, state: RepoState, parent: string): Promise<WorktreeFacts> {
  const [tree] = linesOf(await host.git(['write-tree'], { lenient: true }));
  return { parent, head: state.keys.get('ref:HEAD'), commit: headOf(state.keys), tree };
}

/** Takes away the pointer and the worktree's own git folder, as `git worktree remove` does once the files are gone. */
export function removeWorktree({ layout: { gitDir, commonDir, workTree } }: HostRepo): void {
  if (dirname(gitDir) !== `${commonDir}/worktrees`) throw new GitError('it is no linked worktree on your computer');
  removeFile(`${workTree}/.git`);
  rmSync(gitDir, { recursive: true, force: true });
}

export function removeIfEmpty(folder: string): void {
  if (entryAt(folder)?.kind === 'folder' && namesIn(folder)?.length === 0) rmdirSync(folder);
}

/** Makes an empty repository for the sandbox's to land in. False until the folder that it belongs in has landed. */
export async function createRepository(record: RepoRecord, hashName: HashName, enclosing?: HostRepo): Promise<boolean> {
  const { copy, path, prefix, site, others } = record;
  const { root } = copy.store;
  const tree = new HostTree(root);
  if (!tree.isFolder(parentOf(path)) || tree.look(path)) return false;
  const around =
    site && [...others.values()].filter(({ gitFolder }) => site.folder.startsWith(`${gitFolder}/modules/`));
  const start = Math.max(...(around ?? []).map(({ gitFolder }) => `${gitFolder}/modules/`.length));
  if (site && !enclosing) return false;
  // With no such place, the git folder lies in the submodule's own folder, which git accepts as well.
  const gitDir = site && placeForModule(enclosing!, site.folder.slice(start));
  if (gitDir) mkdirSync(dirname(gitDir), { recursive: true });
  const folder = `${root}/${prefix ?? path}`;
  const kind = prefix === undefined ? ['--bare'] : gitDir ? ['--separate-git-dir', gitDir] : [];
  // These overrule the user's defaults, and an older git ignores the one that it does not know.
  const formats = { GIT_DEFAULT_HASH: hashName, GIT_DEFAULT_REF_FORMAT: 'files' };
  await gitIn(root, undefined, formats)(['init', '--quiet', '--template=', ...kind, folder]);
  if (gitDir) await connectModule(root, folder, gitDir);
  return true;
}

/**
 * Where the submodule of this name belongs in its superproject's git folder. Undefined if that would be in or around
 * another one's, as git forbids, or where an earlier checkout's still is.
 */
function placeForModule({ layout: { gitDir } }: HostRepo, name: string): string | undefined {
  const [path, tree] = [`modules/${name}`, new HostTree(gitDir)];
  const isInTheWay = (above: string): boolean =>
    !!tree.look(`${above}/HEAD`) || (!!tree.look(above) && !tree.isFolder(above));
  const usable = isPlainPath(name) && /^[\w@+. /-]+$/.test(name) && !/(^|\/)\.|[. ](\/|$)/.test(name);
  return usable && !tree.look(path) && ![...ancestorsOf(path)].some(isInTheWay) ? tree.absolute(path) : undefined;
}

/** Makes the two ends of a new submodule relative, as `git submodule` leaves them. */
async function connectModule(root: string, folder: string, gitDir: string): Promise<void> {
  const real = realpathSync(gitDir);
  await gitIn(root, undefined)(['config', '--file', `${real}/config`, 'core.worktree', relative(real, folder)]);
  writeFileSync(`${folder}/.git`, `gitdir: ${relative(folder, real)}\n`);
}
