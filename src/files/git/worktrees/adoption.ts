// Finds the linked worktrees and submodules that the sandbox has made, and places the host's worktrees inside.
import { basename, dirname } from 'node:path';
import { entryAt, HostTree, readRegular } from '../../host/tree';
import { nameOf, native, parentOf } from '../../names';
import { isInGitFolder } from '../../rules/guards';
import type { CopyView } from '../../sync/repositories';
import type { Reported } from '../../sync/transport/sandbox-files';
import type { HostRepo } from '../host-repo';
import type { Repo } from '../repo';
import type { RepoRecord, Site } from '../repo-record';
import { pointerOf, siteAt, siteFor, targetOf } from './pointers';

const MAX_POINTER_BYTES = 8192;

/** Where a reported `.git` file leads, if that is a place for a git folder within one that the host knows. */
export function siteNamedBy(
  copy: CopyView,
  { path, version, staged }: Reported,
  records: RepoRecord[],
): Site | undefined {
  if (nameOf(path) !== '.git' || path === '.git' || version?.kind !== 'file' || !staged) return undefined;
  const target = targetOf(copy.store.root, path, readRegular(staged, MAX_POINTER_BYTES));
  const others = records.filter((record) => record.path !== path && record.gitFolder !== target);
  return target === undefined ? undefined : siteAt(target, others);
}

/** Whether the host has nothing in the place of a new `.git`. */
export function isFree({ scope, store }: CopyView, path: string): boolean {
  const plain = typeof native(path) === 'string' && !/\p{Cc}/u.test(path) && !isInGitFolder(parentOf(path));
  return plain && scope.placeOf(path) === 'synced' && !new HostTree(store.root).look(path);
}

/** The worktrees outside the project that a git folder lists, by the paths of their pointers. */
export function listedOutside(holder: RepoRecord): Map<string, Site> {
  const found = new Map<string, Site>();
  for (const name of holder.files.versions.keys()) {
    if (nameOf(name) !== 'gitdir') continue;
    const folder = parentOf(`${holder.path}/${name}`);
    const pointer = pointerOf(holder.copy.store.root, folder, holder.files.read(name));
    const others = [...holder.others.values()].filter(({ gitFolder }) => gitFolder !== folder);
    const site = pointer?.startsWith('../') ? siteAt(folder, others) : undefined;
    if (site?.parent !== undefined) found.set(pointer!, site);
  }
  return found;
}

/** Whether a repository of the host's can be a linked worktree inside. One with settings of its own stays a plain folder. */
export function canBeLinked({ path, host }: Repo): boolean {
  if (!host || path === '.git' || nameOf(path) !== '.git') return false;
  const { gitDir, commonDir } = host.layout;
  return dirname(gitDir) === `${commonDir}/worktrees` && !entryAt(`${gitDir}/config.worktree`)?.size;
}

/** Where a worktree of the host's goes inside: into the git folder of the project's checkout of the same repository. */
export function siteForHosts(repo: Repo, { layout }: HostRepo, repos: Repo[]): Site | undefined {
  if (!canBeLinked(repo)) return undefined;
  const parent = repos.find(({ path, record, host }) => {
    if (record.stage !== 'seeded' || record.parent || host?.layout.commonDir !== layout.commonDir) return false;
    return path === '.git' || host.layout.gitDir === layout.commonDir;
  });
  return parent && siteFor(repo.record, parent.record, basename(layout.gitDir));
}
