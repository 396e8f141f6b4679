import * as vscode from 'vscode';
import { plural, printable } from '../../base/text';
import type { Alert } from '../../control/api/events';
import { outcomeOf, titleOf } from '../../events/alerts/account';
import type { Model, Models } from '../workspace/model';
import type { Actions, Services } from '../services';
import { countsOf } from '../status/summary';
import { sentence, shortTime, tooltipText } from '../ui/text';
import { inWorkspace } from '../workspace/workspaces';
import { notifyOfHolds } from './held-notifications';
import { undo } from './history';
import { Interruptions } from './interruptions';
import { createListView, icon, noteRow, rowCommand, showCommand, type Row } from './list-view';

export function activateAlerts(services: Services, models: Models): void {
  createListView(services, models, { id: 'bulkhead.alerts', topic: 'alerts', rows, badge });

  const openedAt = new Date();
  services.workspaces.each((connection) => notifyOfHolds(services, connection, openedAt));
  const interruptions = new WeakMap<Model, Interruptions>();
  models.on(['alerts'], (model) => {
    const known = interruptions.get(model) ?? new Interruptions(openedAt);
    interruptions.set(model, known);
    const { alerts, overflow } = known.take(model.lists.alerts);
    for (const alert of alerts) interrupt(services, model, describe(alert), alert);
    if (overflow) interrupt(services, model, 'More serious alerts are arriving. The Alerts view lists them all.');
  });

  rowCommand(services, 'bulkhead.dismissAlert', ({ model, data }: Row<Alert>) =>
    model.connection.client.call('alerts.dismiss', { key: data.key }),
  );
  rowCommand(services, 'bulkhead.undoAlert', ({ model, data }: Row<Alert>) =>
    data.commandId ? undoCommand(services, model, data.commandId) : undefined,
  );
  showCommand(services, 'bulkhead.explainAlert', (workspaceId: string, key: string) => {
    const model = models.all.find(({ connection }) => connection.paths.id === workspaceId);
    const alert = model?.lists.alerts.find((listed) => listed.key === key);
    return model && alert && explain(services, model, alert);
  });
  services.command('bulkhead.dismissAllAlerts', async () => {
    for (const { connection, lists } of models.all) {
      if (lists.alerts.length > 0) await connection.client.call('alerts.dismiss', {});
    }
  });
}

/** The stored advice on a hold names the CLI's commands. */
function advice(alert: Alert): string {
  return alert.verdict === 'held' ? 'Apply or discard it in the Changes view.' : alert.advice;
}

function describe(alert: Alert): string {
  const command = alert.command && ` Command: ${printable(alert.command, 80)}`;
  return `${sentence(printable(alert.what, 300))} ${outcomeOf(alert).join(' ')}${command}`;
}

function remedies(services: Services, model: Model, alert?: Alert): Actions {
  const commandId = alert?.commandId;
  const canStop =
    alert?.severity !== 'notice' && !alert?.sandboxStopped && model.connection.status?.state === 'running';
  return {
    ...(canStop ? { 'Stop Sandbox': () => model.connection.client.call('stop', {}) } : {}),
    ...(commandId ? { 'Undo Command': () => undoCommand(services, model, commandId) } : {}),
  };
}

function interrupt(services: Services, model: Model, text: string, alert?: Alert): void {
  services.notify('error', inWorkspace(model.connection, text), {
    ...remedies(services, model, alert),
    ...(alert
      ? { Details: () => explain(services, model, alert) }
      : { 'Show Alerts': () => vscode.commands.executeCommand('bulkhead.alerts.focus') }),
  });
}

/** A side bar cuts sentences short, so the whole account is a dialog. */
async function explain(services: Services, model: Model, alert: Alert): Promise<void> {
  const paragraphs = [
    `${sentence(alert.what)} ${outcomeOf(alert).join(' ')}`,
    alert.command && `Command: ${alert.command}`,
    alert.process && `Process: ${alert.process}`,
    advice(alert).replaceAll('`', ''),
  ];
  const detail = paragraphs.flatMap((text) => (text ? printable(text, 600) : [])).join('\n\n');
  // Enter presses the first button, so that one changes nothing.
  const actions: Actions = {
    'Show Activity': () => vscode.commands.executeCommand('bulkhead.openActivity', model.connection),
    ...remedies(services, model, alert),
    Close: () => {},
  };
  const buttons = Object.keys(actions).map((title) => ({ title, isCloseAffordance: title === 'Close' }));
  const picked = await vscode.window.showWarningMessage(titleOf(alert), { modal: true, detail }, ...buttons);
  if (picked) await actions[picked.title]?.();
}

async function undoCommand(services: Services, { connection }: Model, commandId: string): Promise<void> {
  // A command that still runs would go on changing files.
  if (connection.status?.commands.some(({ id }) => id === commandId)) await connection.client.call('stop', {});
  const history = await connection.client.call('files.history');
  if (history.some((entry) => entry.commandId === commandId && !entry.undone)) {
    return undo(services, connection, commandId);
  }
  const held = await connection.client.call('files.held');
  const nothing = 'None of that command’s changes are in your project, so there is nothing to undo.';
  if (held.length === 0) return services.notify('info', nothing);
  services.notify('info', `${nothing} The sandbox still has ${plural(held.length, 'held change')}.`, {
    'Keep My Files': () => vscode.commands.executeCommand('bulkhead.discardAllChanges', connection),
    Review: () => vscode.commands.executeCommand('bulkhead.changes.focus'),
  });
}

function badge(models: Model[]): vscode.ViewBadge {
  const value = countsOf(models).serious;
  return { value, tooltip: plural(value, 'serious alert') };
}

function rows(model: Model): Row<Alert>[] {
  const seriousFirst = (a: Alert, b: Alert): number =>
    Number(b.severity === 'serious') - Number(a.severity === 'serious') || b.lastTime.localeCompare(a.lastTime);
  return model.lists.alerts.toSorted(seriousFirst).map((alert) => ({
    model,
    data: alert,
    key: alert.key,
    item: {
      label: titleOf(alert),
      description: `${alert.count > 1 ? `×${alert.count.toLocaleString('en-US')} · ` : ''}${shortTime(alert.lastTime)}`,
      tooltip: tooltipText(
        alert.what,
        ...outcomeOf(alert),
        advice(alert),
        alert.command && `Command: ${alert.command}`,
      ),
      iconPath:
        alert.severity === 'serious'
          ? icon('error', 'list.errorForeground')
          : icon('warning', 'list.warningForeground'),
      collapsibleState: alert.severity === 'serious' ? vscode.TreeItemCollapsibleState.Expanded : undefined,
      contextValue: alert.commandId ? 'alert undoable' : 'alert',
    },
    children: () => [
      ...(alert.command ? [noteRow(model, 'command', alert.command, 'terminal')] : []),
      ...outcomeOf(alert).map((text) => noteRow(model, text, text, 'info')),
      explainingRow(model, alert),
    ],
  }));
}

function explainingRow(model: Model, { key }: Alert): Row {
  const title = 'Details, and what to do…';
  const row = noteRow(model, 'details', title, 'lightbulb');
  row.item.command = { title, command: 'bulkhead.explainAlert', arguments: [model.connection.paths.id, key] };
  return row;
}
