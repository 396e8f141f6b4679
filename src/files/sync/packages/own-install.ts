import { HostTree, readRegular } from '../../host/tree';
import { below, nameOf, parentOf } from '../../names';
import { PRIVATE } from '../../rules/patterns';
import type { Scope } from '../../rules/scope';

const MAX_LOCK_BYTES = 64 * 1024 ** 2;

/** `FOLDER` is the name of the folder that an install fills. The one for outside runs no package's script. */
interface Installs {
  inside: string;
  outside?: string;
}

const NPM = { inside: 'npm install', outside: 'npm install --ignore-scripts' };
const INSTALLS: Record<string, Installs> = {
  'package-lock.json': NPM,
  'npm-shrinkwrap.json': NPM,
  'pnpm-lock.yaml': {
    inside: 'pnpm install',
    outside: 'pnpm install --frozen-lockfile --ignore-scripts --ignore-pnpmfile',
  },
  'yarn.lock': { inside: 'yarn install', outside: 'yarn install --frozen-lockfile --ignore-scripts' },
  'bun.lock': { inside: 'bun install', outside: 'bun install --frozen-lockfile --ignore-scripts' },
  'uv.lock': { inside: 'uv sync', outside: 'uv sync --frozen --inexact --no-build --no-install-workspace' },
  'poetry.lock': { inside: 'poetry install' },
  'Pipfile.lock': { inside: 'pipenv sync' },
  'pdm.lock': { inside: 'pdm sync' },
  'requirements.txt': {
    inside: 'python3 -m venv FOLDER && FOLDER/bin/pip install -r requirements.txt',
    outside: 'FOLDER/bin/python -I -m pip install --only-binary :all: -r requirements.txt',
  },
};
const YARN_BERRY = 'yarn install --immutable --mode=skip-build';

/** A folder of packages that each side must install for itself, and the lock file that says what belongs in it. */
export interface OwnInstall {
  folder: string;
  lockFile: string;
  /** A line of `sh`, to run beside the lock file. It has no text of the sandbox's. Some tools have no such install. */
  command?: string;
}

export function isLockFile(path: string): boolean {
  return Object.hasOwn(INSTALLS, nameOf(path));
}

/** Where the lock files of a folder of packages would be, the likeliest first. */
export function lockFilesFor(folder: string): string[] {
  const { lockFiles = [] } = PRIVATE.find(({ pattern }) => pattern === nameOf(folder)) ?? {};
  return lockFiles.map((name) => below(parentOf(folder), name));
}

/** The line that fills the sandbox's folder. */
export function installInside({ folder, lockFile }: OwnInstall): string {
  return INSTALLS[nameOf(lockFile)]!.inside.replaceAll('FOLDER', nameOf(folder));
}

/** One for each folder that these lock files fill. `made` is a folder that the sandbox is known to have. */
export function ownInstalls(root: string, scope: Scope, lockFiles: Iterable<string>, made?: string): OwnInstall[] {
  if (scope.follows) return [];
  const tree = new HostTree(root);
  const installs = new Map<string, OwnInstall>();
  for (const lockFile of lockFiles) {
    const name = nameOf(lockFile);
    const folders = PRIVATE.filter((row) => row.lockFiles?.includes(name)).map(({ pattern }) =>
      below(parentOf(lockFile), pattern),
    );
    const folder = folders.find((each) => tree.isFolder(each)) ?? made ?? folders[0];
    if (!folder || installs.has(folder) || !tree.entry(lockFile)) continue;
    if (!scope.classifier.private(folder, () => true)?.builtIn) continue;
    const isBerry =
      name === 'yarn.lock' && readRegular(tree.absolute(lockFile), MAX_LOCK_BYTES)?.includes('\n__metadata:');
    const install = isBerry ? YARN_BERRY : INSTALLS[name]?.outside;
    const create = install?.includes('FOLDER') && !tree.isFolder(folder) ? 'python3 -I -m venv FOLDER && ' : '';
    const command = install && (create + install).replaceAll('FOLDER', nameOf(folder));
    installs.set(folder, { folder, lockFile, command });
  }
  return [...installs.values()];
}

/** For the folders that the sandbox has made, and that the host has no counterpart of. */
export function firstInstalls(root: string, scope: Scope, made: Iterable<string>): OwnInstall[] {
  const tree = new HostTree(root);
  return [...made]
    .flatMap((folder) => ownInstalls(root, scope, lockFilesFor(folder), folder))
    .filter(({ folder }) => !tree.entry(folder));
}
