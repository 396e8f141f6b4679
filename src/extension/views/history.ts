import * as vscode from 'vscode';
import { asBulkheadError } from '../../base/errors';
import { plural, printable } from '../../base/text';
import type { HistoryEntry } from '../../control/api/files';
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

/** By a history entry's id or its command's. It needs no confirmation, since an undo can be undone. */
export async function undo(services: Services, connection: Connection, id: string): Promise<void> {
  const undone = await connection.client.call('files.undo', { id }).catch(async (error: unknown) => {
    if (asBulkheadError(error).code !== 'still-running') throw error;
    return (await stopFirst(connection)) ? connection.client.call('files.undo', { id }) : undefined;
  });
  if (!undone) return;
  const { command, restored, removed, kept, redo } = undone;
  const extent = kept.length === 0 ? 'Undid' : restored.length === 0 ? 'Undid none of' : 'Undid part of';
  const text = [
    `${extent} “${printable(command, 100)}”.`,
    restored.length > removed.length && `Restored ${plural(restored.length - removed.length, 'file')}.`,
    removed.length > 0 && `Removed ${plural(removed.length, 'new file')}.`,
    kept.length > 0 && `Kept, because they were edited later: ${shortList(kept).join(', ')}`,
  ];
  const actions: Actions = redo === undefined ? {} : { Redo: () => undo(services, connection, redo) };
  services.notify(kept.length > 0 ? 'warning' : 'info', text.filter(Boolean).join(' '), actions);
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

function summary({ total, time, undone }: HistoryEntry): string {
  return `${undone ? 'undone · ' : ''}${plural(total, 'file')} · ${shortTime(time)}`;
}

function rows(model: Model): Row<HistoryEntry>[] {
  return model.lists.history.map((entry) => ({
    model,
    data: entry,
    key: entry.id,
    item: {
      label: labelText(entry.command),
      description: summary(entry),
      tooltip: tooltipText(entry.command, summary(entry)),
      iconPath: entry.undone ? icon('discard', 'disabledForeground') : icon('terminal'),
      contextValue: entry.undone ? 'undone' : 'undoable',
    },
    children: () => changeRows(model, entry),
  }));
}

function changeRows(model: Model, { id, changes, total }: HistoryEntry): Row[] {
  const listed: Row[] = changes.map(({ path, change }) => ({
    model,
    data: undefined,
    key: `path ${path}`,
    item: {
      label: labelText(path),
      description: change,
      iconPath: changeIcon(change),
      command: { command: 'bulkhead.openHistoryChange', title: 'Show Difference', arguments: [model, id, path] },
    },
  }));
  const rest = total - changes.length;
  return rest > 0 ? [...listed, noteRow(model, 'more', `and ${plural(rest, 'other file')}`, 'ellipsis')] : listed;
}
