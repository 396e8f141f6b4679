import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { isWithin, namesOf, type WorkspacePaths } from '../../base/paths';
import { removeTree } from '../../base/remove-tree';
import { gatePath, statePath } from '../../base/stored';
import type { Identity } from '../identity';
import type { LaunchRequest } from '../tier';
import { outermost, planHostImage } from './host-image';

/** The name of the copy that every tier on this machine shares. */
export const LOCAL_STORAGE = 'local';

export interface Bind {
  source: string;
  target: string;
  writable: boolean;
}

/** The host's paths that a sandbox on this machine sees. Whatever is not listed does not exist inside. */
export interface Layout {
  /** Parents first. */
  binds: Bind[];
  links: Record<string, string>;
  copy?: string;
}

export function localFolders(paths: WorkspacePaths): { copy: string; home: string; blanks: string } {
  return { copy: statePath(paths, 'copy'), home: statePath(paths, 'sandboxHome'), blanks: statePath(paths, 'blanks') };
}

/** Plans the mounts, and makes the folders that they need. Call it only while no sandbox is running. */
export function prepareLayout(
  request: LaunchRequest,
  identity: Identity,
  { hostTools }: { hostTools: boolean },
): Layout {
  const { paths, directMounts } = request;
  const folders = localFolders(paths);
  const image = hostTools ? planHostImage(request.env, paths) : { paths: [], masked: [], links: {} };
  const blanks = prepareBlanks(folders.blanks);
  const own: Bind[] = [{ source: folders.home, target: identity.home, writable: true }];
  if (!directMounts && !request.folders?.around) own.push({ source: folders.copy, target: paths.root, writable: true });
  const gated = request.folders?.gated ?? [];
  own.push(...gated.map(({ root, localCopy }) => ({ source: localCopy, target: root, writable: true })));
  for (const { source } of own) mkdirSync(source, { recursive: true, mode: 0o700 });
  const shared = request.folders?.shared ?? [];
  for (const path of shared) prepareSharedPoint(paths, relative(paths.root, path));
  const underLink = (path: string): boolean => Object.keys(image.links).some((link) => isWithin(link, path));
  const isGated = (path: string): boolean =>
    gated.some(({ root }) => namesOf(path).some((name) => isWithin(root, name)));
  const read = readPaths(request, identity).filter((path) => !underLink(path));
  const shown = outermost([...image.paths, ...read].filter((path) => !isGated(path)));
  const binds = [
    ...shown.flatMap((path) => {
      const view = request.readViews?.find((each) => each.path === path);
      return [
        ...(view?.copy ? [{ source: view.copy, target: path }] : []),
        ...(view?.mounted ?? [path]).map((each) => ({ source: each, target: each })),
        ...(view?.masks ?? []).map((mask) => ({ source: blanks[mask.kind], target: mask.path })),
      ].map((bind) => ({ ...bind, writable: false }));
    }),
    ...image.masked.map((path) => ({ source: blanks.file, target: path, writable: false })),
    ...own,
    ...shared.map((path) => ({ source: path, target: path, writable: true })),
    ...(directMounts ?? []).map(({ path, access, kind, content }, index) => ({
      source: access !== 'masked' ? path : content ? prepareMask(folders.blanks, index, content) : blanks[kind],
      target: path,
      writable: access === 'write',
    })),
  ].sort((a, b) => a.target.split('/').length - b.target.split('/').length);
  prepareMountPoints(binds, identity.home, folders.home);
  return { binds, links: image.links, copy: directMounts ? undefined : folders.copy };
}

