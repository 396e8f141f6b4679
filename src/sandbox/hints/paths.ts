// The hints about files. None may depend on whether a path that the sandbox names exists on the user's computer, so
// this file goes by spelling, the policy and what the guest says of its own files.
import { basename, dirname, join, relative, resolve } from 'node:path';
import { isWithin, type Environment, type WorkspacePaths } from '../../base/paths';
import { printable } from '../../base/text';
import type { Hint } from '../../control/api/hints';
import type { Policy } from '../../policy/types';
import type { Mention } from './mentions';
import { isOffLimits } from './off-limits';

export interface Surroundings {
  paths: WorkspacePaths;
  env: Environment;
  home: string;
  files: Pick<Policy['files'], 'read' | 'write'>;
  /** The repository's top, where that is above the workspace and not in the sandbox. */
  top?: string;
  /** Whether `files.write` could have it. */
  mayWriteTop?: boolean;
  /** The sandbox is on this machine, so `files.read` works for any path. */
  local: boolean;
  hostTools: boolean;
  /** Whether `sudo` works, or would with `system.admin`. Absent on a tier that has no root. */
  sudo?: 'on' | 'off';
}

/** Where people keep files, besides their home and the project's neighbourhood. */
const DATA_FOLDERS = ['/opt', '/srv', '/mnt', '/media', '/data', '/home', '/Users', '/Volumes'];
const SYSTEM = /^\/(usr|bin|sbin|lib\w*|etc|var|opt|nix|home\/linuxbrew)(\/|$)/;
const MANIFEST = /\/(package\.json|go\.mod|Cargo\.toml|pyproject\.toml|pom\.xml)$/;
/** The sandbox has these folders, for its decoys and its tools, but none of the user's files in them. */
const MADE_IN_HOME = ['.ssh', '.aws', '.config'];
const TEMPORARY = ['/', '/tmp', '/var/tmp'];
/** What tools make in any home for themselves. */
const TOOLS_OWN =
  /^(go|R|sdk|snap|Library|node_modules|nltk_data|perl5|(micro|mini|ana)(mamba|conda|forge)\d*|\.(cache|npm|local|cargo|m2|gradle))$/;
const NEEDS_ROOT =
  /\bsudo: (command )?not found|^sudo: .*(no new privileges|setuid|effective uid|owned by uid|has no root)|are you root\?|requires superuser|read only lock file|^E: .*\/var\/(lib|cache)\/(dpkg|apt)/m;
/** Where the system can be written, apt's other errors about its folders have other causes. */
const LACKS_ROOT = /are you root\?|requires superuser|^E: .*\(13: Permission denied\)/m;

const OWN_HOME: Hint = {
  why: "The sandbox has a home folder of its own, without the settings and logins on the user's computer.",
};

