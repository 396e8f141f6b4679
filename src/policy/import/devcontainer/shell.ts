import { shellQuote } from '../../../base/text';
import { REFERENCE } from '../../references';

/** One shell word for a value of `env.set`. The lines of `system.onCreate` have `$workspaceFolder`. */
export function wordFor(value: string): string {
  let word = '';
  let end = 0;
  const literal = (text: string): string =>
    text && (/\p{Cc}/u.test(text) ? `"$(${printing(text)})"` : shellQuote(text));
  for (const { 0: whole, 1: name = 'workspaceFolder', 2: fallback, index } of value.matchAll(REFERENCE)) {
    const otherwise = fallback ? `:-${fallback.replace(/["$`\\]/g, '\\$&')}` : '';
    word += `${literal(value.slice(end, index))}"\${${name}${otherwise}}"`;
    end = index + whole.length;
  }
  return word + literal(value.slice(end)) || "''";
}

/** A command of one line that prints any text exactly. */
export function printing(text: string): string {
  const escape = (character: string): string =>
    ({ '\\': '\\\\', '\n': '\\n', '\t': '\\t' })[character] ??
    [...Buffer.from(character)].map((byte) => `\\0${byte.toString(8).padStart(3, '0')}`).join('');
  return `printf %b ${shellQuote(text.replace(/[\\\p{Cc}]/gu, escape))}`;
}

/** A policy's lines hold no line break. */
export function onOneLine(script: string): string {
  return /\p{Cc}/u.test(script) ? `eval "$(${printing(script)})"` : script;
}

/** Whether a script seems to start one of these programs, which are the source of a regular expression. */
export function calls(script: string, programs: string): boolean {
  return new RegExp(String.raw`(?:^|[\s;&|('"]|\\[nt]|bin/)(?:${programs})(?=$|[\s;&|)'"]|\\n)`).test(script);
}
