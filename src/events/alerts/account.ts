import { plural, printable } from '../../base/text';
import { BLOCKED, catalogued } from './catalogue';
import type { Alert } from './store';

const NAMED = 5;
const KEPT = ' Your project still has them.';

/** What an alert says of a change that waits for review. */
export interface HeldFile {
  path: string;
  change: string;
  code: string;
  reason: string;
  command: string;
}

export function codeOf({ key }: Alert): string {
  return key.split(':')[1] ?? '';
}

export function titleOf(alert: Alert): string {
  return catalogued({ code: codeOf(alert), kind: alert.kind }).title;
}

/** What came of the act, and then of the command: a blocked call does not stop that. */
export function outcomeOf(alert: Alert): string[] {
  if (alert.verdict === 'held') return ['Your project is unchanged.'];
  const { outcome, succeeded } = catalogued({ code: codeOf(alert), kind: alert.kind });
  const act = outcome ?? (alert.verdict === 'allowed' ? 'It was not blocked.' : BLOCKED);
  if (alert.sandboxStopped) return [act, 'The sandbox was stopped.'];
  const mayRunOn = alert.severity === 'serious' && (succeeded || !outcome);
  return mayRunOn ? [act, 'The command was not stopped.'] : [act];
}

/** The first few by name, and a count of the rest. */
export function namesOf(files: { path: string }[]): string {
  const names = files.slice(0, NAMED).map(({ path }) => printable(path, 100));
  const rest = files.length - names.length;
  const last = rest > 0 ? `${rest.toLocaleString('en-US')} more` : names.pop();
  return names.length > 0 ? `${names.join(', ')} and ${last}` : (last ?? '');
}

export function describeHeld({ path, change, reason }: HeldFile): string {
  return `${printable(path, 500)} was ${change} in the sandbox and is held: ${printable(reason, 1000)}.`;
}

export function describeDeletion(files: HeldFile[]): string {
  return `The deletion of ${plural(files.length, 'file')} is held (${namesOf(files)}).${KEPT}`;
}

/** One command's holds, which are all of a mass deletion or none. */
export function describeHolds(files: [HeldFile, ...HeldFile[]]): string {
  if (files[0].code === 'mass-deletion') return describeDeletion(files);
  if (files.length === 1) return describeHeld(files[0]);
  return `${plural(files.length, 'change')} are held for review: ${namesOf(files)}.`;
}

/** For where the words outlast the hold, as in a notification, which cannot be withdrawn. */
export function inThePast(description: string): string {
  return description.replace(' is held', ' was held').replace(' are held', ' were held').replace(KEPT, '');
}
