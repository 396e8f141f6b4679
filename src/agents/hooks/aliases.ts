import { join, relative } from 'node:path';
import { isWithin } from '../../base/paths';
import { entryAt, namesIn } from '../../files/host/tree';
import { ancestorsOf, below, isAtOrBelow } from '../../files/names';
import { foldPath, type Classifier } from '../../files/rules/patterns';
import { followLinks } from '../links';
import { powersOf, repositoriesAround } from './repositories';

/** Enough for `.claude/skills/NAME/SKILL.md`, without a walk through a whole worktree or environment. */
const SEARCH_DEPTH = 3;

/**
 * Gives, for a path, the held configuration that points to it: a link such as `.vscode`, or a setting of git's.
 *
 * The gate meets every link as it scans the project. A hook has no time for that, so it looks at the links that git
 * tracks, and at those in the held folders beside each of the parents of `names`.
 */
export async function findAliases(
  root: string,
  names: string[],
  classifier: Classifier,
): Promise<(name: string) => string | undefined> {
  const sources = new Map<string, string>();
  const sourceOf = (name: string): string | undefined => {
    const folded = foldPath(name);
    return [...sources].find(([target]) => isAtOrBelow(target, folded))?.[1];
  };
  const isGuarded = (name: string): boolean => Boolean(classifier.heldAsLink(name)?.builtIn || sourceOf(name));

  const add = (source: string, target: string): void => {
    const name = relative(root, target);
    if (name === '' || !isWithin(root, target) || sources.has(foldPath(name))) return;
    sources.set(foldPath(name), source);
    search(name);
  };
  const search = (name: string, depth = SEARCH_DEPTH): void => {
    const path = join(root, name);
    const kind = entryAt(path)?.kind;
    if (kind === 'link' && isGuarded(name)) for (const target of targetsOf(path)) add(name, target);
    if (kind === 'folder' && depth > 0) for (const inner of namesIn(path) ?? []) search(below(name, inner), depth - 1);
  };

  const repositories = new Map(
    names.flatMap((name) => repositoriesAround(root, name)).map((each) => [each.folder, each]),
  );
  for (const repository of repositories.values()) {
    const { runs, links } = await powersOf(root, repository);
    for (const path of runs) add(`${below(repository.folder, '.git')}'s configuration`, path);
    for (const path of links) search(relative(root, path), 0);
  }
  for (const folder of new Set(names.flatMap((name) => [...ancestorsOf(name), '']))) {
    const inner = (namesIn(join(root, folder)) ?? []).filter(
      (name) => name !== '.git' && classifier.heldAsLink(name)?.builtIn,
    );
    for (const name of inner) search(below(folder, name));
  }
  return sourceOf;
}

function targetsOf(link: string): string[] {
  try {
    const { through, end } = followLinks(link);
    return [...through.slice(1), end];
  } catch {
    // A circle of links leads to no file.
    return [];
  }
}