/** `nearest` is the longest start of the path that exists in the sandbox. */
export function hintForPath(mention: Mention, nearest: string, around: Surroundings): Hint | undefined {
  const { path, fault } = mention;
  const { paths, files, home, top } = around;
  if ([paths.root, ...files.write].some((folder) => isWithin(folder, path))) return undefined;
  const readable = files.read.find((folder) => isWithin(folder, path));
  if (readable !== undefined) {
    if (fault === 'missing') return undefined;
    return grant('write', readable, 'is read-only in the sandbox', around);
  }
  // These exist only to lead to a mount. In any other folder, the sandbox sees all that there is.
  const mounts = [paths.root, ...files.read, ...files.write, ...MADE_IN_HOME.map((name) => join(home, name))];
  const leadsToMount = mounts.some((mount) => isWithin(nearest, mount));
  const isNear = isWithin(home, path) || isBesideProject(path, paths.root);
  if (fault === 'read-only' && (isNear ? !leadsToMount : SYSTEM.test(path))) return readOnlySystem(around);
  if (fault === 'missing') {
    if (nearest === path || !(leadsToMount || DATA_FOLDERS.includes(nearest))) return undefined;
    if (!isNear && !DATA_FOLDERS.some((folder) => isWithin(folder, path))) return undefined;
  } else if (/^\/(proc|sys|dev)\//.test(path)) return undefined;
  if (top !== undefined && isWithin(top, path)) return belowTop(top, around);
  const inHome = isWithin(home, path) ? relative(home, path).split('/')[0]! : '';
  if (TOOLS_OWN.test(inHome)) return undefined;
  if (inHome.startsWith('.')) return mention.writing ? undefined : OWN_HOME;
  if (isOffLimits(path, paths, around.env)) return undefined;
  return outside(mention, around);
}

function isBesideProject(path: string, root: string): boolean {
  let common = dirname(root);
  while (!isWithin(common, path)) common = dirname(common);
  return !TEMPORARY.includes(common);
}

function outside({ path, writing, relative: fromProject }: Mention, around: Surroundings): Hint | undefined {
  const parent = dirname(around.paths.root);
  // A sibling repository is needed whole. In the home folder, a sibling may as well be all of the user's documents.
  const isSibling = isWithin(parent, path) && (fromProject || ![around.home, ...TEMPORARY].includes(parent));
  const project = MANIFEST.test(path) ? dirname(path) : undefined;
  const sibling = isSibling ? join(parent, relative(parent, path).split('/')[0]!) : project;
  if (!writing && around.local)
    return grant('read', sibling ?? path, 'is outside the workspace, so the sandbox does not have it', around);
  const folder =
    sibling === path && basename(path).includes('.') ? undefined : (sibling ?? (writing ? dirname(path) : undefined));
  return (
    (folder === undefined ? undefined : grant('write', folder, 'is outside the workspace', around)) ?? {
      why: `${path} is outside the workspace, where this sandbox cannot reach. Use a path in the project.`,
    }
  );
}

function grant(right: 'read' | 'write', path: string, fact: string, { paths, env }: Surroundings): Hint | undefined {
  if (isOffLimits(path, paths, env) || DATA_FOLDERS.includes(path)) return undefined;
  const [verb, button] = right === 'read' ? ['read', 'Allow Reading'] : ['read and change', 'Allow Changes'];
  return {
    why: `${path} ${fact}.`,
    mend: { purpose: `To let commands ${verb} it`, args: ['allow', `--${right}`, path], button, grants: path },
  };
}

/** What a failure's words say, whatever paths they name. */
export function hintsForWords(output: string, around: Surroundings): Hint[] {
  return [
    ...(around.top !== undefined && /not a git repository/i.test(output) ? [belowTop(around.top, around)] : []),
    ...((around.sudo === 'on' ? LACKS_ROOT : NEEDS_ROOT).test(output) ? [readOnlySystem(around)] : []),
  ];
}

function readOnlySystem({ hostTools, sudo }: Surroundings): Hint {
  if (sudo === 'on') return { why: 'That needs root. Put `sudo` in front: in this sandbox it needs no password.' };
  const why = "The sandbox's system is read-only and has no sudo, but ~/.local can be written.";
  if (!hostTools) {
    const purpose = 'To let commands use sudo and install system packages in the sandbox';
    return { why, mend: { purpose, args: ['allow', '--admin'], button: 'Allow sudo' } };
  }
  const other = sudo ? '`system.admin` gives it sudo, on an image' : 'Another tier has sudo, with `system.admin`';
  const purpose = "To pick up what was installed on the user's computer instead";
  return { why: `${why} ${other}.`, mend: { purpose, args: ['stop'], button: 'Stop Sandbox' } };
}

function belowTop(top: string, { mayWriteTop }: Surroundings): Hint {
  const purpose = 'To work in the whole repository';
  return {
    why: `The workspace is below its repository's top, so git and the other files of ${printable(top)} are not in the sandbox.`,
    mend: mayWriteTop
      ? { purpose, args: ['allow', '--write', top], button: 'Allow Changes', grants: top }
      : { purpose, args: ['shell', '--workspace', top], button: 'Open Repository', opens: top },
  };
}

/** For something new in the home folder or beside the project. */
export function hintForStray(path: string, { paths, env, home, files }: Surroundings): Hint | undefined {
  if (files.write.some((folder) => isWithin(folder, path))) return undefined;
  const isWatched = dirname(path) === home || isWithin(dirname(path), dirname(paths.root));
  if (resolve(path) !== path || !isWatched || TOOLS_OWN.test(basename(path))) return undefined;
  if (isOffLimits(path, paths, env)) return undefined;
  return {
    why: `${path} was written outside the project, so it stays in the sandbox and will not reach the user's computer.`,
    mend: {
      purpose: 'To copy it into the project',
      args: ['run', '--', 'cp', '-Rn', path, '.'],
      button: 'Copy into Project',
      harmless: true,
    },
  };
}
