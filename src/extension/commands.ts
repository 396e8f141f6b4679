import * as vscode from 'vscode';
import { Connection } from './workspace/connection';
import type { Services } from './services';
import { cliInTerminal } from './terminal/launch';
import { verifySandbox } from './verify';

/** Commands that act on one workspace and keep no state. The heavy ones load when first used. */
export function activateCommands(services: Services): void {
  const commands: Record<string, (connection: Connection) => unknown> = {
    verify: verifySandbox,
    doctor: (connection) => cliInTerminal(connection, 'Bulkhead Doctor', ['doctor']),
    exportJournal: async (connection) => (await import('./journal-export')).exportJournal(services, connection),
    setUpCluster: async (connection) => (await import('./cluster-setup')).setUpCluster(services, connection),
    setUpHost: async (connection) => (await import('./host-setup')).setUpHost(services, connection),
  };
  for (const [name, run] of Object.entries(commands)) {
    services.command(`bulkhead.${name}`, async (argument?: unknown) => {
      const connection = await services.workspaces.choose(argument);
      if (connection) await run(connection);
    });
  }
  services.command('bulkhead.stop', async (argument?: unknown) => {
    const connection = await chooseToStop(services, argument);
    if (!connection) return;
    if (await connection.client.isRunning()) await connection.client.call('stop', {});
    vscode.window.setStatusBarMessage('The sandbox is stopped', 5000);
  });
  services.command('bulkhead.showLog', () => services.log.show());
}

/** The Alerts view has this button, and its alert may be a worktree's. */
function chooseToStop({ workspaces }: Services, argument: unknown): Promise<Connection | undefined> {
  const running = workspaces.withWorktrees.filter(({ worktree, status }) => worktree && status?.state === 'running');
  const isNamed = argument instanceof Connection || argument instanceof vscode.Uri;
  return isNamed || running.length === 0
    ? workspaces.choose(argument)
    : workspaces.chooseAmong([...workspaces.all, ...running]);
}
