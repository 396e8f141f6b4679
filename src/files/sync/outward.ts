import { errnoOf, isDiskFull } from '../../base/errors';
import { plural } from '../../base/text';
import { overdue, pause } from '../../base/time-slices';
import type { Step } from '../host/landing';
import { ownerOf } from '../host/sqlite';
import { HostTree, readRegular } from '../host/tree';
import { diskFull } from '../limits';
import { ancestorsOf } from '../names';
import { credit } from '../review/credit';
import type { UndoEntry } from '../review/history';
import type { Hold } from '../review/holds';
import { Shapes } from '../rules/guards';
import { isManifest, MAX_MANIFEST_BYTES, objectionToManifest } from '../rules/manifests';
import { objectionTo, type Objection } from '../rules/objection';
import type { Author, Reporter } from '../types';
import { changeKind } from '../version';
import type { CopyState } from './copy-state';
import { areTooMany, lossesIn } from './deletions';
import { holdDotenv, noteOwnDotenv } from './masked/held-edits';
import type { OpenFiles } from './open-files';
import type { Outgoing } from './plan';

export interface OutwardContext {
  copy: CopyState;
  /** Whose round this is. */
  reporter: Reporter;
  openFiles: OpenFiles;
  /** The command has ended, so nothing stays pending but what waits for an open file. */
  closing: boolean;
  /** More of a deletion that is already held may be arriving. */
  deleting: boolean;
  /** Each new hold is added here. */
  held: Hold[];
}

/** What landed of one command's changes. */
export interface Landed {
  maker: Reporter;
  paths: string[];
}

const isFolderOnly = ({ before, after }: Step): boolean =>
  [before, after].every((side) => !side || side.kind === 'folder');

/** Judges the sandbox's changes, lands those that may land, and holds the rest. */
export async function sendOut(context: OutwardContext, outgoing: Outgoing[]): Promise<Landed[]> {
  if (outgoing.length === 0) return [];
  const { copy, reporter } = context;
  const { history, listener } = copy.store;
  const makers = new Map(
    outgoing.map(({ path }) => [path, credit(history, copy.state.pending.get(path)?.makers ?? [], path)]),
  );
  // What a landing clears away beside a database goes with the database.
  const makerOf = (path: string): Reporter => makers.get(path) ?? makers.get(ownerOf(path) ?? path) ?? reporter;
  const authorsOf = (changes: Outgoing[]): Author[] => [
    ...new Map(changes.map(({ path }) => makerOf(path).author).map((author) => [author.id, author])).values(),
  ];
  await context.openFiles.explain(outgoing);
  await judge(context, outgoing, authorsOf(outgoing));
  const hold = (change: Outgoing, objection: Objection): void => {
    const { path, before, after, staged, dotenv } = change;
    const folder = isFolderOnly(change) || undefined;
    const { line, others = [] } = makerOf(path).author;
    const command = [line, ...others.map((other) => other.line)].join(', or ');
    const made = copy.hold(
      { ...objection, path, change: changeKind(before, after), command, version: after, folder, dotenv },
      staged,
    );
    if (!change.quiet) context.held.push(made);
    copy.state.reportUsed(path);
  };
  for (const change of outgoing) if (change.objection) hold(change, change.objection);
  copy.store.holds.save();

  const steps = outgoing.filter(({ objection }) => !objection);
  if (steps.length === 0) return [];
  for (const step of steps) noteOwnDotenv(copy, step);
  await context.openFiles.markGrowing(steps, context.closing);
  // An author with no id would get a new entry at each call.
  const unnamed = authorsOf(steps).find(({ id }) => id === undefined);
  const unnamedEntry = unnamed && history.entryFor(unnamed);
  const entryOf = (author: Author): UndoEntry => (author.id === undefined && unnamedEntry) || history.entryFor(author);
  const outcomes = await copy.store.landing.land(steps, (path) => entryOf(makerOf(path).author));
  const landed = new Map<string | undefined, Landed>();
  let full = false;
  for (const step of steps) {
    const outcome = outcomes.get(step.path)!;
    if (outcome.result === 'landed') {
      copy.landed(step, outcome.entry);
      copy.state.reportUsed(step.path);
      const maker = makerOf(step.path);
      if (!landed.get(maker.author.id)?.paths.push(step.path))
        landed.set(maker.author.id, { maker, paths: [step.path] });
    } else if (outcome.result === 'open') {
      context.openFiles.add(step.path, { way: 'out', side: 'host', files: outcome.files, due: true });
    } else if (outcome.result === 'not-empty' && !step.after) {
      copy.state.folderStayed(step);
      copy.release(step.path);
      copy.state.reportDropped(step.path);
    } else if (outcome.result === 'failed' && isDiskFull(errnoOf(outcome.error))) {
      full = true;
    } else if (context.closing) {
      hold(step, objectionTo(outcome));
    }
  }
  for (const author of authorsOf(steps)) listener.entryChanged(entryOf(author));
  if (full) throw diskFull();
  return [...landed.values()];
}

