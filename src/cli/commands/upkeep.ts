import { Option, type Command } from 'commander';
import { asBulkheadError, BulkheadError, NOT_RUN_STATUS } from '../../base/errors';
import { bulkheadHome, folderId, isWithin, userHome, type Environment } from '../../base/paths';
import { pathOutside } from '../../base/programs';
import { homePath } from '../../base/stored';
import { formatBytes, printable, shellQuote } from '../../base/text';
import { freeCaches, freeGoneRepositories, removeSandbox, stopWorkspace, sweep } from '../../upkeep/free';
import { pathsOf, type SandboxEntry } from '../../upkeep/inventory';
import { idsOn, recordOf } from '../../upkeep/schedule';
import { measure, sharedBytes, survey } from '../../upkeep/survey';
import { wordDisk, wordFate } from '../../upkeep/words';
import { wordWork } from '../../upkeep/work';
import { askYesOrNo } from '../confirm';
import { feedback } from '../context';
import { exitWhenFlushed, output } from '../outputs';
import { placeOf } from '../program';

const WORTH_A_LINE_BYTES = 1024 ** 2;

interface PruneFlags {
  yes?: boolean;
  all?: boolean;
  force?: boolean;
  due?: boolean;
}

export function addUpkeepCommands(program: Command): void {
  program
    .command('list [sandboxes...]')
    .description('list your sandboxes in every project, or those that you name by folder or id')
    .option('--json', 'print them as JSON')
    .action(list);

  program
    .command('prune [sandboxes...]')
    .description('delete the sandboxes of projects that are gone, or those that you name by folder or id')
    .option('--yes', 'do not ask')
    .option('--all', 'delete every sandbox, as before uninstalling; no project is touched')
    .option('--force', 'with names or --all: go ahead even if changes are held or have not landed, which are then lost')
    .addOption(new Option('--due', 'free what has been gone for long enough').hideHelp())
    .action(prune);
}

async function list(names: string[], { json }: { json?: boolean }): Promise<void> {
  const [home, env] = [bulkheadHome(), hostEnvironment()];
  const found = await survey(home, env);
  const entries = await measureAll(names.length > 0 ? named(found, names) : found, env);
  if (json) print(JSON.stringify(entries));
  else if (entries.length === 0) feedback.tell('There are no sandboxes.');
  else {
    printTable(entries, (entry) => [...entry.commands.map((line) => `Running: ${line}`), ...notesOn(entry)]);
    const shared = names.length > 0 ? 0 : await sharedBytes(home);
    const caches = shared >= WORTH_A_LINE_BYTES ? `, and ${formatBytes(shared)} of caches that worktrees share` : '';
    feedback.tell(`${formatBytes(bytesOf(entries))} in ${sandboxes(entries.length)}${caches}.`);
    if (entries.some(isPrunable)) feedback.tell('`bulkhead prune` frees those whose folders are gone now.');
  }
  // A host that did not answer in time may still be being asked.
  exitWhenFlushed(0);
}

function notesOn(entry: SandboxEntry): string[] {
  const unlanded = entry.presence === 'present' && entry.unlanded.length > 0;
  return [
    wordFate(entry).join(' '),
    entry.clusters ? `On the cluster ${entry.clusters.join(' and ')}.` : '',
    unlanded ? `Not in the project yet: ${entry.unlanded.join('; and ')}.` : '',
    !entry.workspace && entry.lastUsed ? `Last used on ${entry.lastUsed.slice(0, 10)}. It is in ${entry.folder}` : '',
    entry.diskUnreachable ? 'It has more on a machine, a cluster or a Docker engine that did not answer.' : '',
  ].filter(Boolean);
}

function isPrunable(entry: SandboxEntry): boolean {
  return entry.next !== undefined;
}

async function prune(names: string[], { yes, all, force, due }: PruneFlags): Promise<void> {
  const [home, env] = [bulkheadHome(), hostEnvironment()];
  if (due) return sweep(home, env);
  if (all && names.length > 0) throw new BulkheadError('--all takes no names.', 'Leave out one or the other.');
  const isChosen = all || names.length > 0;
  if (force && !isChosen) throw new BulkheadError('--force needs to know which.', 'Name the sandboxes, or add --all.');
  const found = await survey(home, env);
  const meant = all ? found : isChosen ? named(found, names) : found.filter(({ presence }) => presence !== 'present');
  const entries = await measureAll(meant, env);
  const going = entries.filter((entry) => (isChosen ? force || !wordWork(entry) : isPrunable(entry)));
  const kept = entries.filter((entry) => !going.includes(entry));

  if (going.length > 0) {
    printTable(going, (entry) => [
      ...entry.commands.map((line) => `This will be stopped: ${line}`),
      ...(wordWork(entry) ? [`This will be lost: ${wordWork(entry)}.`] : []),
      ...wordFate(entry).slice(0, 1),
    ]);
  }
  for (const entry of kept) feedback.tell(whyKept(entry));
  if (going.length > 0 && !yes && !(await agreesTo(going))) return exitWhenFlushed(0);

  const freed = await forEach(going, (entry, tell) => removeSandbox(entry, home, { env, force, tell }));
  const isComplete = freed.length === going.length && (!isChosen || kept.length === 0);
  if (yes || going.length > 0) await freeGoneRepositories(home);
  if (all && (yes || going.length > 0)) for (const id of idsOn(home, 'repositories')) await freeCaches(home, id);
  if (freed.length === 0) feedback.tell('Nothing was deleted.');
  else feedback.tell(`Deleted ${sandboxes(freed.length)}, which took ${formatBytes(bytesOf(freed))}.`);
  if (all && isComplete) feedback.tell(`Your policies, approvals and journals are still in ${home}`);
  exitWhenFlushed(isComplete ? 0 : NOT_RUN_STATUS);
}

