import type { Step } from '../../host/landing';
import { HostTree } from '../../host/tree';
import { ancestorsOf, nameOf, parentOf } from '../../names';
import { PACKAGE_CACHES } from '../../rules/patterns';
import type { Author } from '../../types';
import { looksSame } from '../../version';
import type { CopyState } from '../copy-state';
import type { SandboxFiles } from '../transport/sandbox-files';
import { FolderComparison, hasOwnTime, type Listing } from './compare';

const NOTE = 'packages:';
/** An installer's records of its last run, which it rewrites even when it installs nothing. */
const RECORDS = /(^|\/)node_modules\/(\.[^/]+|\.pnpm\/lock\.yaml)$/;
/** Yarn's loaders are files. Whatever else holds packages is a folder. */
const LOADER = /^\.pnp\./;

/** Remembers across restarts that the sandbox's folder may have what the host's lacks. */
export function noteDifference(copy: CopyState, folder: string, differs: boolean): void {
  if (differs === (copy.notes.get(NOTE + folder) !== undefined)) return;
  copy.notes.set(NOTE + folder, differs ? 'differs' : undefined);
  copy.notes.save();
}

/**
 * The folders of installed packages that follow the host inward. Their base is what the host has, so what differs from
 * it in the sandbox is the sandbox's doing. Calls must not overlap with each other or with the gate's.
 */
export class Packages {
  /** Folders that were equal on both sides earlier in this sandbox's life, since when the guest has seen every change. */
  private readonly wereEqual = new Set<string>();

  constructor(
    private readonly copy: CopyState,
    private readonly sandboxFiles: SandboxFiles,
  ) {}

  get differing(): string[] {
    const noted = [...this.copy.notes.all.keys()].filter((key) => key.startsWith(NOTE));
    return noted.map((key) => key.slice(NOTE.length)).filter((folder) => this.folderOf(folder) === folder);
  }

  /** The paths that were touched since the last call, by their folder. */
  takeTouched(): Map<string, string[]> {
    const { touchedPackages } = this.sandboxFiles;
    const byFolder = new Map<string, string[]>();
    if (touchedPackages.size > 0) this.copy.scope.forget();
    for (const path of touchedPackages) {
      const folder = this.folderOf(path);
      if (folder === undefined || [...ancestorsOf(path)].some((above) => touchedPackages.has(above))) continue;
      if (!byFolder.get(folder)?.push(path)) byFolder.set(folder, [path]);
    }
    touchedPackages.clear();
    return byFolder;
  }

  /** For a folder whose changes nobody looks at now. */
  putOff(folder: string): void {
    this.wereEqual.delete(folder);
    noteDifference(this.copy, folder, true);
  }

  /** What the host lacks of the sandbox's folder. Until that has landed, the folder counts as differing. */
  async compare(folder: string, touched: string[] = [folder]): Promise<Step[]> {
    const [noted, wasEqual] = [this.differing.includes(folder), this.wereEqual.delete(folder)];
    try {
      let whole = noted || touched.includes(folder);
      let steps = await this.stepsBelow(folder, whole ? [folder] : touched);
      // An earlier sandbox may have been cut off in the middle of an install.
      if (!whole && !wasEqual && changesPackages(steps))
        [whole, steps] = [true, await this.stepsBelow(folder, [folder])];
      const differs = changesPackages(steps);
      if (!differs && (whole || wasEqual)) this.wereEqual.add(folder);
      noteDifference(this.copy, folder, differs);
      return differs ? steps : [];
    } catch (error) {
      this.putOff(folder);
      throw error;
    }
  }

  /** Why these changes must not land by themselves, if they must not. */
  objectionTo(folder: string, steps: Step[]): string | undefined {
    const { guards, scope, store } = this.copy;
    if (!new HostTree(store.root).isFolder(parentOf(folder))) return 'the folder around it has not reached the project';
    const held = scope.rules.hold.length > 0 ? steps.map(({ path }) => scope.classifier.held(path)) : [];
    return (guards.toName(folder, false) ?? held.find((match) => match?.builtIn === false))?.reason;
  }

  async land(folder: string, steps: Step[], author: Author): Promise<void> {
    await new FolderComparison(this.copy, this.sandboxFiles).land(steps, author);
    this.wereEqual.add(folder);
    noteDifference(this.copy, folder, false);
  }

  private folderOf(path: string): string | undefined {
    return [path, ...ancestorsOf(path)].findLast((each) => this.isPackage(each));
  }

  /** A Python environment is known by a file in it, which the host lacks until the environment has come back. */
  private isPackage(path: string): boolean {
    const { scope, base } = this.copy;
    const arriving = (other: string): boolean => nameOf(other) === 'pyvenv.cfg' && !base.get(parentOf(other));
    return scope.placeOf(path, arriving) === 'followed';
  }

  private async stepsBelow(folder: string, tops: string[]): Promise<Step[]> {
    const { base, state } = this.copy;
    const comparison = new FolderComparison(this.copy, this.sandboxFiles);
    const listing = await comparison.list(tops);
    this.copy.scope.forget();
    // A folder that is gone is about to be installed again, and the user's tools go on working meanwhile.
    const kind = LOADER.test(nameOf(folder)) ? 'file' : 'folder';
    if (tops.includes(folder) && listing.get(folder)?.kind !== kind) return [];
    if (this.copy.scope.placeOf(folder) !== 'followed' && !listing.has(`${folder}/pyvenv.cfg`)) return [];
    const paths: string[] = [];
    for (const [path, version] of listing) {
      const isUnchanged = version && hasOwnTime(version) && looksSame(version, base.get(path));
      if (!isUnchanged && !PACKAGE_CACHES.test(path)) paths.push(path);
    }
    for (const top of tops)
      for (const path of base.subtree(top)) if (!listing.has(path) && !isLivingCache(path, listing)) paths.push(path);
    // The host's newer version is still on its way in.
    const steps = await comparison.stepsFor(
      paths.filter((path) => !state.hostChanged.has(path) && this.isPackage(path)),
      listing,
    );
    state.save();
    return steps;
  }
}

function changesPackages(steps: Step[]): boolean {
  return steps.some(
    ({ path, before, after }) => !RECORDS.test(path) && [before, after].some((side) => side && side.kind !== 'folder'),
  );
}

/** The host's cache goes only with the package that it is in. */
function isLivingCache(path: string, listing: Listing): boolean {
  const cache = [path, ...ancestorsOf(path)].findLast((each) => PACKAGE_CACHES.test(each));
  return cache !== undefined && listing.get(parentOf(cache))?.kind === 'folder';
}
