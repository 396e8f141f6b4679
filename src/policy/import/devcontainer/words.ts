import { BulkheadError } from '../../../base/errors';
import { printable } from '../../../base/text';
import { sandboxVariable } from '../../references';

/** A variable's value, or undefined where only the image can know it. */
export type Lookup = (name: string) => string | undefined;

const VARIABLE = String.raw`\$(?:\w+|\{(?:[^{}]|\{[^{}]*\})*\})`;
const MAX_LENGTH = 32_768;

export function cannot(reason: string): BulkheadError {
  return new BulkheadError(reason, '', 'bad-policy');
}

function valueOf(variable: string, lookup: Lookup, escape: string): string {
  const [, name, colon, operator, rest = ''] = /^\$\{?(\w+)(?:(:?)([-+?])(.*?))?\}?$/s.exec(variable) ?? [];
  const value = name === undefined ? undefined : lookup(name);
  const word = (): string => expand(rest, lookup, escape);
  if (name === undefined || (value === undefined && (operator === '+' || word().includes('}')))) {
    throw cannot(`Bulkhead cannot work out ${printable(variable, 80)}.`);
  }
  if (value === undefined) return sandboxVariable(name, operator === '-' ? word() : undefined);
  const isSet = value !== '' || !colon;
  if (operator === '+') return isSet ? word() : '';
  return operator === '-' && !isSet ? word() : value;
}

/** Takes the quotes off a Dockerfile's word and fills in its variables, as a build does outside `RUN`. */
export function expand(word: string, lookup: Lookup, escape = '\\'): string {
  let quote = '';
  let result = '';
  const piece = new RegExp(`[\\${escape}][^]|${VARIABLE}|[^]`, 'y');
  for (let at = 0; at < word.length;) {
    piece.lastIndex = at;
    const text = quote === "'" ? word.charAt(at) : (piece.exec(word)?.[0] ?? '');
    at += text.length;
    if (text === quote) quote = '';
    else if (!quote && (text === '"' || text === "'")) quote = text;
    else if (text.length === 1) result += text;
    else if (text.startsWith('$')) result += valueOf(text, lookup, escape);
    else result += quote && !`"$${escape}`.includes(text.charAt(1)) ? text : text.charAt(1);
    if (result.length > MAX_LENGTH) throw cannot('Its value is too long.');
  }
  if (quote) throw cannot('It has a quote that is never closed.');
  return result;
}

/** Splits at the spaces that are outside quotes, and keeps the quotes. */
export function wordsOf(text: string, escape = '\\'): string[] {
  const escaped = `[\\${escape}][^]`;
  return text.match(new RegExp(`(?:${escaped}|"(?:${escaped}|[^"\\${escape}])*"|'[^']*'|\\S)+`, 'g')) ?? [];
}
