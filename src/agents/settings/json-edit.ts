// jsonc-parser's own `modify` reformats neighbouring lines and deletes the comments beside a removed value. These
// edits touch one value, one comma and the white space before the value, so that removing undoes adding.
import { getNodeValue, parseTree, printParseErrorCode, type Node, type ParseError } from 'jsonc-parser';
import { commaAfter, endOf, indentAt, indentUnit, lineEnding, render, splice } from '../../policy/text/json-layout';

export type JsonPath = readonly string[];

/** Throws a `SyntaxError` that gives the line. */
export function parseObject(text: string): Node {
  const errors: ParseError[] = [];
  const root = parseTree(text.replace(/^\uFEFF/, ' '), errors, { allowTrailingComma: true });
  const [error] = errors;
  if (error) {
    throw new SyntaxError(
      `${printParseErrorCode(error.error)} on line ${text.slice(0, error.offset).split('\n').length}`,
    );
  }
  if (root?.type !== 'object') throw new SyntaxError('it does not hold an object');
  return root;
}

/** Of two equal keys the last counts, as it does for the programs that read these files. */
export function memberOf(node: Node | undefined, key: string): Node | undefined {
  const members = node?.type === 'object' ? (node.children ?? []) : [];
  return members.findLast((member) => member.children?.[0]?.value === key)?.children?.[1];
}

export function itemsOf(node: Node | undefined): Node[] {
  return node?.type === 'array' ? (node.children ?? []) : [];
}

export function nodeAt(text: string, path: JsonPath): Node | undefined {
  return path.reduce<Node | undefined>(memberOf, parseObject(text));
}

export function valueOf(node: Node | undefined): unknown {
  return node && JSON.parse(JSON.stringify(getNodeValue(node)));
}

export function sourceOf(text: string, node: Node): string {
  return text.slice(node.offset, endOf(node));
}

export function replaceSource(text: string, node: Node, source: string): string {
  return splice(text, node.offset, endOf(node), source);
}

/** Sets a value, making the objects above it. */
export function setValue(text: string, path: JsonPath, value: unknown): string {
  const existing = nodeAt(text, path);
  if (existing) return replaceSource(text, existing, render(text, value, indentAt(text, existing.offset)));
  const [parentPath, key] = [path.slice(0, -1), path.at(-1) ?? ''];
  const parent = nodeAt(text, parentPath);
  if (!parent) return setValue(text, parentPath, { [key]: value });
  if (parent.type !== 'object') throw new SyntaxError(`"${parentPath.join('.')}" is not an object`);
  return addMember(text, parent, `${JSON.stringify(key)}: `, value);
}

export function appendValue(text: string, path: JsonPath, value: unknown): string {
  const list = nodeAt(text, path);
  if (!list) return setValue(text, path, [value]);
  if (list.type !== 'array') throw new SyntaxError(`"${path.join('.')}" is not a list`);
  return addMember(text, list, '', value);
}

/** Removes an item of a list, or a value with its key. */
export function removeNode(text: string, node: Node): string {
  const member = node.parent?.type === 'property' ? node.parent : node;
  const siblings = member.parent?.children ?? [];
  const previous = siblings[siblings.indexOf(member) - 1];
  const following = commaAfter(text, member);
  const shorter = following === undefined ? text : splice(text, following, following + 1, '');

  const before = shorter.slice(0, member.offset);
  const lineBreak = before.search(/\r?\n[ \t]*$/);
  const endsLine = /^[ \t]*\r?\n/.test(shorter.slice(endOf(member)));
  const start = lineBreak === -1 ? before.replace(/ $/, '').length : endsLine ? lineBreak : member.offset;
  const removed = splice(shorter, start, endOf(member), '');

  const preceding = following === undefined && previous ? commaAfter(text, previous) : undefined;
  return preceding === undefined ? removed : splice(removed, preceding, preceding + 1, '');
}

function addMember(text: string, container: Node, key: string, value: unknown): string {
  const last = container.children?.at(-1);
  const close = endOf(container) - 1;
  const contentEnd = text.slice(0, close).trimEnd().length;
  const gap = text.slice(contentEnd, close);
  const hasTrailingComma = last !== undefined && commaAfter(text, last) !== undefined;
  const comma = hasTrailingComma ? ',' : '';

  let added: string;
  if (last && !gap.includes('\n')) {
    added = splice(text, contentEnd, contentEnd, ` ${key}${JSON.stringify(value)}${comma}`);
  } else {
    const outer = indentAt(text, gap.includes('\n') ? close : container.offset);
    const indent = outer + indentUnit(text);
    const member = `${lineEnding(text)}${indent}${key}${render(text, value, indent)}${comma}`;
    const at = gap.includes('\n') ? contentEnd + gap.search(/\r?\n/) : close;
    added = splice(text, at, at, gap.includes('\n') ? member : member + lineEnding(text) + outer);
  }
  return last && !hasTrailingComma ? splice(added, endOf(last), endOf(last), ',') : added;
}
