import { once } from 'node:events';
import { Option, type Command } from 'commander';
import type { WorkspacePaths } from '../../base/paths';
import { plural, printable } from '../../base/text';
import type { JournalEvent } from '../../events/journal/event';
import { CSV_HEADER, csvLine, jsonLine } from '../../events/journal/export';
import { allEvents, checkJournal, followEvents } from '../../events/journal/read';
import { feedback } from '../context';
import { contextOf, workspaceCommand } from '../program';

interface EventFlags {
  json?: boolean;
  csv?: boolean;
  follow?: boolean;
  check?: boolean;
}

const MAX_FAULTS_SHOWN = 20;

export function addEventCommands(program: Command): void {
  workspaceCommand(program, 'events', 'print the journal: what ran, and what was allowed, blocked or held')
    .addOption(new Option('--json', 'one JSON object a line').conflicts('csv'))
    .option('--csv', 'a table for a spreadsheet')
    .option('--follow', 'keep printing new events')
    .addOption(new Option('--check', "verify the journal's hash chain").conflicts(['json', 'csv', 'follow']))
    .action(async (flags: EventFlags, command: Command) => {
      const { paths } = contextOf(command);
      if (flags.check) check(paths);
      else await print(paths, flags);
    });
}

async function print(paths: WorkspacePaths, flags: EventFlags): Promise<void> {
  const format = flags.json ? jsonLine : flags.csv ? csvLine : readableLine;
  let lastSeq = 0;
  const write = async (events: Iterable<JournalEvent> | AsyncIterable<JournalEvent>): Promise<void> => {
    for await (const event of events) {
      lastSeq = event.seq;
      if (!process.stdout.write(format(event))) await once(process.stdout, 'drain');
    }
  };
  if (flags.csv) process.stdout.write(CSV_HEADER);
  await write(allEvents(paths));
  if (flags.follow) await write(followEvents(paths, lastSeq));
  else if (lastSeq === 0 && format === readableLine) feedback.tell('Nothing has been recorded in this workspace yet.');
}

function readableLine(event: JournalEvent): string {
  const { time, kind, verdict, severity, reason, count, host, port, path, command } = event;
  const target = host ? `${host}${port ? `:${port}` : ''}${path ?? ''}` : path;
  const details = [
    reason,
    target && !reason.includes(target) && `[${target}]`,
    count && `(${plural(count, 'time')})`,
    event.process && `by ${event.process}`,
    command && `$ ${command}`,
  ];
  const mark = severity === 'serious' ? '!' : ' ';
  const text = printable(details.filter(Boolean).join('  '));
  return `${time.slice(0, 19)}Z ${mark} ${kind.padEnd(7)} ${verdict.padEnd(7)} ${text}\n`;
}

function check(paths: WorkspacePaths): void {
  const { events, head, faults } = checkJournal(paths);
  for (const { file, line, problem } of faults.slice(0, MAX_FAULTS_SHOWN)) {
    process.stdout.write(`${printable(file)}:${line}: ${problem}\n`);
  }
  if (faults.length === 0) {
    process.stdout.write(`The chain is whole: ${plural(events, 'event')}${head ? `, ending in ${head}` : ''}.\n`);
    return;
  }
  feedback.tell(
    `The journal's chain is broken in ${plural(faults.length, 'place')}.\n` +
      'No sandbox can reach these files, so look for a disk fault or an edit on your computer.',
  );
  process.exitCode = 1;
}
