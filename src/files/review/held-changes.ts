import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { HostTree } from '../host/tree';
import { unitOf } from '../host/units';
import { ancestorsOf, isAtOrBelow } from '../names';
import type { Comparison } from '../types';
import { digestOf, type Hold } from './holds';
import { compareSides } from './preview';
import type { Store } from './store';

/** The holds at or below the paths, which the user is about to see. */
export function listHeld(store: Store, paths?: string[]): Hold[] {
  const all = store.holds.list();
  const listed = all.filter(({ path }) => paths?.some((each) => isAtOrBelow(each, path)) ?? true);
  store.shownHolds.noteList(listed, listed.length === all.length);
  return listed;
}

export function compareHeld(store: Store, path: string, digest?: string): Comparison {
  const hold = store.holds.all.get(path);
  if (!hold) throw nothingHeld(path);
  if (digest !== undefined && digest !== digestOf(hold))
    throw new BulkheadError(`The sandbox has changed ${printable(path)} again.`, 'Open its diff again.', 'stale');
  store.shownHolds.noteDiff(hold);
  if (hold.git) return { before: hold.git.before, after: hold.git.after };
  const tree = new HostTree(store.root);
  const [present, { version }] = [tree.entry(path), hold];
  const after = version && { version, content: store.holds.contentOf(version) };
  // Against the real file, every secret would show, as replaced.
  if (hold.dotenv) return { ...compareSides(undefined, after), before: present && hold.dotenv.given };
  return compareSides(present && { version: present, content: tree.absolute(path) }, after);
}

/** The holds at or below the paths, and the folders that are held only for their sake. */
export function selectHeld(store: Store, paths: string[] | undefined): { shown: Hold[]; all: Hold[] } {
  const holds = [...store.holds.all.values()];
  const named = new Set(paths);
  // The files of one database are answered together.
  const tree = new HostTree(store.root);
  const unit = (path: string): string => unitOf(path, (other) => store.holds.all.has(other) || !!tree.entry(other));
  const units = new Set([...named].filter((path) => store.holds.all.has(path)).map(unit));
  for (const { path } of units.size > 0 ? holds : []) if (units.has(unit(path))) named.add(path);
  // A repository's hooks and configuration are reviewed apart from its commits.
  const isChosen = ({ path, git }: Hold): boolean =>
    !paths ||
    named.has(path) ||
    named.has('') ||
    [...ancestorsOf(path)].some((above) => named.has(above) && !(git?.repo === above && store.holds.all.has(above)));
  for (const path of named)
    if (!store.holds.all.has(path) && !holds.some((hold) => isAtOrBelow(path, hold.path))) throw nothingHeld(path);
  const listed = store.holds.list();
  const shown = listed.filter(isChosen);
  const parentsOf = (some: Hold[]): Set<string> => new Set(some.flatMap(({ path }) => [...ancestorsOf(path)]));
  const [needed, stillNeeded] = [parentsOf(shown), parentsOf(listed.filter((hold) => !isChosen(hold)))];
  return {
    shown,
    all: holds.filter(
      (hold) => isChosen(hold) || (hold.folder && needed.has(hold.path) && !stillNeeded.has(hold.path)),
    ),
  };
}

function nothingHeld(path: string): BulkheadError {
  return new BulkheadError(
    `Nothing is held at ${printable(path || '.')}.`,
    'Run `bulkhead changes` to see what is.',
    'not-held',
  );
}
