import { createInterface } from 'node:readline/promises';
import { Option, type Command } from 'commander';
import { asBulkheadError } from '../../base/errors';
import { plural, printable } from '../../base/text';
import type { SharedChoice, UndoPlan } from '../../control/api/files';
import type { Undone } from '../../files/types';
import { feedback, type CliContext } from '../context';
import { contextOf, workspaceCommand } from '../program';

/** More paths of one kind than this are counted by folder, in at most this many lines. */
const LISTED = 10;
const PACKAGES = /^(.*?\/)??(node_modules|\.venv)(?=\/)/;

interface UndoFlags {
  yes?: boolean;
  keepShared?: boolean;
  verbose?: boolean;
}

export function addUndoCommand(program: Command): void {
  workspaceCommand(program, 'undo [id]', 'take back what a command changed (default: the last that changed files)')
    .addOption(new Option('--yes', 'also take back what it shares with another command').conflicts('keepShared'))
    .option('--keep-shared', 'leave what it shares with another command')
    .option('--verbose', 'list every path')
    .action((id: string | undefined, flags: UndoFlags, command: Command) => undo(contextOf(command), id, flags));
}

async function undo({ client }: CliContext, id: string | undefined, flags: UndoFlags): Promise<void> {
  const shared = flags.yes ? 'undo' : flags.keepShared ? 'keep' : undefined;
  const result = await client.call('files.undo', { id, shared }).catch(async (error: unknown) => {
    if (asBulkheadError(error).code !== 'shared-changes') throw error;
    const plan = await client.call('files.undoPlan', { id });
    feedback.tell(describePlan(plan, flags.verbose));
    if (!process.stdin.isTTY || !process.stderr.isTTY) throw error;
    const answer = await ask(plan);
    return answer && client.call('files.undo', { id: plan.id, shared: answer });
  });
  if (result) return report(result, flags.verbose);
  feedback.tell('Nothing was undone.');
  process.exitCode = 1;
}

function describePlan({ command, sharedWith, own, shared }: UndoPlan, verbose?: boolean): string {
  const list = (paths: string[]): string[] => summarise(paths, verbose).map((line) => `  ${line}`);
  const others = sharedWith.map((line) => `\`${printable(line, 100)}\``).join(', ');
  return [
    `Undoing \`${printable(command, 100)}\` would take back ${plural(own.length + shared.length, 'change')}.`,
    ...(own.length > 0 ? ['Its own:', ...list(own)] : []),
    `Shared with ${others}:`,
    ...list(shared),
  ].join('\n');
}

async function ask({ own }: UndoPlan): Promise<SharedChoice | undefined> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const choices = own.length > 0 ? '[y]es, [o]nly its own, or [N]o:' : '[y/N]';
  const answer = (await terminal.question(`Undo all of that? ${choices} `).catch(() => '')).trim();
  terminal.close();
  if (/^y(es)?$/i.test(answer)) return 'undo';
  return own.length > 0 && /^o(nly|wn)?$/i.test(answer) ? 'keep' : undefined;
}

function report(
  { command, restored, removed, kept, waiting = [], shared = [], redo }: Undone,
  verbose?: boolean,
): void {
  // Taking an install back restores its folder, whatever that adds or removes.
  const gone = new Set(removed.filter((path) => verbose || !PACKAGES.test(path)));
  const kinds: [verb: string, paths: string[], why?: string][] = [
    ['restored', restored.filter((path) => !gone.has(path))],
    ['removed', [...gone]],
    ['kept', kept, 'it was changed again later'],
    ['kept', shared, 'it is shared with another command'],
    ['waiting', waiting, 'it is open for writing'],
  ];
  for (const [verb, paths, why] of kinds)
    for (const line of summarise(paths, verbose))
      process.stdout.write(`${verb.padEnd(8)} ${line}${why ? ` (${why})` : ''}\n`);
  const whole = kept.length + waiting.length + shared.length === 0;
  const extent = whole ? 'Undid' : restored.length === 0 ? 'Undid none of' : 'Undid part of';
  const count = restored.length > LISTED ? `: ${plural(restored.length, 'change')}` : '';
  feedback.tell(`${extent} \`${printable(command, 100)}\`${count}.${redo ? ` To redo it: bulkhead undo ${redo}` : ''}`);
}

/** A line for each path, or where they are many, for each of the fullest folders. */
export function summarise(paths: string[], verbose = false): string[] {
  if (verbose) return paths.map((path) => printable(path));
  const groups = new Map<string, string[]>();
  for (const path of paths) {
    const top = paths.length > LISTED ? /^(\.\.\/)*[^/]+\//.exec(path)?.[0] : undefined;
    const name = PACKAGES.exec(path)?.[0] ?? top ?? path;
    if (!groups.get(name)?.push(path)) groups.set(name, [path]);
  }
  const all = [...groups];
  const shown = all.length > LISTED ? all.sort(([, a], [, b]) => b.length - a.length).slice(0, LISTED - 1) : all;
  const rest = paths.length - shown.reduce((sum, [, group]) => sum + group.length, 0);
  return [
    ...shown.map(([name, group]) =>
      group.length === 1 ? printable(group[0]!) : `${printable(name)} (${plural(group.length, 'file')})`,
    ),
    ...(rest > 0 ? [plural(rest, 'other file')] : []),
  ];
}
