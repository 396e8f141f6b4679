// `files.write`: folders beside the project, each with a copy and a gate of its own. The top of the project's own
// repository may be one too. Its copy then has the project in it, so that one gate judges all that a commit touches.
import { statSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { BulkheadError } from '../../base/errors';
import {
  enclosing,
  folderId,
  isWithin,
  namesOf,
  realPath,
  userHome,
  workspacePaths,
  type Environment,
  type WorkspacePaths,
} from '../../base/paths';
import { pathOutside } from '../../base/programs';
import { statePath } from '../../base/stored';
import { printable } from '../../base/text';
import { loadPolicy } from '../../policy/layers/load';
import type { Policy } from '../../policy/types';
import { createClassifier, foldPath } from '../rules/patterns';

const SYSTEM = ['/bin', '/boot', '/dev', '/etc', '/lib', '/lib64', '/proc', '/run', '/sbin', '/sys', '/usr'];

/** The workspace's paths as that folder's gate sees them: `root` is the folder, and `state` is kept for it alone. */
export function gatedPaths<Paths extends { state: string }>(paths: Paths, root: string): Paths {
  return { ...paths, root, state: statePath(paths, 'folders', folderId(root)) };
}

/** The real paths of the folders that exist, none within another. Throws for one that no sandbox may write. */
export function gatedFolders(paths: WorkspacePaths, listed: readonly string[], env: Environment): string[] {
  const roots = new Set(listed.flatMap((path) => checked(paths, path, env) ?? []));
  return [...roots].filter((root) => ![...roots].some((other) => other !== root && isWithin(other, root))).sort();
}

/** What either the project or that folder's own policy hides or holds. No right of one is lent to the other. */
export function rulesIn(root: string, project: Policy['files'], paths: WorkspacePaths): Policy['files'] {
  const own = loadPolicy(workspacePaths(root, paths.home)).policy.files;
  const inProject = (globs: readonly string[]): string[] =>
    isWithin(root, paths.root) ? globs.map((glob) => globBelow(relative(root, paths.root), glob)) : [];
  return {
    ...own,
    mode: 'gated',
    hide: [...new Set([...project.hide, ...inProject(project.hide), ...own.hide])],
    hold: [...new Set([...project.hold, ...inProject(project.hold), ...own.hold])],
    private: [...own.private, ...inProject(project.private)],
    newKeys: project.newKeys === 'land' ? own.newKeys : 'hold',
    show: [...own.show.filter((glob) => project.show.includes(glob)), ...inProject(project.show)],
    read: [],
    write: [],
    share: [],
  };
}

/** A glob that counts from `folder`, as it is spelt from further up. */
function globBelow(folder: string, glob: string): string {
  const isAnchored = glob.normalize('NFKC').replace(/\/+$/, '').includes('/');
  const plain = foldPath(folder)
    .replace(/[\\*?[\]{}()!|"]/g, '\\$&')
    .replace(/[\n\r\u2028\u2029]/g, '?');
  return `/${plain}/${isAnchored ? glob.normalize('NFKC').replace(/^\.?\//, '') : `**/${glob}`}`;
}

/** The top of the project's repository, where that is above the project. */
export function topAbove({ root }: Pick<WorkspacePaths, 'root'>, env?: Environment): string | undefined {
  const top = enclosing(root, ['.git'], env);
  return top === root ? undefined : top;
}

/** Only a project that has no mounts of its own can be part of another folder's copy. */
export function fitsInAnother({ mode, share }: Policy['files']): boolean {
  return mode !== 'direct' && share.length === 0;
}

/** The one of `roots` that holds the project. Throws where the project cannot be part of its copy. */
export function folderAround(paths: WorkspacePaths, roots: string[], files: Policy['files']): string | undefined {
  const around = roots.find((root) => isWithin(root, paths.root));
  if (around === undefined || fitsInAnother(files)) return around;
  const name = printable(around, 300);
  throw new BulkheadError(
    `With ${name} in \`files.write\`, the project is part of that folder's copy, and can have neither \`direct\` mode nor \`files.share\`.`,
    `Do without one of them, or make ${name} the workspace.`,
    'unwritable',
  );
}

/** How the folder is named to the user, and in front of each of its paths: `../lib`. */
export function nameFrom({ root }: WorkspacePaths, folder: string): string {
  return relative(root, folder);
}

function checked(paths: WorkspacePaths, path: string, env: Environment): string | undefined {
  const root = realPath(path);
  if (root === undefined) return undefined;
  const refuse = (why: string, fix = "Name one repository's own folder, beside the project."): never => {
    throw new BulkheadError(`\`files.write\` cannot have ${printable(path, 300)}: ${why}.`, fix, 'unwritable');
  };
  const holds = (other: string): boolean => namesOf(other).some((name) => isWithin(root, name));
  const overlaps = (other: string): boolean => holds(other) || namesOf(other).some((name) => isWithin(name, root));
  if (!statSync(root).isDirectory()) refuse('it is not a folder');
  if (holds(userHome(env))) refuse('it holds your whole home folder');
  // One list can serve several repositories that depend on each other, so the project itself may be on it.
  if (isWithin(paths.root, root)) return undefined;
  if (holds(paths.root) && root !== topAbove(paths, env))
    refuse("it holds the project, and is not the top of the project's repository");
  if (overlaps(paths.home) || overlaps(dirname(paths.socket))) refuse("it overlaps Bulkhead's own state");
  if (SYSTEM.some(overlaps) || holds('/tmp') || holds('/var/tmp')) refuse('it is part of the system');
  // The gate judges paths within the folder, and so would miss what the folder's own name means.
  const builtIn = createClassifier();
  for (const name of namesOf(path).map((each) => each.slice(1))) {
    const match = builtIn.hidden(name) ?? builtIn.heldAsLink(name) ?? builtIn.private(name);
    if (match) refuse(match.reason);
  }
  const programs = pathOutside(paths.root, `${env.PATH}:${process.env.PATH}`).split(':').filter(Boolean).find(holds);
  if (programs !== undefined) {
    refuse(
      `${printable(programs, 300)} is on your PATH, so what a command put there would run on your computer`,
      'Take that folder off PATH and run `bulkhead stop`, or use `files.read`.',
    );
  }
  return root;
}
