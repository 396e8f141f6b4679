import { plural, printable } from '../../base/text';
import type { Reporter } from '../types';
import type { Hold } from './holds';

const LISTED = 10;
const RECORDED = 50;
const REVIEW =
  'The user must review this outside the sandbox: `bulkhead changes`, then `bulkhead apply` or `bulkhead discard`.';

/** Tells the command and the journal what was just held. */
export function announceHolds(holds: Hold[], reporter: Reporter): void {
  if (holds.length === 0) return;
  const deleted = holds.filter(({ code }) => code === 'mass-deletion');
  // Configuration first, so that a flood of other holds cannot push it out of the journal.
  const others = holds
    .filter(({ code }) => code !== 'mass-deletion')
    .sort((a, b) => Number(isConfig(b)) - Number(isConfig(a)));
  const lines: string[] = [];
  if (deleted.length > 0) {
    const { path } = deleted[0]!;
    const reason = `The deletion of ${plural(deleted.length, 'file')} was held, ${printable(path, 200)} among them. The host still has them.`;
    reporter.record({
      kind: 'file',
      verdict: 'held',
      code: 'mass-deletion',
      severity: 'serious',
      path,
      reason,
    });
    lines.push(reason);
  }
  for (const [index, hold] of others.slice(0, RECORDED).entries()) {
    const { path, code, change } = hold;
    const reason = `${printable(path, 500)} was ${change} in the sandbox and is held: ${printable(hold.reason, 1000)}.`;
    const count = index === RECORDED - 1 && others.length > RECORDED ? others.length - index : undefined;
    reporter.record({
      kind: 'file',
      verdict: 'held',
      code,
      severity: isConfig(hold) ? 'serious' : 'notice',
      path,
      reason,
      count,
    });
    if (index < LISTED) lines.push(reason);
  }
  if (others.length > LISTED) lines.push(`${plural(others.length - LISTED, 'more change')} held.`);
  reporter.tell([...lines, `The host does not have what is held. ${REVIEW}`].join('\n'));
}

/** Says at a command's end why the sandbox differs from the host. */
export function remindOfHolds(holds: Hold[], reporter: Reporter): void {
  if (holds.length === 0) return;
  const names =
    holds
      .slice(0, 3)
      .map(({ path }) => printable(path, 100))
      .join(', ') + (holds.length > 3 ? ', …' : '');
  const missing = holds.some(({ code, change, git }) => code === 'mass-deletion' || (git?.lost && change === 'deleted'))
    ? ' Deleted files are missing in the sandbox until then.'
    : '';
  reporter.tell(`Still held: ${plural(holds.length, 'change')} (${names}). ${REVIEW}${missing}`);
}

function isConfig({ code }: Hold): boolean {
  return code === 'held-config';
}
