import { BulkheadError } from '../../base/errors';
import { plural, printable } from '../../base/text';
import { MAX_PATHS } from '../../events/journal/event';
import type { Step } from '../host/landing';
import { byOpenFiles } from '../host/open-check';
import { isDatabase } from '../host/sqlite';
import { removeFile } from '../host/staging';
import { HostTree, walk, type HostEntry } from '../host/tree';
import { announceHolds } from '../review/announce';
import { selectHeld } from '../review/held-changes';
import { digestOf, type Hold } from '../review/holds';
import type { Store } from '../review/store';
import { objectionTo } from '../rules/objection';
import type { Reporter } from '../types';
import { same } from '../version';
import type { CopyState } from './copy-state';
import { applyDotenv, losesSecret } from './masked/held-edits';
import { Snapshots } from './snapshots';
import type { SandboxFiles } from './transport/sandbox-files';

export interface ReviewContext {
  store: Store;
  reporter: Reporter;
  /** The copy of that name, with its sandbox if that is running. */
  copyFor(storage: string): { copy: CopyState; sandboxFiles?: SandboxFiles };
}

/** Lands held changes over whatever the host has, which goes to the history. Returns their paths. */
export async function applyHolds(
  context: ReviewContext,
  paths?: string[],
  versions: Record<string, string> = {},
): Promise<string[]> {
  const { store, reporter } = context;
  const { shown, all: chosen } = selectHeld(store, paths && withTiedDeletions(context, paths));
  store.shownHolds.assertReviewed(selectHeld(store, paths).shown, paths, versions);
  // The editor's "Apply all" lists every path with its version, which singles none out.
  const named = Object.keys(versions).length > 1 ? [] : (paths ?? []);
  const all = await sparingSecrets(context, chosen, named);

  for (const hold of all) if (hold.git?.lost && hold.change === 'deleted') await applyLoss(context, hold);
  const waiting = new Map<string, string[]>();
  const refusals: string[] = [];
  // Before the rest, which may remove their folders.
  for (const hold of all.filter(({ dotenv }) => dotenv)) {
    const problem = await applyDotenv(context.copyFor(hold.storage).copy, hold, reporter);
    if (problem) refusals.push(`${printable(hold.path)}: ${problem}`);
  }
  const files = all.filter(({ git, dotenv }) => !git && !dotenv);
  refusals.push(...(await landFiles(context, files, waiting)));
  for (const [files, held] of byOpenFiles(waiting)) {
    const digests = Object.fromEntries(held.map((path) => [path, digestOf(store.holds.all.get(path)!)]));
    store.postponed.push({ files, versions: digests, replaces: await contentsOnHost(store, held) });
  }
  const approved = new Set(all.flatMap(({ git }) => git?.digest ?? []));
  // A commit that was held for a file's sake may land now that the file has.
  for (const { storage, marker, git } of [...store.holds.all.values()]) {
    const { copy } = context.copyFor(storage);
    if (git && marker === copy.marker) copy.repos.reconsider(git.repo);
  }
  for (const storage of new Set(all.map((hold) => hold.storage))) {
    const { copy, sandboxFiles } = context.copyFor(storage);
    const held: Hold[] = [];
    await copy.repos.prepare(sandboxFiles, reporter, held);
    await copy.repos.sendOut(sandboxFiles, reporter, held, approved);
    copy.save();
    announceHolds(held, reporter);
  }
  for (const { path } of all) {
    const left = store.holds.all.get(path);
    if (left?.git) refusals.push(`${printable(path)}: ${left.reason}`);
  }
  const applied = shown.filter(({ path }) => !store.holds.all.has(path));
  store.shownHolds.noteAnswers(applied, store.holds.all.size > 0);
  record(applied, 'files-applied', 'applied', reporter);
  if (refusals.length > 0) {
    throw new BulkheadError(
      `${plural(refusals.length, 'change')} could not be applied. ${refusals[0]}.`,
      'Put that right and apply again, or discard it.',
    );
  }
  for (const [file] of waiting.values()) {
    throw new BulkheadError(
      `${printable(file!, 200)} is open for writing outside the sandbox, so its change stays held for now.${applied.length > 0 ? ' The rest was applied.' : ''}`,
      'It is applied by itself when the file closes. If the file changes or Bulkhead stops before that, apply it again.',
      'file-open',
    );
  }
  return applied.map(({ path }) => path);
}

/** An id of each path's content, which closing a database does not change. */
export async function contentsOnHost(store: Store, paths: string[]): Promise<Record<string, string | undefined>> {
  const [tree, snapshots] = [new HostTree(store.root), new Snapshots(store.staging)];
  const ids = new Map<string, string | undefined>();
  for (const path of paths) {
    const found = tree.entry(path);
    const whole =
      found && isDatabase(tree.absolute(path), found) ? await snapshots.of(tree.absolute(path), found) : undefined;
    snapshots.dispose();
    ids.set(path, (whole?.entry ?? (found && (await tree.read(path, found))))?.id);
  }
  return Object.fromEntries(ids);
}

/** Drops held changes. The sandbox gets the host's version at its next barrier. Returns their paths. */
export async function discardHolds(context: ReviewContext, paths?: string[]): Promise<string[]> {
  const { shown, all } = selectHeld(context.store, paths);
  await discardAll(context, all);
  context.store.shownHolds.noteAnswers(shown, context.store.holds.all.size > 0);
  record(shown, 'files-discarded', 'discarded', context.reporter);
  return shown.map(({ path }) => path);
}

