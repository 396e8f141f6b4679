import { BulkheadError } from '../../base/errors';
import { plural, printable } from '../../base/text';
import type { UndoEntry } from './history';

/** Names the commands that share some of an entry's changes. */
export function sharersOf(entries: UndoEntry[]): string[] {
  return [...new Set(entries.flatMap(({ heading }) => heading?.sharedWith ?? []).map(({ line }) => line))];
}

/** An undo that would take another command's work needs the user's word. The entries are one command's. */
export function assertNoneShared(entries: UndoEntry[]): void {
  const count = entries.flatMap((entry) => entry.changes()).filter(({ shared }) => shared).length;
  if (count === 0) return;
  const { id, heading } = entries[0]!;
  const others = sharersOf(entries).map((line) => `\`${printable(line, 100)}\``);
  throw new BulkheadError(
    `Nothing was undone. ${plural(count, 'change')} of \`${printable(heading!.command, 100)}\` may be the work of ` +
      `${others.join(' or ')}, which ran at the same time.`,
    `Run \`bulkhead undo ${id} --yes\` to undo it all, or \`bulkhead undo ${id} --keep-shared\` to leave what is shared.`,
    'shared-changes',
  );
}