async function judge(context: OutwardContext, outgoing: Outgoing[], authors: Author[]): Promise<void> {
  const { copy } = context;
  const tree = new HostTree(copy.store.root);
  const shapes = new Shapes(
    tree,
    outgoing.filter(({ before, after }) => after && !before).map(({ path }) => path),
  );
  const guarded: Outgoing[] = [];
  for (const change of outgoing) {
    const { path, before, after } = change;
    // Removing an empty folder harms nothing, and one that is not empty stays.
    const objection =
      before?.kind === 'folder' && !after
        ? undefined
        : (copy.guards.toChange(path, before, after, tree, shapes) ?? objectionToContent(change, tree));
    if (objection && !change.objection && objection.code !== 'held-policy') guarded.push(change);
    if (objection)
      change.objection = change.objection
        ? { ...objection, reason: `${objection.reason}; and ${change.objection.reason}` }
        : objection;
    if (overdue()) await pause();
  }

  const losses = lossesIn(outgoing);
  const checkedOut = losses.length > 0 ? await copy.repos.removedByCheckout() : new Set<string>();
  const known = await copy.repos.inHistory(guarded);
  for (const change of guarded)
    if (change.after ? known.has(change.path) : checkedOut.has(change.path)) change.objection = undefined;

  const unexplained = losses.filter(({ path }) => !checkedOut.has(path));
  if (context.deleting || copy.repos.anyJustLost() || (await areTooMany(copy, unexplained, outgoing, authors, tree))) {
    const reason = `${plural(unexplained.length, 'file')} deleted at once`;
    for (const change of outgoing) {
      const counts = !change.after && !checkedOut.has(change.path) && unexplained.length > 0;
      if (counts && change.objection?.code !== 'held-conflict') change.objection = { code: 'mass-deletion', reason };
    }
  }
  for (const change of outgoing) holdDotenv(copy, change);
  followFolders(copy, outgoing);
}

function objectionToContent({ path, after, staged }: Step, tree: HostTree): Objection | undefined {
  if (!after || after.kind === 'folder' || !isManifest(path)) return undefined;
  return objectionToManifest(path, staged === undefined ? undefined : readRegular(staged, MAX_MANIFEST_BYTES), tree);
}

/** A folder goes with what is in it, and nothing lands below something that is held in a folder's place. */
function followFolders(copy: CopyState, outgoing: Outgoing[]): void {
  const byPath = new Map(outgoing.map((change) => [change.path, change]));
  for (const { path, after, objection } of [
    ...outgoing,
    ...copy
      .holds()
      .filter(({ path }) => !byPath.has(path))
      .map(asChange),
  ]) {
    if (!objection && !after) continue;
    for (const above of ancestorsOf(path)) {
      const folder = byPath.get(above);
      if (objection && folder?.before?.kind === 'folder' && folder.after?.kind !== 'folder')
        folder.objection ??= objection;
      else if (!objection && folder && !folder.before && folder.after?.kind === 'folder') folder.objection = undefined;
    }
  }
  for (const change of outgoing) {
    for (const above of change.objection || !change.after ? [] : ancestorsOf(change.path)) {
      const blocker = byPath.get(above);
      if (blocker?.objection && !isFolderOnly(blocker)) change.objection = blocker.objection;
    }
  }
}

function asChange({ path, code, reason }: Hold): Outgoing {
  return { path, objection: { code, reason } };
}
