import * as vscode from 'vscode';
import type { Connection } from './workspace/connection';
import { cliInTerminal } from './terminal/launch';
import { TRAITS } from '../tiers/traits';

/** The probes run in a terminal, so their listeners and sandboxes stay out of the extension host. */
export async function verifySandbox(connection: Connection): Promise<void> {
  const tier = connection.status?.sandbox?.tier ?? (await connection.loadPolicy()).policy.tier;
  const everyTier = { label: 'Every tier that works here', flags: [] as string[] };
  const picked = tier
    ? await vscode.window.showQuickPick(
        [{ label: `This workspace’s tier: ${TRAITS[tier].title}`, flags: ['--tier', tier] }, everyTier],
        { placeHolder: 'Verify which sandbox?' },
      )
    : everyTier;
  if (picked) cliInTerminal(connection, 'Verify Sandbox', ['verify', ...picked.flags]);
}