function whyKept(entry: SandboxEntry): string {
  const { id, workspace, held, presence } = entry;
  const work = wordWork(entry);
  const why = work ? `It has work that never reached the project: ${work}.` : wordFate(entry)[0];
  const look =
    held > 0 && workspace ? `\`bulkhead changes --workspace ${shellQuote(workspace)}\` shows what is held. ` : '';
  const mend = work && presence !== 'present' ? 'Put the folder back to land it. ' : '';
  return `Kept ${nameOf(entry)}. ${why}\n  ${look}${mend}To delete it anyway: bulkhead prune ${work ? '--force ' : ''}${id}`;
}

async function agreesTo(going: SandboxEntry[]): Promise<boolean> {
  const what = `${going.length === 1 ? 'this sandbox' : `these ${going.length} sandboxes`}, with all that undo keeps there`;
  if (process.stdin.isTTY && (await askYesOrNo(`Delete ${what}, and free ${formatBytes(bytesOf(going))}?`)))
    return true;
  if (process.stdin.isTTY) feedback.tell('Nothing was deleted.');
  else
    throw new BulkheadError(
      'Nothing was deleted, since there is no terminal to ask on.',
      `Add --yes to delete ${what}.`,
    );
  return false;
}

export async function stopAll(): Promise<void> {
  const [home, env] = [bulkheadHome(), hostEnvironment()];
  // Nothing is asked of a supervisor first, since one that hangs must be stopped too.
  const all = idsOn(home, 'workspaces').map((id) => ({ id, workspace: recordedRoot(home, id) }));
  const stopped: string[] = [];
  const done = await Promise.all(
    all.map((each) =>
      forEach([each], async (_, tell) => {
        if (await stopWorkspace(pathsOf(each, home), { env, tell })) stopped.push(nameOf(each));
      }),
    ),
  );
  for (const name of stopped.sort()) feedback.tell(`Stopped ${name}`);
  if (done.flat().length < all.length) process.exitCode = NOT_RUN_STATUS;
  else if (stopped.length === 0) feedback.tell('Nothing is running.');
}

type Named = Pick<SandboxEntry, 'id' | 'workspace'>;

/** One failure is told, and does not keep the others from their turn. Gives those that succeeded. */
async function forEach<Entry extends Named>(
  entries: Entry[],
  task: (entry: Entry, tell: (text: string) => void) => Promise<void>,
): Promise<Entry[]> {
  const done: Entry[] = [];
  for (const entry of entries) {
    const tell = (text: string): void => feedback.tell(`${nameOf(entry)}: ${text}`);
    try {
      await task(entry, tell);
      done.push(entry);
    } catch (error) {
      const { message, fix } = asBulkheadError(error);
      tell(`${message}\n${fix}`);
    }
  }
  return done;
}

function named(entries: SandboxEntry[], names: string[]): SandboxEntry[] {
  const found = names.map((name) => {
    const entry =
      entries.find(({ id }) => id === name) ?? entries.find(({ id }) => name && id === folderId(placeOf(name)));
    if (!entry)
      throw new BulkheadError(`No sandbox has the folder or id "${name}".`, 'Run `bulkhead list` to see them.');
    return entry;
  });
  return [...new Set(found)];
}

/** `ssh` and Docker's helpers are started from here, so no project's folder may be searched for them. */
function hostEnvironment(): Environment {
  const home = bulkheadHome();
  const roots = idsOn(home, 'workspaces').flatMap((id) => recordedRoot(home, id) ?? []);
  // No sandbox runs in a folder that holds the user's home, but `doctor` leaves a record anywhere.
  const projects = roots.filter((root) => !isWithin(root, userHome()));
  return { ...process.env, PATH: projects.reduce((path, root) => pathOutside(root, path), process.env.PATH) };
}

function recordedRoot(home: string, id: string): string | undefined {
  return recordOf(homePath(home, 'workspaces', id))?.root;
}

function measureAll(entries: SandboxEntry[], env: Environment): Promise<SandboxEntry[]> {
  return Promise.all(entries.map((entry) => measure(entry, bulkheadHome(), env)));
}

function printTable(entries: SandboxEntry[], notes: (entry: SandboxEntry) => string[]): void {
  const rows = entries.map((entry) => [
    nameOf(entry),
    printable(entry.branch ?? '-', 40),
    entry.tier ?? '-',
    entry.state,
    wordDisk(entry),
    entry.held > 0 ? entry.held.toLocaleString('en-US') : '-',
  ]);
  const heading = ['PROJECT', 'BRANCH', 'TIER', 'STATE', 'DISK', 'HELD'];
  const widths = heading.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]!.length)));
  const printRow = (row: string[]): void =>
    print(
      row
        .map((cell, column) => cell.padEnd(widths[column]!))
        .join('  ')
        .trimEnd(),
    );
  printRow(heading);
  for (const [index, entry] of entries.entries()) {
    printRow(rows[index]!);
    for (const note of notes(entry)) print(`  ${printable(note, 400)}`);
  }
}

function nameOf({ id, workspace }: Named): string {
  const home = userHome();
  if (!workspace) return id;
  return printable(home !== '/' && workspace.startsWith(`${home}/`) ? `~${workspace.slice(home.length)}` : workspace);
}

function bytesOf(entries: SandboxEntry[]): number {
  return entries.reduce((sum, { diskBytes = 0 }) => sum + diskBytes, 0);
}

function sandboxes(count: number): string {
  return count === 1 ? '1 sandbox' : `${count} sandboxes`;
}

function print(line: string): void {
  output('stdout').write(`${line}\n`);
}
