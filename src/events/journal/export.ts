import { printable } from '../../base/text';
import type { JournalEvent } from './event';

export type ExportFormat = 'jsonl' | 'csv';

const CSV_COLUMNS = [
  'time',
  'kind',
  'verdict',
  'reason',
  'command',
  'host',
  'port',
  'path',
  'process',
  'seq',
  'code',
  'commandId',
  'severity',
  'count',
  'method',
  'rule',
  'preset',
  'status',
  'durationMs',
] as const satisfies (keyof JournalEvent)[];

// A spreadsheet reads a cell that starts with one of these as a formula, even in quotes. Some accept the full-width forms.
const FORMULA_START = /^\s*[=+\-@＝＋－＠]/;
// JSON allows these unescaped, but they drive terminals, reorder text or split lines.
const UNSAFE_IN_JSON = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

export function jsonLine(event: JournalEvent): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${JSON.stringify(event).replace(UNSAFE_IN_JSON, escape)}\n`;
}

export const CSV_HEADER = `${CSV_COLUMNS.join(',')}\r\n`;

export function csvLine(event: JournalEvent): string {
  return `${CSV_COLUMNS.map((column) => csvCell(event[column])).join(',')}\r\n`;
}

function csvCell(value: string | number | undefined): string {
  if (typeof value !== 'string') return String(value ?? '');
  const text = printable(value);
  return `"${FORMULA_START.test(text) ? "'" : ''}${text.replaceAll('"', '""')}"`;
}

/** The lines of an export, each with its line ending. */
export function* exportEvents(events: Iterable<JournalEvent>, format: ExportFormat): Generator<string> {
  if (format === 'csv') yield CSV_HEADER;
  for (const event of events) yield format === 'csv' ? csvLine(event) : jsonLine(event);
}
