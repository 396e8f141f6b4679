import { HostTree, readRegular } from '../../host/tree';
import { below, nameOf, parentOf } from '../../names';
import { PRIVATE } from '../../rules/patterns';
import type { Scope } from '../../rules/scope';

const MAX_LOCK_BYTES = 64 * 1024 ** 2;
const NPM = 'npm install --ignore-scripts';

/** For a lock file, the install that runs no package's script. `FOLDER` is the name of the folder that it fills. */
const INSTALLS: Record<string, string> = {
  'package-lock.json': NPM,
  'npm-shrinkwrap.json': NPM,
  'pnpm-lock.yaml': 'pnpm install --frozen-lockfile --ignore-scripts --ignore-pnpmfile',
  'yarn.lock': 'yarn install --frozen-lockfile --ignore-scripts',
  'bun.lock': 'bun install --frozen-lockfile --ignore-scripts',
  'uv.lock': 'uv sync --frozen --inexact --no-build --no-install-workspace',
  'requirements.txt': 'FOLDER/bin/python -I -m pip install --only-binary :all: -r requirements.txt',
};
const YARN_BERRY = 'yarn install --immutable --mode=skip-build';

/** A folder of packages that cannot come back, and that a changed lock file leaves out of date on the host. */
export interface OwnInstall {
  folder: string;
  lockFile: string;
  /** A line of `sh`, to run beside the lock file. It has no text of the sandbox's. Some tools have no such install. */
  command?: string;
}

export function ownInstalls(root: string, scope: Scope, landed: Iterable<string>): OwnInstall[] {
  if (scope.follows) return [];
  const tree = new HostTree(root);
  return [...landed].flatMap((lockFile) => {
    const name = nameOf(lockFile);
    const folders = PRIVATE.filter(({ lockFiles }) => lockFiles?.includes(name)).map(({ pattern }) =>
      below(parentOf(lockFile), pattern),
    );
    const folder = folders.find((each) => tree.isFolder(each)) ?? folders[0];
    if (!folder || !tree.entry(lockFile) || !scope.classifier.private(folder, () => true)?.builtIn) return [];
    const isBerry =
      name === 'yarn.lock' && readRegular(tree.absolute(lockFile), MAX_LOCK_BYTES)?.includes('\n__metadata:');
    const install = isBerry ? YARN_BERRY : INSTALLS[name];
    const create = install?.includes('FOLDER') && !tree.isFolder(folder) ? 'python3 -I -m venv FOLDER && ' : '';
    return [{ folder, lockFile, command: install && (create + install).replaceAll('FOLDER', nameOf(folder)) }];
  });
}
