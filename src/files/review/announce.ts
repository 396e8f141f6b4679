import { plural } from '../../base/text';
import { describeDeletion, describeHeld, namesOf } from '../../events/alerts/account';
import { MAX_PATHS } from '../../events/journal/event';
import type { Reporter } from '../types';
import type { Hold } from './holds';

const LISTED = 10;
export const REMIND_AFTER_MS = 15 * 60_000;
/** A person or an agent may be reading, so it addresses neither. */
const REVIEW = 'To review, outside the sandbox: `bulkhead changes`, then `bulkhead apply` or `bulkhead discard`.';

/** When a command last heard of each hold. A new supervisor reminds once. */
const toldAt = new WeakMap<Hold, number>();

/** Tells the command and the journal what was just held. A hold asks for review, so none is serious. */
export function announceHolds(holds: Hold[], reporter: Reporter): void {
  if (holds.length === 0) return;
  const held = { kind: 'file', verdict: 'held', severity: 'notice' } as const;
  const deleted = holds.filter(({ code }) => code === 'mass-deletion');
  // Configuration first, so that a flood of other holds cannot push it out of the journal.
  const others = holds
    .filter(({ code }) => code !== 'mass-deletion')
    .sort((a, b) => Number(isConfig(b)) - Number(isConfig(a)));
  const lines: string[] = [];
  if (deleted.length > 0) {
    const reason = describeDeletion(deleted);
    reporter.record({ ...held, code: 'mass-deletion', path: deleted[0]!.path, reason });
    lines.push(reason);
  }
  for (const [index, hold] of others.slice(0, MAX_PATHS).entries()) {
    const { path, code } = hold;
    const reason = describeHeld(hold);
    const count = index === MAX_PATHS - 1 && others.length > MAX_PATHS ? others.length - index : undefined;
    // An empty folder runs nothing. It is mostly seen a moment before its files.
    reporter.record({ ...held, ...(hold.folder && { severity: undefined }), code, path, reason, count });
    if (index < LISTED) lines.push(reason);
  }
  if (others.length > LISTED) lines.push(`${plural(others.length - LISTED, 'more change')} held.`);
  // Missing files may fail the very next command, which must hear why.
  const explained = holds.filter((hold) => !isMissingInside(hold));
  tell(explained, [...lines, `Held changes have not reached the project. ${REVIEW}`].join('\n'), reporter);
}

/** Says at a command's end why the sandbox differs from the project, unless that was said lately. */
export function remindOfHolds(holds: Hold[], reporter: Reporter): void {
  if (holds.every((hold) => Date.now() - (toldAt.get(hold) ?? 0) < REMIND_AFTER_MS)) return;
  const missing = holds.some(isMissingInside) ? ' Deleted files are missing in the sandbox until then.' : '';
  tell(holds, `Still held: ${plural(holds.length, 'change')} (${namesOf(holds)}). ${REVIEW}${missing}`, reporter);
}

function tell(holds: Hold[], text: string, reporter: Reporter): void {
  reporter.tell(text);
  if (!reporter.unheard) for (const hold of holds) toldAt.set(hold, Date.now());
}

function isMissingInside({ code, change, git }: Hold): boolean {
  return code === 'mass-deletion' || (git?.lost === true && change === 'deleted');
}

function isConfig({ code }: Hold): boolean {
  return code === 'held-config';
}
