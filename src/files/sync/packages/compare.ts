import { BulkheadError, errnoOf, isDiskFull } from '../../../base/errors';
import { printable } from '../../../base/text';
import { overdue, pause } from '../../../base/time-slices';
import type { Step } from '../../host/landing';
import { removeFile } from '../../host/staging';
import { HostTree, isRead, isRelinked, type HostEntry } from '../../host/tree';
import { diskFull } from '../../limits';
import { ancestorsOf } from '../../names';
import { isInGitFolder } from '../../rules/guards';
import { objectionTo } from '../../rules/objection';
import type { Author } from '../../types';
import { same, type Version } from '../../version';
import type { CopyState } from '../copy-state';
import type { SandboxFiles } from '../transport/sandbox-files';

/** What the sandbox has at each path. With no version, it has something there that cannot cross. */
export type Listing = Map<string, Version | undefined>;

/** A time in whole seconds is an archive's, and says nothing: every file of an npm tarball has the same one. */
export function hasOwnTime({ kind, mtime }: Version): boolean {
  return kind !== 'file' || mtime % 1_000_000 !== 0;
}

/** Compares part of a private folder between the two sides, and lands what differs. Only that is fetched. */
export class FolderComparison {
  private readonly tree: HostTree;

  constructor(
    private readonly copy: CopyState,
    private readonly sandboxFiles: SandboxFiles,
  ) {
    this.tree = new HostTree(copy.store.root);
  }

  async list(tops: string[]): Promise<Listing> {
    const asked = new Set(tops);
    const listed = await this.sandboxFiles.read('listing', tops);
    const isAsked = (path: string): boolean => asked.has(path) || [...ancestorsOf(path)].some((top) => asked.has(top));
    return new Map(listed.filter(({ path }) => isAsked(path)).map(({ path, version }) => [path, version]));
  }

  /** The steps that give the host the sandbox's version of these paths. A file's has no content yet. */
  async stepsFor(paths: Iterable<string>, listing: Listing): Promise<Step[]> {
    const steps: Step[] = [];
    const alike = new Map<string, Step & { before: HostEntry; after: Version }>();
    for (const path of paths) {
      if (overdue()) await pause();
      const [before, after] = [this.tree.entry(path), listing.get(path)];
      // A repository among packages would bring hooks, and what the sandbox was never shown is not its to replace.
      if (isInGitFolder(path) || (before && this.copy.secrecyOf(path))) continue;
      if (!after && [path, ...ancestorsOf(path)].some((above) => listing.has(above) && !listing.get(above))) continue;
      const mayBeSame = before?.kind === 'file' && after?.kind === 'file' && before.size === after.size;
      if (mayBeSame && before.mode === after.mode) alike.set(path, { path, before, after });
      else if (!same(before, after)) steps.push({ path, before, after });
    }
    const digests = await this.sandboxFiles.read('digest', [...alike.keys()]);
    const ids = new Map(digests.map(({ path, version }) => [path, version?.id]));
    for (const { path, before, after } of alike.values()) {
      const known = this.copy.base.get(path);
      const id =
        known && isRead(known) && isRelinked(before.stamp, known.stamp)
          ? known.id
          : (await this.tree.read(path, before)).id;
      if (id !== ids.get(path)) steps.push({ path, before: { ...before, id }, after });
      else if (known) this.copy.state.agreed(path, { ...after, id, stamp: before.stamp });
    }
    return steps;
  }

  /** Lands the steps as part of the author's entry in the history. */
  async land(steps: Step[], author: Author): Promise<void> {
    const needsContent = ({ after }: Step): boolean => after?.kind === 'file';
    const reports = await this.sandboxFiles.read(
      'content',
      steps.filter(needsContent).map(({ path }) => path),
    );
    try {
      if (reports.some(({ error, obstacle }) => error || obstacle === 'noRoom')) throw diskFull();
      const fetched = new Map(reports.map((report) => [report.path, report]));
      const ready = steps.flatMap((step) => {
        if (!needsContent(step)) return [step];
        const { version, staged } = fetched.get(step.path) ?? {};
        return staged ? [{ ...step, after: version, staged }] : [];
      });
      if (ready.length > 0) await this.take(ready, author);
    } finally {
      for (const { staged } of reports) removeFile(staged);
      this.copy.save();
    }
  }

  private async take(steps: Step[], author: Author): Promise<void> {
    const { store, scope, state } = this.copy;
    const entry = store.history.entryFor(author);
    const outcomes = await store.landing.land(steps, entry);
    store.listener.entryChanged(entry);
    scope.forget();
    let failure: Error | undefined;
    for (const { path, after } of steps) {
      const outcome = outcomes.get(path)!;
      if (outcome.result === 'landed') {
        if (scope.placeOf(path) === 'followed') state.agreed(path, outcome.entry);
      } else if (outcome.result === 'failed' && isDiskFull(errnoOf(outcome.error))) {
        failure = diskFull();
      } else if (outcome.result !== 'not-empty' || after) {
        failure ??= new BulkheadError(
          `${printable(path)} was not copied: ${objectionTo(outcome).reason}.`,
          'Put that right and copy again, or run `bulkhead undo`.',
        );
      }
    }
    if (failure) throw failure;
  }
}
