import { createScanner, parseTree, printParseErrorCode, type Node, type ParseError } from 'jsonc-parser';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';

export const MAX_FILE_BYTES = 1024 * 1024;
export const MAX_DEPTH = 32;
const MAX_PROBLEMS_SHOWN = 10;

/** A fault at one place in a file. Lines and columns count from 1. */
export interface Problem {
  message: string;
  offset: number;
  length: number;
  line: number;
  column: number;
}

const SYNTAX_HELP: Record<string, string> = {
  InvalidSymbol: 'This is not JSON. Keys and text go in straight double quotes.',
  InvalidNumberFormat: 'This is not a number.',
  PropertyNameExpected: 'A key in double quotes is missing here.',
  ValueExpected: 'A value is missing here.',
  ColonExpected: 'A colon is missing here.',
  CommaExpected: 'A comma is missing before this.',
  CloseBraceExpected: 'A closing } is missing.',
  CloseBracketExpected: 'A closing ] is missing.',
  EndOfFileExpected: 'The file goes on after its closing brace.',
  UnexpectedEndOfComment: 'This comment is never closed.',
  UnexpectedEndOfString: 'This text has no closing quote.',
  InvalidEscapeCharacter: 'A backslash in text is written twice.',
};

export function problemAt(text: string, place: { offset: number; length: number }, message: string): Problem {
  const lines = text.slice(0, place.offset).split(/\r\n|\r|\n/);
  const column = (lines.at(-1)?.length ?? 0) + 1;
  return { message, offset: place.offset, length: place.length, line: lines.length, column };
}

export function problemsError(file: string, problems: Problem[], fix: string): BulkheadError {
  const lines = problems
    .slice(0, MAX_PROBLEMS_SHOWN)
    .map(({ line, column, message }) => printable(`${file}:${line}:${column}: ${message}`, 1500));
  if (problems.length > lines.length) lines.push('There are more problems after these.');
  return new BulkheadError(lines.join('\n'), fix, 'bad-policy');
}

/** The parser recurses, so depth is measured before it runs. */
function firstTooDeep(text: string): number | undefined {
  const scanner = createScanner(text, true);
  const closers: string[] = [];
  while (scanner.getPosition() < text.length) {
    scanner.scan();
    const character = text[scanner.getTokenOffset()];
    if (character === '{' || character === '[') closers.push(character === '{' ? '}' : ']');
    else if (character === closers.at(-1)) closers.pop();
    if (closers.length > MAX_DEPTH) return scanner.getTokenOffset();
  }
  return undefined;
}

function firstBadKey(text: string, node: Node): Problem | undefined {
  const seen = new Map<unknown, Node>();
  for (const child of node.children ?? []) {
    const key = child.type === 'property' ? child.children?.[0] : undefined;
    if (key) {
      if (key.value === '__proto__') return problemAt(text, key, '"__proto__" cannot be a key.');
      const first = seen.get(key.value);
      if (first) {
        const { line } = problemAt(text, first, '');
        return problemAt(text, key, `Duplicate key "${key.value}": it is also on line ${line}. Merge the two.`);
      }
      seen.set(key.value, key);
    }
    const below = firstBadKey(text, child);
    if (below) return below;
  }
  return undefined;
}

/** Parses JSON with comments and trailing commas. A file with no value has no tree and no problem. */
export function parseJsonc(text: string): { tree?: Node; problem?: Problem } {
  if (text.length > MAX_FILE_BYTES) {
    return { problem: problemAt(text, { offset: 0, length: 1 }, 'The file is too large: the limit is 1 MB.') };
  }
  const offset = firstTooDeep(text);
  if (offset !== undefined) {
    return { problem: problemAt(text, { offset, length: 1 }, `This is nested too deep: the limit is ${MAX_DEPTH}.`) };
  }
  const errors: ParseError[] = [];
  const tree = parseTree(text.replace(/^\ufeff/, ' '), errors, { allowTrailingComma: true, allowEmptyContent: true });
  // Errors after the first mostly follow from it.
  if (errors[0]) {
    const help =
      SYNTAX_HELP[printParseErrorCode(errors[0].error)] ?? 'This text holds a character that needs an escape.';
    return { problem: problemAt(text, errors[0], help) };
  }
  const problem = tree && firstBadKey(text, tree);
  return problem ? { problem } : { tree };
}
