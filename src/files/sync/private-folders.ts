import { BulkheadError, errnoOf, isDiskFull } from '../../base/errors';
import { printable } from '../../base/text';
import type { Step } from '../host/landing';
import { removeFile } from '../host/staging';
import { HostTree, walk } from '../host/tree';
import { diskFull } from '../limits';
import { below, isAtOrBelow, isPlainPath, nameOf, parentOf } from '../names';
import { isInGitFolder } from '../rules/guards';
import { objectionTo } from '../rules/objection';
import { PRIVATE } from '../rules/patterns';
import type { Author } from '../types';
import { same } from '../version';
import type { CopyState } from './copy-state';
import type { SandboxFiles, Reported } from './transport/sandbox-files';

/** The private folders that a changed lock file leaves out of date on the host. */
export function staleFolders(root: string, landed: string[]): { folder: string; lockFile: string }[] {
  if (process.platform !== 'linux') return [];
  const tree = new HostTree(root);
  return landed.flatMap((lockFile) => {
    const folders = PRIVATE.filter(({ lockFiles }) => lockFiles?.includes(nameOf(lockFile))).map(({ pattern }) =>
      below(parentOf(lockFile), pattern),
    );
    const folder = folders.find((each) => tree.isFolder(each)) ?? folders[0];
    return folder && tree.look(lockFile) ? [{ folder, lockFile }] : [];
  });
}

/** Makes the host's private folder equal the sandbox's, as one change that can be undone. Returns how many files it has. */
export async function copyOut(
  copy: CopyState,
  sandboxFiles: SandboxFiles,
  folder: string,
  author: Author,
): Promise<number> {
  const match = isPlainPath(folder) ? copy.scope.classifier.private(folder, () => true) : undefined;
  if (!match || copy.scope.placeOf(folder) === 'synced') {
    throw new BulkheadError(
      `${printable(folder)} is not a private folder.`,
      'Its changes reach the project by themselves.',
    );
  }
  if (process.platform !== 'linux' && match.follows) {
    throw new BulkheadError(
      `The sandbox's ${printable(folder)} was installed for Linux.`,
      'Run the install on your computer instead.',
    );
  }
  const reports = await sandboxFiles.fetch(folder);
  try {
    if (reports.some(({ error }) => error)) throw diskFull();
    if (reports[0]?.path !== folder || reports[0].version?.kind !== 'folder') {
      throw new BulkheadError(
        `The sandbox has no folder ${printable(folder)}.`,
        'Run the install or the build there first.',
      );
    }
    // The user asked for packages. A repository among them would bring hooks, and one that the host has there stays.
    const wanted = reports.filter(({ path, version }) => version && isAtOrBelow(folder, path) && !isInGitFolder(path));
    await replaceFolder(copy, folder, new Map(wanted.map((report) => [report.path, report])), author);
    return wanted.filter(({ version }) => version?.kind !== 'folder').length;
  } finally {
    for (const { staged } of reports) removeFile(staged);
  }
}

async function replaceFolder(
  copy: CopyState,
  folder: string,
  wanted: Map<string, Reported>,
  author: Author,
): Promise<void> {
  const { store } = copy;
  const tree = new HostTree(store.root);
  const steps: Step[] = [];
  for (const [path, before] of tree.isFolder(folder) ? walk(tree.absolute(folder), `${folder}/`) : []) {
    if (!wanted.has(path) && !copy.secrecyOf(path) && !isInGitFolder(path)) steps.push({ path, before });
  }
  for (const { path, version, staged } of wanted.values()) {
    const found = tree.entry(path);
    const before = found && found.size === version?.size ? await tree.read(path, found) : found;
    if (!same(before, version)) steps.push({ path, before, after: version, staged });
  }
  const entry = store.history.entryFor(author);
  const outcomes = await store.landing.land(steps, entry);
  store.listener.entryChanged(entry);
  for (const [path, outcome] of outcomes) {
    if (outcome.result === 'landed') {
      if (copy.scope.placeOf(path) === 'followed') copy.state.agreed(path, outcome.entry);
    } else if (outcome.result !== 'not-empty' || wanted.has(path)) {
      if (outcome.result === 'failed' && isDiskFull(errnoOf(outcome.error))) throw diskFull();
      throw new BulkheadError(
        `${printable(path)} was not copied: ${objectionTo(outcome).reason}.`,
        'Put that right and copy again, or run `bulkhead undo`.',
      );
    }
  }
  copy.save();
}
