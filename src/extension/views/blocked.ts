import * as vscode from 'vscode';
import { plural } from '../../base/text';
import type { BlockedHost, Grant } from '../../control/api/network';
import type { Model, Models } from '../workspace/model';
import { allowPreset, destination, isWebPort } from '../network';
import type { Services } from '../services';
import { countsOf } from '../status/summary';
import { labelText, shortTime, tooltipText } from '../ui/text';
import { createListView, icon, noteRow, rowCommand, type Row } from './list-view';

/** Past this many hosts, their details start folded. */
const UNFOLDED_HOSTS = 3;

const GRANT_COMMANDS: Record<string, { grant: Grant; lasts: string }> = {
  'bulkhead.allowOnce': { grant: 'once', lasts: 'for one command' },
  'bulkhead.allowSession': { grant: 'session', lasts: 'until the sandbox stops' },
  'bulkhead.allowAlways': { grant: 'always', lasts: 'in this workspace' },
};

export function activateBlockedView(services: Services, models: Models): void {
  createListView(services, models, { id: 'bulkhead.blocked', topic: 'blocked', rows, badge });

  for (const [id, { grant, lasts }] of Object.entries(GRANT_COMMANDS)) {
    rowCommand(services, id, async ({ model, data }: Row<BlockedHost[]>) => {
      const chosen = await choosePort(data.filter(({ allowable }) => allowable));
      if (!chosen) return;
      await model.connection.client.call('network.allow', { host: chosen.host, port: chosen.port, grant });
      vscode.window.setStatusBarMessage(labelText(`Allowed ${destination(chosen)} ${lasts}`), 5000);
    });
  }
  rowCommand(services, 'bulkhead.allowPreset', async ({ model, data }: Row<BlockedHost[]>) => {
    const preset = data.find((attempt) => attempt.preset)?.preset;
    if (preset) await allowPreset(services, model.connection, preset);
  });
  rowCommand(services, 'bulkhead.dismissBlocked', async ({ model, data }: Row<BlockedHost[]>) => {
    for (const { host, port } of data) await model.connection.client.call('network.dismiss', { host, port });
  });
  services.command('bulkhead.dismissAllBlocked', async () => {
    for (const { connection, lists } of models.all) {
      if (lists.blocked.length > 0) await connection.client.call('network.dismiss', {});
    }
  });
}

/** One click makes one rule, which covers the web's two ports or one other. */
async function choosePort(attempts: BlockedHost[]): Promise<BlockedHost | undefined> {
  if (attempts.length <= 1 || attempts.every(({ port }) => isWebPort(port))) return attempts[0];
  const items = attempts.map((attempt) => ({
    label: labelText(`${attempt.host}:${attempt.port}`),
    description: labelText(attempt.command),
    attempt,
  }));
  return (await vscode.window.showQuickPick(items, { placeHolder: 'Which port?' }))?.attempt;
}

function badge(models: Model[]): vscode.ViewBadge {
  const value = countsOf(models).blocked;
  return { value, tooltip: plural(value, 'blocked host') };
}

function rows(model: Model): Row[] {
  const byHost = new Map<string, BlockedHost[]>();
  // By name, since a row that moved at each attempt could slide under the pointer as the user clicks "allow".
  for (const attempt of model.lists.blocked.toSorted((a, b) => a.host.localeCompare(b.host) || a.port - b.port)) {
    byHost.set(attempt.host, [...(byHost.get(attempt.host) ?? []), attempt]);
  }
  return [...byHost].map(([host, attempts]) => hostRow(model, host, attempts, byHost.size <= UNFOLDED_HOSTS));
}

function hostRow(model: Model, host: string, attempts: BlockedHost[], unfolded: boolean): Row<BlockedHost[]> {
  const latest = attempts.reduce((a, b) => (b.lastTime > a.lastTime ? b : a));
  const count = attempts.reduce((sum, attempt) => sum + attempt.count, 0);
  const ports = attempts.map(({ port }) => port).join(', ');
  const traits = [attempts.some((a) => a.allowable) && 'allowable', attempts.some((a) => a.preset) && 'preset'];
  const distinct = (pick: (attempt: BlockedHost) => string): string[] =>
    [...new Set(attempts.map(pick))].filter(Boolean);
  return {
    model,
    data: attempts,
    key: host,
    item: {
      label: labelText(host),
      description: `port ${ports} · ${plural(count, 'attempt')}`,
      tooltip: tooltipText(`${host}, port ${ports}`, latest.reason, latest.command, shortTime(latest.lastTime)),
      iconPath: icon('circle-slash', 'list.warningForeground'),
      contextValue: ['blocked', ...traits].filter(Boolean).join(' '),
      collapsibleState: unfolded ? vscode.TreeItemCollapsibleState.Expanded : undefined,
    },
    children: () => [
      ...distinct((a) => a.command).map((command) => noteRow(model, `command ${command}`, command, 'terminal')),
      ...distinct((a) => a.reason).map((reason) => noteRow(model, `reason ${reason}`, reason, 'info')),
    ],
  };
}
