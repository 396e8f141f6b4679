// The way out for a .env file: a command's edit is held, and applied to the user's file key by key.
import { writeFileSync } from 'node:fs';
import { printable } from '../../../base/text';
import { editsBetween, withEdits, wordEdits, wordLeftOut, type Edits } from '../../dotenv/edits';
import { assignmentsIn, parseDotenv, type Dotenv } from '../../dotenv/lines';
import { hasPlaceholder } from '../../dotenv/mask';
import type { Step } from '../../host/landing';
import { chunksOf, HostTree, type HostEntry } from '../../host/tree';
import { encodeName } from '../../names';
import type { Hold } from '../../review/holds';
import { objectionTo } from '../../rules/objection';
import { isDotenv } from '../../rules/patterns';
import type { Reporter } from '../../types';
import { same } from '../../version';
import type { CopyState } from '../copy-state';
import type { Outgoing } from '../plan';
import { dotenvAt, sha256, textAt } from '../../host/dotenv-file';

/** Longer than a placeholder. */
const SEAM_BYTES = 64;
const NO_FILE = { problem: 'it is not a file' };

/** Holds every change to a masked file, and one that would bring a placeholder into any other .env file. */
export function holdDotenv(copy: CopyState, change: Outgoing): void {
  const { path, before, after, staged, objection } = change;
  if (!change.dotenv) {
    if (!staged || after?.kind !== 'file' || !isDotenv(path) || !holdsPlaceholder(staged, after.size)) return;
    // The sandbox has seen all of a file that it has, and that is not masked.
    const seen = before && same(before, copy.base.get(path));
    change.dotenv = { given: (seen && textAt(`${copy.store.root}/${path}`)) || '' };
  }
  // It is reviewed and discarded with the other files. Applying them still spares it.
  if (objection?.code === 'mass-deletion') return;
  const reason = reasonFor(change, change.dotenv.given);
  change.objection = { code: 'held-dotenv', reason: objection ? `${reason}; and ${objection.reason}` : reason };
}

/** Whether all that is held of a masked file is new keys, and nothing else speaks against them. */
function onlyAddsKeys(copy: CopyState, hold: Hold): boolean {
  if (!hold.dotenv?.given || !copy.masks.covers(hold.path)) return false;
  const merge = mergeOf(copy, hold);
  if ('problem' in merge || !merge.present || !merge.edits) return false;
  const { set, removed, refused, stray } = merge.edits;
  const isNew = [...set].every(([name, { isNew }]) => isNew && !merge.own.assignments.has(name));
  const isAll = hold.reason === wordEdits(merge.edits) && !copy.scope.classifier.held(hold.path);
  return set.size > 0 && isNew && isAll && removed.length + refused.length + stray.length === 0;
}

/**
 * Under `"newKeys": "land"`. They wait as holds until a command has ended, since applying one rewrites the sandbox's
 * file, to which that command may still be adding.
 */
export async function landNewKeys(copy: CopyState, reporter: Reporter): Promise<void> {
  if (copy.scope.rules.newKeys !== 'land') return;
  const due = copy.holds().filter((hold) => onlyAddsKeys(copy, hold));
  for (const hold of due) {
    const problem = await applyDotenv(copy, hold, reporter);
    if (problem) reporter.tell(`The new keys of ${printable(hold.path, 500)} are held: ${problem}.`);
  }
  if (due.length === 0) return;
  copy.store.holds.save();
  copy.save();
}

/** Those of the new holds that the command must be told of, and what else it should hear. */
export function sortOutNewKeys(copy: CopyState, held: Hold[]): { told: Hold[]; offer?: string } {
  const adding = held.filter((hold) => onlyAddsKeys(copy, hold));
  if (copy.scope.rules.newKeys === 'land') return { told: held.filter((hold) => !adding.includes(hold)) };
  const offer = 'To let new keys reach a .env file with no review, ask the user to run `bulkhead allow --new-keys`.';
  return { told: held, offer: adding.length > 0 ? offer : undefined };
}