/** The policy's `files.read`, less what does not exist. */
export function readPaths(
  { policy, paths, log }: Pick<LaunchRequest, 'policy' | 'paths' | 'log'>,
  { home }: Identity,
): string[] {
  return policy.files.read.filter((path) => {
    if (!existsSync(path)) return log(`files.read: ${path} does not exist, so it is not shown.`);
    const forms = namesOf(path);
    const covered = [
      { folder: paths.home, what: "Bulkhead's own state", either: true },
      { folder: dirname(paths.socket), what: "Bulkhead's sockets", either: true },
      { folder: paths.root, what: 'the project', either: true },
      { folder: home, what: 'your whole home folder', either: false },
      ...['/proc', '/dev', '/run'].map((folder) => ({ folder, what: folder, either: false })),
    ].find(({ folder, either }) =>
      namesOf(folder).some((name) => forms.some((form) => isWithin(form, name) || (either && isWithin(name, form)))),
    );
    if (!covered) return true;
    throw new BulkheadError(
      `\`files.read\` names ${path}, which overlaps ${covered.what}.`,
      'Name a narrower path, outside it.',
    );
  });
}

function prepareBlanks(folder: string): { file: string; folder: string } {
  const blanks = { file: join(folder, 'file'), folder: join(folder, 'folder') };
  mkdirSync(blanks.folder, { recursive: true });
  writeFileSync(blanks.file, '');
  return blanks;
}

function prepareMask(folder: string, index: number, content: string): string {
  const file = join(folder, `masked-${index}`);
  writeFileSync(file, content);
  return file;
}

/**
 * The private home is the sandbox's to write, and the launcher makes mount points in it with the user's rights, or
 * root's. A link left on the way would send it elsewhere, so each step is made a real folder first.
 */
function prepareMountPoints(binds: Bind[], home: string, privateHome: string): void {
  chmodSync(privateHome, 0o700);
  for (const bind of binds) {
    const enclosing = binds.findLast((other) => other.target !== bind.target && isWithin(other.target, bind.target));
    if (enclosing?.target !== home) continue;
    const steps = relative(home, bind.target).split('/');
    let path = privateHome;
    for (const [index, step] of steps.entries()) {
      path = join(path, step);
      const wantsFile = index === steps.length - 1 && !statSync(bind.source).isDirectory();
      const found = lstatSync(path, { throwIfNoEntry: false });
      if (found?.isDirectory() && !wantsFile) chmodSync(path, found.mode | 0o700);
      if (wantsFile ? found?.isFile() : found?.isDirectory()) continue;
      rmSync(path, { recursive: true, force: true });
      if (wantsFile) writeFileSync(path, '');
      else mkdirSync(path);
    }
  }
}

/**
 * As in the home, each step to a mount point in the copy must be a real folder. What the copy had there is set aside:
 * it may hold work that never landed, and it would come back as stale changes once the folder is no longer shared.
 */
function prepareSharedPoint(paths: WorkspacePaths, folder: string): void {
  const steps = folder.split('/');
  let path = localFolders(paths).copy;
  for (const [index, step] of steps.entries()) {
    path = join(path, step);
    const found = lstatSync(path, { throwIfNoEntry: false });
    if (found?.isDirectory()) chmodSync(path, found.mode | 0o700);
    if (found?.isDirectory() && (index < steps.length - 1 || readdirSync(path).length === 0)) continue;
    if (found) {
      const time = new Date().toISOString().replaceAll(':', '-');
      const aside = join(gatePath(statePath(paths, 'files'), 'setAside', time), ...steps.slice(0, index + 1));
      mkdirSync(dirname(aside), { recursive: true, mode: 0o700 });
      renameSync(path, aside);
    }
    mkdirSync(path);
  }
}

export async function eraseLocalFolders(paths: WorkspacePaths): Promise<void> {
  const { copy, home } = localFolders(paths);
  const others = gatedStates(paths).map((state) => statePath({ state }, 'copy'));
  const derived = (['unfinishedHome', 'packedCaches', 'readable'] as const).map((name) => statePath(paths, name));
  for (const folder of [copy, home, ...derived, ...others]) await removeTree(folder);
}

/** The state of each folder that `files.write` has ever had. Its name is that folder's id. */
export function gatedStates(paths: WorkspacePaths): string[] {
  const folder = statePath(paths, 'folders');
  return existsSync(folder) ? readdirSync(folder).map((id) => join(folder, id)) : [];
}
