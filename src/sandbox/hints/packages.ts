// What is said where the sandbox has a system of its own, so that each side installs its own packages.
import { relative } from 'node:path';
import { isWithin } from '../../base/paths';
import { printable } from '../../base/text';
import type { Hint } from '../../control/api/hints';
import { ancestorsOf, below, parentOf } from '../../files/names';
import type { Scope } from '../../files/rules/scope';
import { installInside, lockFilesFor, ownInstalls, type OwnInstall } from '../../files/sync/packages/own-install';
import type { Failure } from './hint';

/** For each folder of packages, how tools say that it lacks something. The last of Node's is a script's program. */
const LACKS: Record<string, RegExp> = {
  node_modules:
    /(Cannot find (module|package)|Failed to resolve import) ['"][@\w]|node_modules\/\.bin\/\S+: (not found|No such)|^> .*\n+\S*sh: (\d+: |line \d+: )?[\w.-]+: (command )?not found/m,
  '.venv': /No module named |venv\/bin\/\S+: (not found|No such)/,
};

/** Where to run an install, unless that is the project's top. */
export function placeOf({ lockFile }: OwnInstall): string {
  return parentOf(lockFile) === '' ? '' : ` in ${printable(parentOf(lockFile), 200)}`;
}

export function toInstallInside(install: OwnInstall): string {
  return `run \`${installInside(install)}\`${placeOf(install)} inside the sandbox`;
}

/** `isInCopy` keeps the hint from telling of a file that only the user's computer has. */
export function hintsForPackages(
  { cwd, output }: Failure,
  root: string,
  scope: Scope,
  isInCopy: (path: string) => boolean,
): Hint[] {
  if (scope.follows || !isWithin(root, cwd)) return [];
  const here = relative(root, cwd);
  const places = new Set([here, ...ancestorsOf(here), '']);
  return Object.entries(LACKS).flatMap(([name, words]) => {
    if (!words.test(output)) return [];
    const lockFiles = [...places].flatMap((place) => lockFilesFor(below(place, name))).filter(isInCopy);
    const [install] = ownInstalls(root, scope, lockFiles);
    const why = "The sandbox has a system of its own, so it does not use the packages on the user's computer.";
    return install ? [{ why: `${why} To install the project's, ${toInstallInside(install)}.` }] : [];
  });
}