function reasonFor({ after, staged }: Step, given: string): string {
  if (!after) return 'your own has the real values, and stays unless you apply this by name';
  const parsed = staged === undefined ? NO_FILE : dotenvAt(staged);
  return 'problem' in parsed ? `it cannot be applied, since ${parsed.problem}` : wordEdits(editsBetween(given, parsed));
}

/** For a file of the sandbox's own that is about to land. */
export function noteOwnDotenv(copy: CopyState, { path, before, staged }: Step): void {
  if (staged && copy.masks.covers(path) && (!before || copy.base.get(path)?.own))
    copy.masks.wrote(path, [...assignmentsIn(textAt(staged) ?? '').values()], true);
}

/** Whether applying would replace or remove a value that the sandbox was not shown. */
export function losesSecret(copy: CopyState, hold: Hold): boolean {
  const merge = mergeOf(copy, hold);
  if ('problem' in merge) return false;
  const { own, edits } = merge;
  if (!edits) return merge.present !== undefined;
  const given = assignmentsIn(hold.dotenv!.given);
  return [...edits.set.keys(), ...edits.removed].some((name) => {
    const value = own.assignments.get(name)?.value;
    return Boolean(value) && value !== given.get(name)?.value;
  });
}

/** Gives the reason if it could not. The sandbox gets the result, masked, at its next barrier. */
export async function applyDotenv(copy: CopyState, hold: Hold, reporter: Reporter): Promise<string | undefined> {
  const { store } = copy;
  const { path, version } = hold;
  const merge = mergeOf(copy, hold);
  if ('problem' in merge) return merge.problem;
  const { present, own, edits } = merge;
  const step: Step = { path, before: present };
  if (edits) {
    const bytes = encodeName(withEdits(own, edits));
    writeFileSync((step.staged = store.staging.newName()), bytes, { mode: 0o600 });
    const mode = present?.mode ?? version!.mode;
    step.after = { kind: 'file', mode, size: bytes.length, mtime: Date.now() * 1000, id: sha256(bytes) };
  }
  if (step.before ?? step.after) {
    const entry = store.history.entryFor(reporter.author);
    const outcome = (await store.landing.land([step], entry)).get(path)!;
    store.listener.entryChanged(entry);
    if (outcome.result !== 'landed') return objectionTo(outcome).reason;
  }
  if (edits) {
    const assignments = [...edits.set.values()].map(({ assignment }) => assignment);
    copy.masks.wrote(path, assignments, false);
    for (const clause of wordLeftOut(edits)) reporter.tell(`In ${printable(path, 500)}, ${clause}.`);
  }
  if (copy.holdAt(path)) copy.state.discarded(path, version);
  store.holds.release(path);
  return undefined;
}

/** With no edits, the file is deleted. */
type Merge = { present?: HostEntry; own: Dotenv; edits?: Edits } | { problem: string };

function mergeOf({ store }: CopyState, { path, version, dotenv }: Hold): Merge {
  const tree = new HostTree(store.root);
  const present = tree.entry(path);
  const own = present && version ? dotenvAt(tree.absolute(path)) : parseDotenv('');
  if ('problem' in own) return { problem: `your own cannot be edited key by key, since ${own.problem}` };
  if (!version) return { present, own };
  const theirs = version.kind === 'file' ? dotenvAt(store.holds.contentOf(version)) : NO_FILE;
  return 'problem' in theirs ? theirs : { present, own, edits: editsBetween(dotenv!.given, theirs) };
}

function holdsPlaceholder(file: string, size: number): boolean {
  let tail = '';
  for (const chunk of chunksOf(file, size)) {
    const text = tail + chunk.toString('latin1');
    if (hasPlaceholder(text)) return true;
    tail = text.slice(-SEAM_BYTES);
  }
  return false;
}
