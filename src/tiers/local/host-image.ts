import { existsSync, lstatSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { destinationOf, isWithin, namesOf, userHome, type Environment, type WorkspacePaths } from '../../base/paths';
import { identityOf } from '../identity';
import { expand } from './expand';
import {
  lastingPath,
  PREFIX_PARTS,
  PREFIX_SHAPES,
  SYSTEM_FOLDERS,
  SYSTEM_PARTS,
  SYSTEM_SECRETS,
  TOOLCHAIN_VARIABLES,
  VERSION_MANAGERS,
} from './toolchains';

const MAX_SINGLE_PROGRAMS = 100;
const PYTHON_PACKAGE = /-\d.*\.(whl|tar\.gz)$/;

/** `"image": "host"`: the host's tools, and as little as possible of what lies beside them. */
export interface HostImage {
  /** Shown read-only. None lies within another. */
  paths: string[];
  masked: string[];
  /** Top-level links, such as `/bin` to `usr/bin`. */
  links: Record<string, string>;
}

export function planHostImage(env: Environment, workspace: WorkspacePaths): HostImage {
  const home = resolve(userHome(env));
  const system = SYSTEM_FOLDERS.filter((path) => existsSync(path));
  const linked = system.filter((path) => lstatSync(path).isSymbolicLink());
  const managers = VERSION_MANAGERS.flatMap(({ variable, folder, parts }) => {
    const moved = variable && env[variable];
    return (moved && isAbsolute(moved) ? [resolve(moved)] : expand(home, folder)).map((root) => ({ root, parts }));
  });
  const known = [
    ...SYSTEM_PARTS.flatMap((pattern) => expand('/', pattern)),
    ...managers.flatMap(({ root, parts }) => expand(root, parts)),
  ];
  const isNew = (path: string): boolean => ![...system, ...known].some((shown) => isWithin(shown, path));
  // A path that holds the user's home or Bulkhead's is no toolchain, and the project arrives by the file gate.
  const state = [workspace.home, dirname(workspace.socket)].flatMap(namesOf);
  const secrets = [...namesOf(home), ...state];
  const isSafe = (path: string): boolean =>
    namesOf(path).every(
      (name) =>
        !secrets.some((secret) => isWithin(name, secret)) &&
        ![workspace.root, ...state].some((folder) => isWithin(folder, name)),
    );
  assertOutside(system, secrets, identityOf(env).home);
  const searched = searchFolders(env).filter((folder) => isNew(folder) && isSafe(folder));
  const others = searched.flatMap((folder) => toolsIn(folder, home));
  const shown = [...known, ...others, ...wheelhouses(env)].filter(
    (path) => isSafe(path) && !system.some((top) => isWithin(top, path)),
  );
  return {
    paths: outermost([...system.filter((path) => !linked.includes(path)), ...shown]),
    masked: SYSTEM_SECRETS.flatMap((pattern) => expand('/', pattern)).filter((path) => lstatSync(path).isFile()),
    links: Object.fromEntries(linked.map((path) => [path, readlinkSync(path)])),
  };
}

/** The system folders are shown whole, but for the place where the private home is mounted. */
function assertOutside(system: string[], secrets: string[], home: string): void {
  for (const secret of secrets.filter((path) => !isWithin(home, path))) {
    const top = system.find((folder) => isWithin(folder, secret));
    if (!top) continue;
    throw new BulkheadError(
      `"image": "host" shows ${top}, and so would show ${secret}, which no sandbox may see.`,
      `Keep BULKHEAD_HOME outside ${top}. If that is your home folder, set HOME to this path rather than to a link.`,
    );
  }
}

function searchFolders(env: Environment): string[] {
  const named = TOOLCHAIN_VARIABLES.flatMap((variable) => (env[variable] ? [join(env[variable], 'bin')] : []));
  return (
    [...lastingPath(env.PATH).split(':'), ...named]
      // conda's launcher runs the Python beside it.
      .map((folder) => folder.replace(/\/condabin\/?$/, '/bin'))
      .filter((folder) => isAbsolute(folder) && !isWindowsDrive(folder) && isFolder(folder))
      .map((folder) => resolve(folder))
  );
}

/** pip's folders of packages are shown as its installed ones are, unless they hold anything else. */
function wheelhouses(env: Environment): string[] {
  return (env.PIP_FIND_LINKS ?? '')
    .split(/\s+/)
    .map((link) => link.replace(/^file:\/\//, ''))
    .filter(
      (folder) => isAbsolute(folder) && isFolder(folder) && listed(folder).every((name) => PYTHON_PACKAGE.test(name)),
    )
    .map((folder) => resolve(folder));
}

/** WSL puts Windows' folders on `PATH`. Their programs cannot run inside. */
function isWindowsDrive(folder: string): boolean {
  return /^\/mnt\/[a-z]\//.test(folder);
}

/** A folder of programs, and the libraries beside it when it is the `bin` of an installation. */
function toolsIn(folder: string, home: string): string[] {
  const prefix = dirname(folder);
  if (basename(folder) !== 'bin' || namesOf(prefix).some((name) => isGeneral(name, home))) return programsIn(folder);
  const shape = PREFIX_SHAPES.find(({ marker }) => existsSync(join(prefix, marker)));
  const beside = expand(prefix, shape?.parts ?? PREFIX_PARTS).filter((path) => path !== folder);
  return [...programsIn(folder), ...beside];
}

/** These hold far more than one installation. `.local` may be another account's, as under `sudo`. */
function isGeneral(prefix: string, home: string): boolean {
  const own = [home, join(home, '.local')].map(destinationOf);
  return basename(prefix) === '.local' || [...own, '/', '/opt', '/var'].includes(prefix);
}

/** A folder that holds anything but programs is shown one program at a time: the rest may be a token. */
function programsIn(folder: string): string[] {
  const entries = listed(folder).map((name) => join(folder, name));
  const programs = entries.filter((path) => {
    const stats = existsSync(path) ? statSync(path) : undefined;
    return stats?.isFile() && (stats.mode & 0o111) !== 0;
  });
  const onlyPrograms = entries.every((path) => programs.includes(path) || lstatSync(path).isSymbolicLink());
  return onlyPrograms || programs.length > MAX_SINGLE_PROGRAMS ? [folder] : programs;
}

function listed(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch {
    return [];
  }
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

export function outermost(paths: string[]): string[] {
  const unique = [...new Set(paths)].sort();
  return unique.filter((path) => !unique.some((other) => other !== path && path.startsWith(`${other}/`)));
}
