import { isDeepStrictEqual } from 'node:util';
import { createScanner, type Node } from 'jsonc-parser';
import {
  appendValue,
  itemsOf,
  memberOf,
  nodeAt,
  removeNode,
  replaceSource,
  setValue,
  sourceOf,
  valueOf,
} from './json-edit';

/**
 * `set` replaces the value at `path`. `append` adds an item to the list there. `require` sets a value that the file's
 * format needs, which therefore stays once the user has added entries of their own.
 */
export interface Change {
  how: 'set' | 'append' | 'require';
  path: string[];
  value: unknown;
  /** An agent is protected without it, as one that an earlier release connected is. */
  optional?: boolean;
}

/** A file with nothing in it but comments stands for an empty object. */
export function withObject(text: string): string {
  const scanner = createScanner(text.replace(/^\uFEFF/, ' '), true);
  scanner.scan();
  return scanner.getTokenOffset() < text.length ? text : `${text}${/[^\n]$/.test(text) ? '\n' : ''}{}\n`;
}

function ownNode(text: string, { how, path, value }: Change): Node | undefined {
  const node = nodeAt(text, path);
  const candidates = how !== 'append' ? [node] : itemsOf(node);
  return candidates.findLast((each) => isDeepStrictEqual(valueOf(each), value));
}

export function hasChange(text: string, change: Change): boolean {
  return ownNode(withObject(text), change) !== undefined;
}

/** A hook is known by its command, since its other keys may be edited, and other hooks may join its group. */
function hookNode(text: string, { how, path, value }: Change): Node | undefined {
  const entry = value as { command?: string; hooks?: { command: string }[] } | undefined;
  const command = how === 'append' ? (entry?.hooks?.[0] ?? entry)?.command : undefined;
  if (command === undefined) return undefined;
  const isOwn = (node: Node): boolean => memberOf(node, 'command')?.value === command;
  for (const item of itemsOf(nodeAt(text, path))) {
    const group = itemsOf(memberOf(item, 'hooks'));
    if (isOwn(item) || (group.length > 0 && group.every(isOwn))) return item;
    if (group.some(isOwn)) return group.find(isOwn);
  }
  return undefined;
}

/** Whether there is anything of this change to undo. */
export function hasTrace(text: string, change: Change): boolean {
  return hasChange(text, change) || hookNode(withObject(text), change) !== undefined;
}

export function applyChanges(text: string, changes: readonly Change[]): string {
  return changes.reduce((edited, change) => {
    if (hasChange(edited, change)) return edited;
    return (change.how === 'append' ? appendValue : setValue)(edited, change.path, change.value);
  }, withObject(text));
}

/** Takes `changes` out of `text`, and puts back what `before` had in their places. Later edits by others stay. */
export function undoChanges(text: string, before: string, changes: readonly Change[]): string {
  if (text === applyChanges(before, changes)) return before;
  const original = withObject(before);
  const undo = (edited: string, change: Change): string => {
    const node = ownNode(edited, change) ?? hookNode(edited, change);
    if (!node || change.how === 'require' || hasChange(original, change)) return edited;
    if (change.how === 'append') return undo(tidy(removeNode(edited, node), original, change.path), change);
    const previous = nodeAt(original, change.path);
    if (previous) return replaceSource(edited, node, sourceOf(original, previous));
    return tidy(removeNode(edited, node), original, change.path.slice(0, -1));
  };
  return changes.reduceRight(undo, withObject(text));
}

/** A container that is left bare goes if the changes made it, and otherwise gets its old spacing back. */
function tidy(text: string, original: string, path: string[]): string {
  const [node, previous] = [nodeAt(text, path), nodeAt(original, path)];
  const isBare = (source: string): boolean => /^[[{]\s*[\]}]$/.test(source);
  if (!node || !isBare(sourceOf(text, node))) return text;
  if (!previous) return tidy(removeNode(text, node), original, path.slice(0, -1));
  return isBare(sourceOf(original, previous)) ? replaceSource(text, node, sourceOf(original, previous)) : text;
}

export function replacedValue(text: string, change: Change): unknown {
  if (change.how === 'append' || hasChange(text, change)) return undefined;
  return valueOf(nodeAt(withObject(text), change.path));
}

/** One line for the user to read before agreeing to the change. */
export function describeChange(text: string, change: Change): string {
  const [name, value] = [change.path.join('.'), JSON.stringify(change.value)];
  if (change.how === 'append') return `${name}: add ${value}`;
  const previous = replacedValue(text, change);
  return `${name} = ${value}${previous === undefined ? '' : ` (in place of ${JSON.stringify(previous)})`}`;
}
