import { printable } from '../../base/text';
import { assignmentsIn, type Assignment, type Dotenv, type Line } from './lines';
import { hasPlaceholder } from './mask';

const NAMED = 8;

/** What a command did to a file, key by key. */
export interface Edits {
  /** New and changed keys, each with the comments that the command put above it. */
  set: Map<string, { assignment: Assignment; comments: string[]; isNew: boolean }>;
  removed: string[];
  /** Comments above no changed key. */
  comments: string[];
  /** Keys whose new value has a placeholder. They never land. */
  refused: string[];
  /** The numbers of the lines that are not `NAME=value`. They never land either. */
  stray: number[];
}

/** `before` is what the sandbox was given. Nothing here sees a real value, so what it says may reach the sandbox. */
export function editsBetween(before: string, { lines, assignments }: Dotenv): Edits {
  const given = assignmentsIn(before);
  const edits: Edits = { set: new Map(), removed: [], comments: [], refused: [], stray: [] };
  let comments: string[] = [];
  for (const { number, text, assignment, stray } of lines) {
    if (stray) edits.stray.push(number);
    else if (!assignment && text.trim() !== '' && !hasPlaceholder(text)) comments.push(text.trim());
    if (!assignment || assignments.get(assignment.name) !== assignment) continue;
    const { name, value } = assignment;
    if (value === given.get(name)?.value) continue;
    if (hasPlaceholder(text)) edits.refused.push(name);
    else edits.set.set(name, { assignment, comments, isNew: !given.has(name) });
    if (edits.set.has(name)) comments = [];
  }
  edits.comments = comments;
  // A key that was renamed keeps its old name, or its value would be lost.
  const moved = edits.refused.map((name) => assignments.get(name)!.value).join();
  for (const [name, { value }] of given)
    if (!assignments.has(name) && !(hasPlaceholder(value) && moved.includes(value))) edits.removed.push(name);
  return edits;
}

/** A clause, such as `it adds DEBUG, and changes PORT`. */
export function wordEdits({ set, removed, refused, stray }: Edits): string {
  const names = (isNew: boolean): string[] => [...set].filter(([, each]) => each.isNew === isNew).map(([name]) => name);
  const acts = Object.entries({ adds: names(true), changes: names(false), removes: removed })
    .filter(([, some]) => some.length > 0)
    .map(([verb, some]) => `${verb} ${listed(some)}`);
  return [`it ${acts.join(', and ') || 'sets no value'}`, ...wordLeftOut({ refused, stray })].join('; ');
}

export function wordLeftOut({ refused, stray }: Pick<Edits, 'refused' | 'stray'>): string[] {
  return [
    ...(refused.length > 0 ? [`a placeholder never lands, which leaves out ${listed(refused)}`] : []),
    ...(stray.length > 0 ? [`only NAME=value lands, which leaves out ${wordLines(stray)}`] : []),
  ];
}

export function wordLines(numbers: number[]): string {
  return `${numbers.length > 1 ? 'lines' : 'line'} ${listed(numbers.map(String))}`;
}

export function listed(names: string[]): string {
  const rest = names.length > NAMED ? ` and ${names.length - NAMED} more` : '';
  return printable(names.slice(0, NAMED).join(', '), 400) + rest;
}

/** The user's file with the edits made. Every other byte stays. */
export function withEdits({ lines, assignments }: Dotenv, { set, removed, comments }: Edits): string {
  const lineBreak = lines.map(breakOf).find(Boolean) ?? '\n';
  const asLines = (texts: string[]): string => texts.map((text) => text + lineBreak).join('');
  const kept = lines.map((line) => {
    const { assignment: old, text } = line;
    if (old && removed.includes(old.name)) return '';
    const edit = old && assignments.get(old.name) === old && set.get(old.name);
    if (!edit) return text;
    const comment = (edit.assignment.comment || old.comment).replace(/^#/, ' #');
    return asLines(edit.comments) + old.head + edit.assignment.written + comment + breakOf(line);
  });
  const added = [...set.values()]
    .filter(({ assignment }) => !assignments.has(assignment.name))
    .flatMap(({ assignment: { head, written, comment }, comments }) => [...comments, head + written + comment]);
  const [start, end] = [kept.join(''), asLines([...added, ...comments])];
  return start + (end !== '' && /[^\r\n]$/.test(start) ? lineBreak : '') + end;
}

function breakOf({ text }: Line): string {
  return /(\r\n?|\n)$/.exec(text)?.[0] ?? '';
}
