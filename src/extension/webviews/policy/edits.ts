import { BulkheadError } from '../../../base/errors';
import { addItem, setValue } from '../../../policy/editing/edit-text';
import { valueAt, type KeyOf } from '../../../policy/keys/shapes';
import { checkPolicyText, type Author, type ParsedPolicy } from '../../../policy/layers/parse';
import { ruleAsWritten, type RuleShape } from '../../../policy/rules/rules';
import type { Edit, FileLayer, ItemPlace } from '../protocol/policy';
import { contentOf } from './entries';
import { withLabels } from './words';

/** The place that a problem's message starts with, which says nothing beside the field that caused it. */
const LEADING_PLACE = /^.*?: /;

export function authorOfLayer(layer: FileLayer): Author {
  return layer === 'project' ? 'project' : 'user';
}

function parseResult(text: string, author: Author): ParsedPolicy {
  const { parsed, problems } = checkPolicyText(text, author);
  if (parsed) return parsed;
  throw new BulkheadError(withLabels(problems[0]?.message.replace(LEADING_PLACE, '') ?? ''), '', 'bad-policy');
}

/** Gives the changed text. A text that is broken, before or after the change, is refused. */
export function changePolicy(text: string, author: Author, change: (text: string) => string): string {
  const [problem] = checkPolicyText(text, author).problems;
  if (problem) {
    const fix = 'Correct it as text first. It was left as it is.';
    throw new BulkheadError(`The policy has a problem on line ${problem.line}. ${problem.message}`, fix, 'bad-policy');
  }
  const changed = change(text);
  parseResult(changed, author);
  return changed;
}

/** A host that was typed in capitals, or pasted as a URL, is written in its plain form. */
function asWritten(key: KeyOf<'list'>, item: unknown, author: Author): unknown {
  const { layer } = parseResult(setValue('', key.split('.'), [item]), author);
  const [rule] = [...(layer.network?.allow ?? []), ...(layer.network?.deny ?? [])];
  return rule ? ruleAsWritten(rule) : item;
}

export function applyEdit(before: string, author: Author, edit: Edit): string {
  const path = edit.key.split('.');
  /** -1 for an item that has gone meanwhile: removing it does nothing, and updating it adds the new form. */
  const indexOf = ({ index, content }: ItemPlace): number => {
    const items = (valueAt(parseResult(before, author).layer, edit.key) ?? []) as (RuleShape | string | number)[];
    const contents = items.map(contentOf);
    return contents[index] === content ? index : contents.indexOf(content);
  };
  return changePolicy(before, author, (text) => {
    switch (edit.action) {
      case 'set':
        return setValue(text, path, edit.value);
      case 'add': {
        const item = asWritten(edit.key, edit.item, author);
        const index = edit.replacing ? indexOf(edit.replacing) : -1;
        return index < 0 ? addItem(text, path, item) : setValue(text, [...path, index], item);
      }
      case 'remove': {
        const index = indexOf(edit.place);
        return index < 0 ? text : setValue(text, [...path, index], undefined);
      }
      case 'drop':
        return setValue(text, [...path, edit.name], undefined);
      case 'put': {
        const { name, value, replacing = name } = edit;
        const taken = Object.hasOwn(valueAt(parseResult(text, author).layer, edit.key) ?? {}, name);
        if (taken && edit.replacing !== name) throw new BulkheadError(`${name} is set already.`, 'Edit that entry.');
        const kept = replacing === name ? text : setValue(text, [...path, replacing], undefined);
        return setValue(kept, [...path, name], value);
      }
    }
  });
}

/** The one stretch that differs, so that cursors and folds elsewhere in a text editor stay where they are. */
export function differingSpan(before: string, after: string): { start: number; end: number; text: string } {
  const shortest = Math.min(before.length, after.length);
  let start = 0;
  while (start < shortest && before[start] === after[start]) start++;
  // Whole lines, so that the span splits neither a CRLF nor a surrogate pair.
  start = start === 0 ? 0 : before.lastIndexOf('\n', start - 1) + 1;
  let tail = 0;
  while (tail < shortest - start && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const lineBreak = before.indexOf('\n', before.length - tail);
  const end = lineBreak < 0 ? before.length : lineBreak + 1;
  return { start, end, text: after.slice(start, after.length - (before.length - end)) };
}
