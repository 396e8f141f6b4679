import type { Attempt, Measured } from './measure';

const CLASSES = {
  unchanged: 'unchanged',
  'one answer': 'need one remembered answer',
  'more help': 'need a second answer, or a review',
  FAILS: 'fail',
  BROKEN: 'could not be measured',
};

export type TaskClass = keyof typeof CLASSES;

/** The share of tasks that should be unchanged or need one answer. */
const GOAL = 38 / 40;

export function classOf({ attempts, broken }: Measured): TaskClass {
  const last = attempts.at(-1);
  if (broken !== undefined || !last) return 'BROKEN';
  if (last.differences.length > 0) return 'FAILS';
  if (last.review || last.answers.length > 1) return 'more help';
  return last.answers.length === 1 ? 'one answer' : 'unchanged';
}

function isSilent({ attempts }: Measured): boolean {
  return attempts.some(({ differences, notes }) => differences.length > 0 && notes.length === 0);
}

const indent = (text: string): string => text.replace(/^/gm, '    ');

function helpIn({ answers, review }: Attempt): string {
  const given = answers.map((answer) => (typeof answer === 'string' ? answer : JSON.stringify(answer)));
  return [...given, ...(review ? ['a review'] : [])].join('; ');
}

function describeAttempt(attempt: Attempt): string {
  const { differences, notes } = attempt;
  const more = differences.length > 6 ? [`and ${differences.length - 6} more`] : [];
  const said = notes.length === 0 && differences.length > 0 ? ['Bulkhead said nothing.'] : notes;
  const details = [...differences.slice(0, 6), ...more, ...said].map(indent);
  return indent(
    [`With ${helpIn(attempt) || 'no answer'}:${differences.length ? '' : ' the same'}`, ...details].join('\n'),
  );
}

/** A line for the task, and the differences of one that fails. With `verbose`, those of every attempt. */
export function describe(task: Measured, verbose: boolean): string {
  const kind = classOf(task);
  const help = task.attempts.slice(-1).map(helpIn).filter(Boolean);
  const remarks = [`${Math.round(task.seconds)} s`, ...help, ...(isSilent(task) ? ['differed in silence'] : [])];
  const shown = verbose ? task.attempts : kind === 'FAILS' ? task.attempts.slice(-1) : [];
  const details = [...shown.map(describeAttempt), ...(task.broken ? [indent(task.broken)] : [])];
  return [`${kind.padEnd(10)}  ${task.name} (${remarks.join('; ')})`, ...details].join('\n');
}

/** A Mac shares no folder and no package, so there the goal is only that nothing differs in silence. */
export function summarise(tasks: Measured[], inMacShape = false): { text: string; ok: boolean } {
  const named = (kind: string): string[] => tasks.filter((task) => classOf(task) === kind).map(({ name }) => name);
  const isGood = (kind: string): boolean => kind === 'unchanged' || kind === 'one answer';
  const rows = Object.entries(CLASSES).flatMap(([kind, words]) => [
    ...(kind === 'BROKEN' && named(kind).length === 0 ? [] : [`${String(named(kind).length).padStart(3)} ${words}`]),
    ...(isGood(kind) ? [] : named(kind).map((name) => `      ${name}`)),
  ]);
  const good = tasks.filter((task) => isGood(classOf(task))).length;
  const wanted = Math.ceil(GOAL * tasks.length);
  const silent = tasks.filter(isSilent).length;
  const goal = inMacShape ? '' : ` The goal is ${wanted}.`;
  const verdict = `${good} of ${tasks.length} are unchanged or need one answer.${goal} ${silent} differed in silence.`;
  const ok = (inMacShape ? silent === 0 : good >= wanted) && named('BROKEN').length === 0;
  return { text: [...rows, '', verdict].join('\n'), ok };
}
