import * as vscode from 'vscode';
import { errnoOf, messageOf } from '../base/errors';
import { formatBytes, plural } from '../base/text';
import { offerPackages } from './packages';
import { confirm } from './ui/confirm';
import type { Connection } from './workspace/connection';
import type { Models } from './workspace/model';
import { withProgress } from './ui/progress';
import type { Services } from './services';
import { labelText } from './ui/text';

/** The sandbox's copy of the project: taking a private folder out of it, its size, and starting afresh. */
export function activateStorage(services: Services, models: Models): void {
  services.workspaces.each((connection) => offerPackages(services, connection));

  services.command('bulkhead.copyOut', async (argument?: unknown) => {
    const connection = await services.workspaces.choose(argument);
    if (!connection) return;
    const folder = await vscode.window.showInputBox({
      title: 'Copy a Private Folder Out of the Sandbox',
      prompt: 'Its path in the project. It replaces your own, and your tools may run its code outside the sandbox.',
      value: 'node_modules',
    });
    if (folder) await copyOut(services, connection, folder);
  });

  const reset = async (connection: Connection, history: boolean): Promise<void> => {
    const held = await connection.client.call('files.held');
    const { commands } = await connection.client.call('status');
    const lines = [
      'This deletes the sandbox’s copy, its installed packages and its caches. Your project does not change.',
      ...(commands.length > 0 ? [`${plural(commands.length, 'running command')} will be stopped.`] : []),
      ...(held.length > 0 ? [`${plural(held.length, 'held change')} will be lost.`] : []),
      ...(history ? ['Earlier commands can no longer be undone.'] : []),
    ];
    if (!(await confirm(`Reset the sandbox of ${connection.name}?`, lines, 'Reset'))) return;
    const erase = (mayLose?: { held: number }): Promise<void> =>
      withProgress('Resetting the sandbox', () => connection.client.call('files.reset', { history, mayLose }));
    try {
      await erase({ held: held.length });
    } catch (error) {
      if (errnoOf(error) !== 'would-lose') throw error;
      if (!(await confirm('Some work is only in the sandbox.', [messageOf(error)], 'Reset Anyway'))) return;
      await erase();
    }
    await Promise.all([models.of(connection).read('held'), models.of(connection).read('history')]);
    services.notify('info', 'The sandbox was reset. The next command starts from a fresh copy.');
  };

  services.command('bulkhead.reset', async (argument?: unknown) => {
    const connection = await services.workspaces.choose(argument);
    if (connection) await reset(connection, false);
  });

  services.command('bulkhead.showDiskUse', async () => {
    services.workspaces.require();
    const items = Promise.all(services.workspaces.all.map(diskItems)).then((lists) => lists.flat());
    const picked = await vscode.window.showQuickPick(items, {
      title: 'Sandbox Disk Use',
      placeHolder: 'Choose what to delete. Your project is not touched.',
    });
    if (picked) await reset(picked.connection, picked.history);
  });
}

async function copyOut(services: Services, connection: Connection, folder: string): Promise<void> {
  const { files } = await withProgress(`Copying ${folder} out of the sandbox`, () =>
    connection.client.call('files.copyOut', { folder }),
  );
  services.notify('info', `Copied ${plural(files, 'file')} to ${folder}.`);
}

async function diskItems(
  connection: Connection,
): Promise<(vscode.QuickPickItem & { connection: Connection; history: boolean })[]> {
  const { copyBytes, homeBytes, undoBytes } = await connection.client.call('files.usage');
  return [
    { label: labelText(connection.name), kind: vscode.QuickPickItemKind.Separator, history: false },
    {
      label: '$(trash) Copy and caches',
      description: formatBytes(copyBytes + homeBytes),
      detail: `The project’s copy takes ${formatBytes(copyBytes)}, and the sandbox’s home ${formatBytes(homeBytes)}.`,
      history: false,
    },
    {
      label: '$(trash) Copy, caches and undo history',
      description: formatBytes(copyBytes + homeBytes + undoBytes),
      detail: `Earlier versions of files take ${formatBytes(undoBytes)}.`,
      history: true,
    },
  ].map((item) => ({ ...item, connection }));
}
