import * as vscode from 'vscode';
import { asBulkheadError } from '../../base/errors';
import { plural, printable } from '../../base/text';
import type { HistoryEntry, SharedChoice, UndoPlan } from '../../control/api/files';
import type { Undone } from '../../files/types';
import { confirm, shortList } from '../ui/confirm';
import type { Connection } from '../workspace/connection';
import type { Model, Models } from '../workspace/model';
import type { Actions, Services } from '../services';
import { labelText, shortTime, tooltipText } from '../ui/text';
import { changeIcon } from './change-icon';
import { openHistoryDiff } from './diff';
import { createListView, icon, noteRow, rowCommand, showCommand, type Row } from './list-view';

export function activateHistoryView(services: Services, models: Models): void {
  createListView(services, models, { id: 'bulkhead.history', topic: 'history', rows });

  showCommand(services, 'bulkhead.openHistoryChange', (model: Model, id: string, path: string) =>
    openHistoryDiff(model.connection, id, path),
  );
  rowCommand(services, 'bulkhead.undoEntry', ({ model, data }: Row<HistoryEntry>) =>
    undo(services, model.connection, data.id),
  );
  services.command('bulkhead.undo', async (argument?: unknown) => {
    const connection = await services.workspaces.choose(argument);
    if (!connection) return;
    const entries = (await connection.client.call('files.history')).filter(({ undone }) => !undone);
    if (entries.length === 0)
      return services.notify('info', 'No command has changed files, so there is nothing to undo.');
    const items = entries.map((entry) => ({
      label: labelText(entry.command),
      description: summary(entry),
      detail: labelText(entry.changes.map(({ path }) => path).join(', ')),
      entry,
    }));
    const picked = await vscode.window.showQuickPick(items, { placeHolder: 'Undo the changes of which command?' });
    if (picked) await undo(services, connection, picked.entry.id);
  });
}

/** By a history entry's id or its command's. It asks only about other commands' work, since an undo can be undone. */
export async function undo(services: Services, connection: Connection, id: string): Promise<void> {
  const undone = await attemptUndo(connection, id);
  if (!undone) return;
  const { command, restored, removed, kept, shared = [], redo } = undone;
  const whole = kept.length + shared.length === 0;
  const extent = whole ? 'Undid' : restored.length === 0 ? 'Undid none of' : 'Undid part of';
  const text = [
    `${extent} “${printable(command, 100)}”.`,
    restored.length > removed.length && `Restored ${plural(restored.length - removed.length, 'file')}.`,
    removed.length > 0 && `Removed ${plural(removed.length, 'new file')}.`,
    shared.length > 0 && `Kept ${plural(shared.length, 'shared file')}.`,
    kept.length > 0 && `Kept, because they were edited later: ${shortList(kept).join(', ')}`,
  ];
  const actions: Actions = redo === undefined ? {} : { Redo: () => undo(services, connection, redo) };
  services.notify(kept.length > 0 ? 'warning' : 'info', text.filter(Boolean).join(' '), actions);
}

async function attemptUndo(connection: Connection, id: string, shared?: SharedChoice): Promise<Undone | undefined> {
  try {
    return await connection.client.call('files.undo', { id, shared });
  } catch (error) {
    const { code } = asBulkheadError(error);
    if (code === 'still-running')
      return (await stopFirst(connection)) ? attemptUndo(connection, id, shared) : undefined;
    if (code !== 'shared-changes') throw error;
    const plan = await connection.client.call('files.undoPlan', { id });
    const choice = await askAboutShared(plan);
    return choice && attemptUndo(connection, plan.id, choice);
  }
}

async function askAboutShared({ command, own, shared, sharedWith }: UndoPlan): Promise<SharedChoice | undefined> {
  const lines = [
    ...(own.length > 0 ? ['Its own changes:', ...shortList(own), ''] : []),
    `Shared with ${sharedWith.map((line) => `“${printable(line, 100)}”`).join(', ')}:`,
    ...shortList(shared),
  ];
  const all = `Undo ${plural(own.length + shared.length, 'Change')}`;
  const answer = await vscode.window.showWarningMessage(
    `Another command ran at the same time as “${printable(command, 100)}”. Undo what either may have changed?`,
    { modal: true, detail: lines.map((line) => printable(line, 400)).join('\n') },
    ...(own.length > 0 ? ['Undo Only Its Own', all] : [all]),
  );
  return answer === undefined ? undefined : answer === all ? 'undo' : 'keep';
}

async function stopFirst({ client }: Connection): Promise<boolean> {
  const running = (await client.call('status')).commands.map(({ line }) => line);
  const lines = [
    'It would go on changing your files. Stopping the sandbox ends all that runs in it.',
    '',
    ...shortList(running),
  ];
  if (!(await confirm('That command is still running. Stop it, and then undo?', lines, 'Stop and Undo'))) return false;
  await client.call('stop', {});
  return true;
}

function summary({ total, time, undone, shared }: HistoryEntry): string {
  const sharing = shared ? `, ${shared.count < total ? `${shared.count} ` : ''}shared` : '';
  return `${undone ? 'undone · ' : ''}${plural(total, 'file')}${sharing} · ${shortTime(time)}`;
}

function rows(model: Model): Row<HistoryEntry>[] {
  return model.lists.history.map((entry) => ({
    model,
    data: entry,
    key: entry.id,
    item: {
      label: labelText(entry.command),
      description: summary(entry),
      tooltip: tooltipText(
        entry.command,
        summary(entry),
        ...(entry.shared?.with ?? []).map((line) => `Shared with: ${line}`),
      ),
      iconPath: entry.undone ? icon('discard', 'disabledForeground') : icon('terminal'),
      contextValue: entry.undone ? 'undone' : 'undoable',
    },
    children: () => changeRows(model, entry),
  }));
}

function changeRows(model: Model, { id, changes, total }: HistoryEntry): Row[] {
  const listed: Row[] = changes.map(({ path, change, shared }) => ({
    model,
    data: undefined,
    key: `path ${path}`,
    item: {
      label: labelText(path),
      description: shared ? `${change} · shared` : change,
      iconPath: changeIcon(change),
      command: { command: 'bulkhead.openHistoryChange', title: 'Show Difference', arguments: [model, id, path] },
    },
  }));
  const rest = total - changes.length;
  return rest > 0 ? [...listed, noteRow(model, 'more', `and ${plural(rest, 'other file')}`, 'ellipsis')] : listed;
}
