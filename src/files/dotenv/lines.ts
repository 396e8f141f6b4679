import { parse } from 'dotenv';

export const MAX_DOTENV_BYTES = 256 * 1024;

/** `NAME=value`, which quotes may spread over several lines. */
export interface Assignment {
  name: string;
  value: string;
  /** All before the value, such as `export NAME=`. */
  head: string;
  /** The value with its quotes. */
  written: string;
  /** The comment after it, with the space before that. */
  comment: string;
}

/** With no assignment, it is blank, a comment, or `stray`. */
export interface Line {
  number: number;
  /** With its line break, so that the lines add up to the file. */
  text: string;
  assignment?: Assignment;
  stray?: boolean;
}

export interface Dotenv {
  lines: Line[];
  /** The last of a name counts. */
  assignments: Map<string, Assignment>;
}

/** `problem` is a clause, and quotes nothing of the file. */
export type Parsed = Dotenv | { problem: string };

/** The library reads values, and does not say where they are. This only finds their places. */
const ASSIGNMENT =
  /([^\S\r\n]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*)('(?:\\'|[^'])*'|"(?:\\"|[^"])*"|`(?:\\`|[^`])*`|[^#\r\n]*)([ \t]*(?:#[^\r\n]*)?)(?:\r\n?|\n|$)/y;
const ANY_LINE = /[^\r\n]*(?:\r\n?|\n|$)/y;

// The library's other parser takes quadratic time on blank lines, which a sandbox could send.
const valuesIn = (text: string): Record<string, string> => parse(text, { fast: true });

export function parseDotenv(text: string): Parsed {
  if (text.includes('\0')) return { problem: 'it is not saved as UTF-8 text' };
  const lines: Line[] = [];
  const assignments = new Map<string, Assignment>();
  for (let at = 0, number = 1; at < text.length;) {
    const line = lineAt(text, at, number, lines.at(-1));
    const { assignment } = line;
    if (assignment && /^(['"`])(?![^]*\1)/.test(assignment.written))
      return { problem: `the quote on line ${number} is not closed` };
    if (assignment) assignments.set(assignment.name, assignment);
    lines.push(line);
    at += line.text.length;
    number += line.text.match(/\r\n?|\n/g)?.length ?? 0;
  }
  const whole = valuesIn(text);
  const unclear = lines.find(
    ({ assignment: each }) => each && assignments.get(each.name) === each && whole[each.name] !== each.value,
  );
  return unclear ? { problem: `line ${unclear.number} can be read in two ways` } : { lines, assignments };
}

/** None for text that cannot be parsed. */
export function assignmentsIn(text: string): Map<string, Assignment> {
  const parsed = parseDotenv(text);
  return 'problem' in parsed ? new Map() : parsed.assignments;
}

function lineAt(file: string, at: number, number: number, previous?: Line): Line {
  ASSIGNMENT.lastIndex = ANY_LINE.lastIndex = at;
  const [text, head = '', name = '', rest = '', tail = ''] = ASSIGNMENT.exec(file) ?? [];
  const written = rest.trimEnd();
  const value = text && valuesIn(text)[name];
  if (text && typeof value === 'string' && !isEndOfBase64(name, written, previous))
    return { number, text, assignment: { name, value, head, written, comment: rest.slice(written.length) + tail } };
  const [other] = ANY_LINE.exec(file)!;
  return { number, text: other, stray: !/^\s*(#|$)/.test(other) };
}

/** The last line of a key that was pasted without quotes ends in `=`, and must not pass for a name. */
function isEndOfBase64(name: string, written: string, previous?: Line): boolean {
  if (written !== '') return written === '=';
  return previous?.stray === true || (name.length >= 16 && /^(?=.*[a-z])(?=.*[A-Z])[^_.]+$/.test(name));
}
