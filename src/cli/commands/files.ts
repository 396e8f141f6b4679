import { relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { BulkheadError } from '../../base/errors';
import { isWithin } from '../../base/paths';
import { formatBytes, plural, printable } from '../../base/text';
import type { Comparison, HistoryEntry } from '../../control/api/files';
import { feedback, type CliContext } from '../context';
import { contextOf, workspaceCommand } from '../program';
import { addUndoCommand } from './undo';

const MAX_DIFFS = 100;
const DIFF_TIMEOUT_MS = 5000;
const LISTED = 20;

interface ListFlags {
  json?: boolean;
  diff?: boolean;
}

export function addFileCommands(program: Command): void {
  workspaceCommand(program, 'changes [paths...]', 'show the changes that are held for your review, and why')
    .option('--no-diff', 'list the paths alone')
    .option('--json', 'print them as JSON')
    .action((paths: string[], flags: ListFlags, command: Command) => showChanges(contextOf(command), paths, flags));

  workspaceCommand(program, 'apply [paths...]', 'let held changes into the project (default: all)').action(
    async (paths: string[], _flags: unknown, command: Command) => {
      const context = contextOf(command);
      reportReview('Applied', await context.client.call('files.apply', { paths: selection(context, paths) }));
    },
  );

  workspaceCommand(
    program,
    'discard [paths...]',
    'drop held changes, and keep your version of those files (default: all)',
  ).action(async (paths: string[], _flags: unknown, command: Command) => {
    const context = contextOf(command);
    reportReview('Discarded', await context.client.call('files.discard', { paths: selection(context, paths) }));
  });

  addUndoCommand(program);

  workspaceCommand(program, 'history [id]', 'list the commands that changed files, or show what one changed')
    .option('--json', 'print them as JSON')
    .action((id: string | undefined, flags: ListFlags, command: Command) => showHistory(contextOf(command), id, flags));

  workspaceCommand(
    program,
    'copy-out <folder>',
    "replace a private folder on your computer, such as node_modules, with the sandbox's",
  ).action(async (folder: string, _flags: unknown, command: Command) => {
    const context = contextOf(command);
    const { files } = await context.client.call('files.copyOut', { folder: inWorkspace(context, folder) });
    feedback.tell(`Your ${folder} now has the sandbox's ${plural(files, 'file')}. \`bulkhead undo\` takes that back.`);
  });

  workspaceCommand(program, 'disk', 'show how much space this workspace takes outside the project')
    .option('--json', 'print it as JSON')
    .action(async ({ json }: ListFlags, command: Command) => {
      const usage = await contextOf(command).client.call('files.usage');
      if (json) return print(JSON.stringify(usage));
      print(`${formatBytes(usage.copyBytes).padStart(9)}  the copy of the project`);
      print(`${formatBytes(usage.homeBytes).padStart(9)}  the sandbox's home, with its caches`);
      print(`${formatBytes(usage.undoBytes).padStart(9)}  undo and held changes`);
      feedback.tell('`bulkhead reset` frees the first two, and with --history all three.');
    });

  workspaceCommand(program, 'reset', 'stop the sandbox, and delete its copy of the project and its home')
    .option('--history', 'delete what undo needs, too')
    .option('--yes', 'go ahead even if changes are held or have not landed, which are then lost')
    .action(async ({ history, yes }: { history?: boolean; yes?: boolean }, command: Command) => {
      await contextOf(command).client.call('files.reset', { history, mayLose: yes ? undefined : { held: 0 } });
      feedback.tell('The sandbox is reset. The next command copies the project again.');
    });
}

async function showChanges(context: CliContext, paths: string[], { json, diff }: ListFlags): Promise<void> {
  const held = await context.client.call('files.review', { paths: selection(context, paths) });
  if (json) return print(JSON.stringify(held));
  if (held.length === 0) return feedback.tell(paths.length > 0 ? 'Nothing is held there.' : 'Nothing is held.');
  for (const { path, change, reason } of held) print(`${change.padEnd(8)} ${printable(path)}  (${printable(reason)})`);
  // A flood of deletions would bury what needs reading.
  const readable = held.length > LISTED ? held.filter(({ change }) => change !== 'deleted') : held;
  for (const { path, command } of diff ? readable.slice(0, MAX_DIFFS) : []) {
    print(`\nby: ${printable(command, 200)}`);
    await printDiff(path, await context.client.call('files.compare', { path }));
  }
  if (diff && Math.min(readable.length, MAX_DIFFS) < held.length)
    feedback.tell('Not every diff is shown. Name a path to see its own.');
  feedback.tell('`bulkhead apply [PATH...]` lets them in, and `bulkhead discard [PATH...]` drops them.');
}

async function showHistory({ client }: CliContext, id: string | undefined, { json }: ListFlags): Promise<void> {
  const entries = (await client.call('files.history')).filter((entry) =>
    [undefined, entry.id, entry.commandId].includes(id),
  );
  if (json) return print(JSON.stringify(entries));
  if (entries.length === 0 && id !== undefined) {
    throw new BulkheadError(
      `No recent command has the id ${printable(id, 80)}.`,
      'Run `bulkhead history` to list them.',
    );
  }
  if (entries.length === 0) return feedback.tell('No command has changed files.');
  for (const entry of entries) {
    print(describeEntry(entry));
    if (id === undefined) continue;
    for (const { path, shared } of entry.changes) {
      if (shared) print(`shared: ${printable(path)}`);
      await printDiff(path, await client.call('files.compare', { path, id: entry.id }));
    }
  }
}

function describeEntry({ id, time, total, undone, command, shared }: HistoryEntry): string {
  const when = new Date(time).toLocaleString('sv-SE');
  const others = shared?.with.map((line) => `\`${printable(line, 60)}\``).join(', ');
  const sharing = shared ? `  (${shared.count < total ? `${shared.count} ` : ''}shared with ${others})` : '';
  return `${id}  ${when}  ${plural(total, 'change').padEnd(12)} ${undone ? '(undone) ' : ''}${printable(command, 100)}${sharing}`;
}

async function printDiff(path: string, { before, after }: Comparison): Promise<void> {
  const { structuredPatch } = await import('diff');
  print(`--- ${before === undefined ? '/dev/null' : `a/${printable(path)}`}`);
  print(`+++ ${after === undefined ? '/dev/null' : `b/${printable(path)}`}`);
  const patch = structuredPatch('', '', before ?? '', after ?? '', '', '', { context: 3, timeout: DIFF_TIMEOUT_MS });
  if (!patch) return print('(too different to compare)');
  for (const { oldStart, oldLines, newStart, newLines, lines } of patch.hunks) {
    print(`@@ -${oldLines ? oldStart : 0},${oldLines} +${newLines ? newStart : 0},${newLines} @@`);
    for (const line of lines)
      print(
        line
          .split('\t')
          .map((piece) => printable(piece))
          .join('\t'),
      );
  }
}

function reportReview(verb: string, { paths }: { paths: string[] }): void {
  if (paths.length === 0) return feedback.tell('Nothing is held.');
  const listed = paths.slice(0, LISTED).map((path) => `  ${printable(path)}`);
  feedback.tell(
    [`${verb} ${plural(paths.length, 'change')}:`, ...listed, ...(paths.length > LISTED ? ['  …'] : [])].join('\n'),
  );
}

function selection(context: CliContext, paths: string[]): string[] | undefined {
  return paths.length === 0 ? undefined : paths.map((path) => inWorkspace(context, path));
}

function inWorkspace({ paths: { root }, cwd }: CliContext, path: string): string {
  return relative(root, resolve(isWithin(root, cwd) ? cwd : root, path));
}

function print(line: string): void {
  process.stdout.write(`${line}\n`);
}
