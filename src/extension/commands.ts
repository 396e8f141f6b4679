import * as vscode from 'vscode';
import type { Connection } from './workspace/connection';
import type { Services } from './services';
import { cliInTerminal } from './terminal/launch';
import { verifySandbox } from './verify';

/** Commands that act on one workspace and keep no state. The heavy ones load when first used. */
export function activateCommands(services: Services): void {
  const commands: Record<string, (connection: Connection) => unknown> = {
    async stop(connection) {
      if (await connection.client.isRunning()) await connection.client.call('stop', {});
      vscode.window.setStatusBarMessage('The sandbox is stopped', 5000);
    },
    verify: verifySandbox,
    doctor: (connection) => cliInTerminal(connection, 'Bulkhead Doctor', ['doctor']),
    exportJournal: async (connection) => (await import('./journal-export')).exportJournal(services, connection),
    setUpHost: async (connection) => (await import('./host-setup')).setUpHost(services, connection),
  };
  for (const [name, run] of Object.entries(commands)) {
    services.command(`bulkhead.${name}`, async (argument?: unknown) => {
      const connection = await services.workspaces.choose(argument);
      if (connection) await run(connection);
    });
  }
  services.command('bulkhead.showLog', () => services.log.show());
}
