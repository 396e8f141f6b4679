import { createHash } from 'node:crypto';
import { join, relative } from 'node:path';
import { BulkheadError, messageOf } from '../../base/errors';
import { findProgram, pathOutside } from '../../base/programs';
import { readSettings } from '../../files/git/config';
import { findLayout, type Layout } from '../../files/git/layout';
import { executedPaths } from '../../files/git/executed-paths';
import { gitIn, type Git } from '../../files/git/run';
import { ancestorsOf, below, decodeName } from '../../files/names';
import { readRegular } from '../../files/host/tree';

const MAX_BYTES = 1024 * 1024;

export interface Repository {
  /** Its work tree, relative to the workspace. */
  folder: string;
  layout: Layout;
  git: Git;
}

/** The project's repositories that hold a path, nearest first. */
export function repositoriesAround(root: string, name: string): Repository[] {
  if (!findProgram('git', { PATH: pathOutside(root, process.env.PATH) })) return [];
  return [...ancestorsOf(name), ''].flatMap((folder) => {
    const layout = findLayout(root, below(folder, '.git'));
    return layout ? [{ folder, layout, git: gitIn(root, layout.gitDir) }] : [];
  });
}

/**
 * Whether git already holds this very content, so that hiding the file would hide nothing.
 * Being tracked is not enough: a command in the sandbox can stage a file of its own under that name.
 */
export async function isInGit(root: string, name: string): Promise<boolean> {
  const [nearest] = repositoriesAround(root, name);
  const content = readRegular(join(root, name), MAX_BYTES);
  if (!nearest || !content) return false;
  const staged = `:0:${relative(join(root, nearest.folder), join(root, name))}`;
  const id = (await nearest.git(['rev-parse', '--verify', '--quiet', staged], { lenient: true })).toString().trim();
  const hash = createHash(id.length === 64 ? 'sha256' : 'sha1');
  return hash.update(`blob ${content.length}\0`).update(content).digest('hex') === id;
}

/** What a repository's hooks and settings run, and the links that it tracks. All are absolute. */
export async function powersOf(
  root: string,
  { folder, layout, git }: Repository,
): Promise<Record<'runs' | 'links', string[]>> {
  try {
    const [settings, index] = await Promise.all([readSettings(git), git(['ls-files', '--stage', '-z'])]);
    const links = [...decodeName(index).matchAll(/(?:^|\0)120000 [^\t]*\t([^\0]*)/g)];
    return { runs: executedPaths(layout, settings), links: links.map(([, name = '']) => join(root, folder, name)) };
  } catch (error) {
    throw new BulkheadError(
      `Bulkhead cannot tell which files git runs in ${join(root, folder)}: ${messageOf(error)}`,
      'Repair the repository, or make the change with a shell command.',
    );
  }
}
