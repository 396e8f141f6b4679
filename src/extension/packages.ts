import { userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import type { Notices } from '../control/api';
import type { Services } from './services';
import { withProgress } from './ui/progress';
import type { Connection } from './workspace/connection';
import { inWorkspace } from './workspace/workspaces';

/** Asks whether installed packages should come back, or offers an install where they cannot. */
export function offerPackages(services: Services, connection: Connection): vscode.Disposable[] {
  let asked = false;
  const settings = (): vscode.WorkspaceConfiguration => vscode.workspace.getConfiguration('bulkhead');
  return [
    connection.on('packagesDiffer', ({ folders }) => {
      if (asked || !settings().get('offerCopyOut')) return;
      asked = true;
      ask(services, connection, folders);
    }),
    connection.on('ownInstallOffer', (offer) => {
      if (settings().get('offerCopyOut')) offerInstall(services, connection, offer);
    }),
  ];
}

function ask(services: Services, connection: Connection, folders: string[]): void {
  const { client } = connection;
  const text =
    'Bring packages that are installed in the sandbox back to your project? ' +
    'Your editor and tools then find them, and run their code outside the sandbox.';
  const bringing = `Bringing ${folders.join(', ')} back`;
  services.notify('info', inWorkspace(connection, text), {
    Always: () => withProgress(bringing, () => client.call('files.packages', { rule: 'sync' })),
    Never: () => client.call('files.packages', { rule: 'private' }),
  });
}

function offerInstall(
  services: Services,
  connection: Connection,
  { lockFile, command }: Notices['ownInstallOffer'],
): void {
  const text =
    `${lockFile} changed, and the sandbox’s packages are built for another system. ` +
    (command ? `Run “${command}” on your computer? ` : 'Install them on your computer, with scripts off. ') +
    'Your editor and tools then find them, and run their code outside the sandbox.';
  const install = (line: string): void => {
    // The default profile may be the sandbox's shell.
    const terminal = vscode.window.createTerminal({
      name: 'Install on your computer',
      shellPath: userInfo().shell ?? '/bin/sh',
      cwd: join(connection.paths.root, dirname(lockFile)),
    });
    terminal.show();
    terminal.sendText(line);
  };
  services.notify('info', inWorkspace(connection, text), {
    ...(command && { 'Install on My Computer': () => install(command) }),
    Never: () => connection.client.call('files.packages', { rule: 'private' }),
  });
}
