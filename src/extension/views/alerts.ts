import * as vscode from 'vscode';
import { plural, printable } from '../../base/text';
import type { Alert } from '../../control/api/events';
import type { Model, Models } from '../workspace/model';
import type { Actions, Services } from '../services';
import { countsOf } from '../status/summary';
import { labelText, sentence, shortTime, tooltipText } from '../ui/text';
import { inWorkspace } from '../workspace/workspaces';
import { undo } from './history';
import { Interruptions } from './interruptions';
import { createListView, icon, noteRow, rowCommand, type Row } from './list-view';

export function activateAlerts(services: Services, models: Models): void {
  createListView(services, models, { id: 'bulkhead.alerts', topic: 'alerts', rows, badge });

  const openedAt = new Date();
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
  services.command('bulkhead.dismissAllAlerts', async () => {
    for (const { connection, lists } of models.all) {
      if (lists.alerts.length > 0) await connection.client.call('alerts.dismiss', {});
    }
  });
}

function outcome({ stopped, verdict }: Alert): string {
  if (verdict === 'held') return 'It was kept out of your project.';
  return stopped ? 'It was stopped.' : 'It was not stopped.';
}

/** The stored advice on a hold names the CLI's commands. */
function advice(alert: Alert): string {
  return alert.verdict === 'held' ? 'Apply or discard it in the Changes view.' : alert.advice;
}

function describe(alert: Alert): string {
  const command = alert.command && ` Command: ${printable(alert.command, 120)}`;
  return `${sentence(printable(alert.what, 300))} ${outcome(alert)} ${sentence(advice(alert))}${command}`;
}

function interrupt(services: Services, model: Model, text: string, alert?: Alert): void {
  const { connection } = model;
  const commandId = alert?.commandId;
  const view = alert?.verdict === 'held' ? 'changes' : 'alerts';
  const actions: Actions = {
    'Stop sandbox': () => connection.client.call('stop', {}),
    ...(commandId ? { 'Undo command': () => undoCommand(services, model, commandId) } : {}),
    Show: () => vscode.commands.executeCommand(`bulkhead.${view}.focus`),
  };
  services.notify('error', inWorkspace(connection, text), actions);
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
    'Discard Them': () => vscode.commands.executeCommand('bulkhead.discardAllChanges', connection),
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
      label: labelText(alert.what),
      description: `${alert.count > 1 ? `${plural(alert.count, 'time')} · ` : ''}${shortTime(alert.lastTime)}`,
      tooltip: tooltipText(alert.what, outcome(alert), advice(alert), alert.command && `Command: ${alert.command}`),
      iconPath:
        alert.severity === 'serious'
          ? icon('error', 'list.errorForeground')
          : icon('warning', 'list.warningForeground'),
      contextValue: alert.commandId ? 'alert undoable' : 'alert',
    },
    children: () => [
      noteRow(model, 'outcome', outcome(alert), alert.stopped ? 'shield' : 'unlock'),
      ...(alert.command ? [noteRow(model, 'command', alert.command, 'terminal')] : []),
      ...(alert.process ? [noteRow(model, 'process', alert.process, 'type-hierarchy-sub')] : []),
      noteRow(model, 'advice', advice(alert), 'lightbulb'),
    ],
  }));
}