/** A commit that is applied takes along the deletions that it was held with. */
function withTiedDeletions({ store, copyFor }: ReviewContext, paths: string[]): string[] {
  const tied = paths.flatMap((path) => {
    const hold = store.holds.all.get(path);
    return hold?.git ? copyFor(hold.storage).copy.repos.deletionsTiedTo(path) : [];
  });
  return [...paths, ...tied.filter((path) => store.holds.all.get(path)?.code === 'mass-deletion')];
}

/** Leaves out what would replace a hidden file of the host's without naming it. The sandbox never saw that content. */
async function sparingSecrets(context: ReviewContext, holds: Hold[], named: string[]): Promise<Hold[]> {
  const tree = new HostTree(context.store.root);
  const rest: Hold[] = [];
  for (const hold of holds) {
    const { path, version: after } = hold;
    const { copy } = context.copyFor(hold.storage);
    const secret = !hold.git && copy.secrecyOf(path) && !named.includes(path);
    const name = printable(path, 500);
    if (hold.dotenv) {
      if (named.includes(path) || !losesSecret(copy, hold)) rest.push(hold);
      else
        context.reporter.tell(
          `The change to ${name} is still held, since it replaces or removes values that the sandbox has not seen. To go ahead, apply it by name: \`bulkhead apply ${name}\`.`,
        );
    } else if (secret && (await replacesEdit({ path, before: tree.entry(path), after }, copy.base.get(path), tree))) {
      context.reporter.tell(
        `Your own ${name} stays, and the sandbox's is still held. To replace yours, apply it by name: \`bulkhead apply ${name}\`.`,
      );
    } else rest.push(hold);
  }
  return rest;
}

/** A nested repository that was deleted goes to the history. The project's own, or a replaced one, goes in again. */
async function applyLoss(context: ReviewContext, hold: Hold): Promise<void> {
  const { store, reporter } = context;
  const tree = new HostTree(store.root);
  const top = tree.entry(hold.path);
  const gone = context.copyFor(hold.storage).copy.repos.isGoneInside(hold.path);
  if (top && hold.path !== '.git' && gone) {
    const below = top.kind === 'folder' ? [...walk(tree.absolute(hold.path), `${hold.path}/`)] : [];
    const steps = [{ path: hold.path, before: top }, ...below.map(([path, before]) => ({ path, before }))];
    await store.landing.land(steps, store.history.entryFor(reporter.author));
  } else {
    reporter.tell(`Your ${hold.path} stays as it is, and the sandbox gets it back.`);
  }
  await discardAll(context, [hold]);
}

async function landFiles(
  { store, reporter, copyFor }: ReviewContext,
  holds: Hold[],
  waiting: Map<string, string[]>,
): Promise<string[]> {
  if (holds.length === 0) return [];
  const tree = new HostTree(store.root);
  const steps = holds.map(({ path, version }): Step => {
    const staged = version?.kind === 'file' ? store.staging.copyOf(store.holds.contentOf(version)) : undefined;
    return { path, before: tree.entry(path), after: version, staged };
  });
  const edited = new Set<string>();
  for (const [at, step] of steps.entries())
    if (await replacesEdit(step, copyFor(holds[at]!.storage).copy.base.get(step.path), tree)) edited.add(step.path);
  const entry = store.history.entryFor(reporter.author);
  const outcomes = await store.landing.land(
    steps.filter(({ before, after }) => !same(before, after)),
    entry,
  );
  const refusals: string[] = [];
  for (const [at, step] of steps.entries()) {
    const { path, before, after, staged } = step;
    const { copy } = copyFor(holds[at]!.storage);
    const outcome = outcomes.get(path) ?? { result: 'landed', entry: before };
    const stays = outcome.result === 'not-empty' && !after;
    removeFile(staged);
    if (outcome.result !== 'landed' && !stays) {
      if (outcome.result === 'open') waiting.set(path, outcome.files);
      else refusals.push(`${printable(path)}: ${objectionTo(outcome).reason}`);
      continue;
    }
    if (edited.has(path))
      reporter.tell(`This replaced your own version of ${printable(path)}. \`bulkhead undo\` brings it back.`);
    if (copy.holdAt(path) && outcome.result === 'landed') copy.landed(step, outcome.entry);
    else if (copy.holdAt(path)) copy.state.folderStayed(step);
    store.holds.release(path);
  }
  store.listener.entryChanged(entry);
  return refusals;
}

/** The host may have changed a path after it was held, which its reason then does not say. */
async function replacesEdit(
  { path, before, after }: Step,
  base: HostEntry | undefined,
  tree: HostTree,
): Promise<boolean> {
  if (!before || before.kind === 'folder' || (before.stamp !== '' && before.stamp === base?.stamp)) return false;
  const present = await tree.read(path, before);
  return !same(present, base) && !same(present, after);
}

async function discardAll({ store, copyFor }: ReviewContext, holds: Hold[]): Promise<void> {
  const copies = new Set<CopyState>();
  for (const hold of holds) {
    const { path, version, git } = hold;
    const { copy } = copyFor(hold.storage);
    copies.add(copy);
    if (copy.holdAt(path) && git) await copy.repos.discard(hold);
    else if (copy.holdAt(path)) copy.state.discarded(path, version);
    store.holds.release(path);
  }
  for (const copy of copies) copy.save();
}

function record(holds: Hold[], code: string, verb: string, reporter: Reporter): void {
  if (holds.length === 0) return;
  const reason = `You ${verb} ${plural(holds.length, 'held change')}.`;
  reporter.record({
    kind: 'file',
    verdict: code === 'files-applied' ? 'allowed' : 'blocked',
    code,
    reason,
    path: holds[0]!.path,
    paths: holds.slice(0, MAX_PATHS).map(({ path }) => path),
  });
}
