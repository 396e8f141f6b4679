import { basename, dirname, isAbsolute, join } from 'node:path';
import { BulkheadError } from '../base/errors';
import { destinationOf, identityAt } from '../base/paths';
import { entryAt } from '../files/host/tree';

const MAX_LINKS = 40;

export interface Way {
  /** The whole path as it read at each link. A name can hide or guard what it leads to. */
  through: string[];
  /** Where a write would land, whether or not anything is there yet. */
  end: string;
}

/** Follows an absolute path as the kernel does, one name at a time. */
export function followLinks(path: string): Way {
  const through: string[] = [];
  const rest = path.split('/');
  let at = '/';
  for (let name = rest.shift(); name !== undefined; name = rest.shift()) {
    const next = join(at, name);
    const entry = entryAt(next);
    if (entry?.kind !== 'link') {
      at = next;
      continue;
    }
    if (through.push(join(next, ...rest)) > MAX_LINKS)
      throw new BulkheadError(`The links in ${path} lead in a circle.`, 'Remove one of them.');
    rest.unshift(...entry.id.split('/'));
    if (isAbsolute(entry.id)) at = '/';
  }
  // On a disk that ignores letter case, one folder answers to many spellings.
  return { through, end: destinationOf(at) };
}

/**
 * Spells a path from the nearest of these folders that it lies in, whatever name it has for that folder. A bind mount,
 * or a firmlink on macOS, is a second name that `realpath` keeps.
 */
export function respellingBy(folders: string[]): (path: string) => string {
  const known = new Map(folders.toReversed().map((folder) => [identityAt(folder), folder]));
  known.delete(undefined);
  const respell = (path: string): string =>
    known.get(identityAt(path)) ?? (path === '/' ? path : join(respell(dirname(path)), basename(path)));
  return respell;
}
