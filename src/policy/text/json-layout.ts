// For edits that keep a JSON file's comments and layout.
import { createScanner, type Node } from 'jsonc-parser';

export const endOf = (node: Node): number => node.offset + node.length;

export const lineEnding = (text: string): string => (text.includes('\r\n') ? '\r\n' : '\n');

export const indentUnit = (text: string): string => /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';

export function indentAt(text: string, offset: number): string {
  return /^[ \t]*/.exec(text.slice(text.lastIndexOf('\n', offset) + 1))?.[0] ?? '';
}

export function splice(text: string, start: number, end: number, insert: string): string {
  return text.slice(0, start) + insert + text.slice(end);
}

/** A value in the style of `text`, for a line that starts with `indent`. */
export function render(text: string, value: unknown, indent: string): string {
  return JSON.stringify(value, undefined, indentUnit(text)).replaceAll('\n', lineEnding(text) + indent);
}

/** Where the comma that follows a node is, past any comments. */
export function commaAfter(text: string, node: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(endOf(node));
  scanner.scan();
  return text[scanner.getTokenOffset()] === ',' ? scanner.getTokenOffset() : undefined;
}
