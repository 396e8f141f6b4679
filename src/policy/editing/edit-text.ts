import { findNodeAtLocation, getNodeValue, type JSONPath, type Node } from 'jsonc-parser';
import { BulkheadError } from '../../base/errors';
import { commaAfter, endOf, indentAt, indentUnit, lineEnding, render, splice } from '../text/json-layout';
import { parseJsonc, problemsError } from '../text/jsonc';
import { isTable } from '../text/loose-data';
import { POLICY_VERSION, type PolicyDocument } from '../schema';

// The parser's own `modify` deletes comments beside a removed value and moves them onto an added one.

function nodeAt(text: string, path: JSONPath): Node | undefined {
  const { tree, problem } = parseJsonc(text);
  if (problem) throw problemsError('policy', [problem], 'Correct the file first. It was left as it is.');
  return tree && findNodeAtLocation(tree, path);
}

function valueAt(text: string, path: JSONPath): unknown {
  const node = nodeAt(text, path);
  return node && getNodeValue(node);
}

function remove(text: string, value: Node): string {
  const node = value.parent?.type === 'property' ? value.parent : value;
  const previous = node.parent?.children?.findLast(({ offset }) => offset < node.offset);
  const comma = commaAfter(text, node) ?? (previous && commaAfter(text, previous));
  const between = (from: number, to: number): string =>
    comma !== undefined && comma >= from && comma < to
      ? text.slice(from, comma) + text.slice(comma + 1, to)
      : text.slice(from, to);
  const [before, after] = [between(0, node.offset), between(endOf(node), text.length).replace(/^[ \t]+/, '')];
  // A line that held nothing else goes too.
  return (/^\r?\n/.test(after) ? before.replace(/\r?\n[ \t]*$/, '') : before) + after;
}

function append(text: string, container: Node, key: string | number, value: unknown): string {
  const label = container.type === 'object' ? `${JSON.stringify(key)}: ` : '';
  const last = container.children?.at(-1);
  const closer = endOf(container) - 1;
  if (last && !text.slice(container.offset, closer).includes('\n')) {
    return splice(text, endOf(last), endOf(last), `, ${label}${JSON.stringify(value)}`);
  }
  const outer = indentAt(text, container.offset);
  const indent = last ? indentAt(text, last.offset) : outer + indentUnit(text);
  const trailingComma = last && commaAfter(text, last) !== undefined;
  const entry = `${indent}${label}${render(text, value, indent)}${trailingComma ? ',' : ''}`;
  const added = splice(text, text.slice(0, closer).trimEnd().length, closer, ['', entry, outer].join(lineEnding(text)));
  return last && !trailingComma ? splice(added, endOf(last), endOf(last), ',') : added;
}

/**
 * Sets one value in a policy's text, or removes it when `value` is undefined. Comments and layout stay.
 * An index that a list does not have, such as -1, adds to its end.
 */
export function setValue(text: string, path: JSONPath, value: unknown): string {
  const node = nodeAt(text, path);
  if (value === undefined) return node ? remove(text, node) : text;
  if (node) return splice(text, node.offset, endOf(node), render(text, value, indentAt(text, node.offset)));

  const key = path.at(-1);
  if (key === undefined) {
    const lines = [text.trimEnd(), render(text, { version: POLICY_VERSION, ...(value as object) }, '')];
    return lines.filter(Boolean).join(lineEnding(text)) + lineEnding(text);
  }
  const parent = nodeAt(text, path.slice(0, -1));
  if (parent?.type === (typeof key === 'number' ? 'array' : 'object')) return append(text, parent, key, value);
  return setValue(text, path.slice(0, -1), typeof key === 'number' ? [value] : { [key]: value });
}

/** Adds an item to the list at `path`, unless it is there already. */
export function addItem(text: string, path: JSONPath, item: unknown): string {
  const items = valueAt(text, path);
  const present = Array.isArray(items) && items.some((each) => JSON.stringify(each) === JSON.stringify(item));
  return present ? text : setValue(text, [...path, -1], item);
}

function addAt(text: string, path: JSONPath, value: unknown): string {
  if (value === undefined || value === null) return text;
  const present = valueAt(text, path);
  if (Array.isArray(value) && Array.isArray(present) && path[0] === 'system') {
    // Shell lines depend on their order, and may repeat, so two lists of them cannot be mixed.
    if (present.length === 0 || JSON.stringify(present) === JSON.stringify(value)) return setValue(text, path, value);
    throw new BulkheadError(
      `The policy has other lines under "${path.join('.')}" already, and was left as it is.`,
      'Remove those first, or copy what you want from `bulkhead policy import FILE`.',
      'bad-policy',
    );
  }
  if (Array.isArray(value) && Array.isArray(present)) {
    return value.reduce<string>((edited, item) => addItem(edited, path, item), text);
  }
  // A secret is replaced whole: one source with another's hosts is something that neither file said.
  if (isTable(value) && isTable(present) && !(path[0] === 'secrets' && path.length === 2)) {
    return Object.entries(value).reduce((edited, [key, each]) => addAt(edited, [...path, key], each), text);
  }
  return setValue(text, path, value);
}

/** Lays a policy over the one in `text`: lists add up, and single values are replaced. */
export function addDocument(text: string, document: PolicyDocument): string {
  return addAt(text, [], document);
}
