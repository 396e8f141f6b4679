import * as vscode from 'vscode';
import { codeOf, inThePast } from '../../events/alerts/account';
import type { Alert } from '../../control/api/events';
import type { Services } from '../services';
import { labelText } from '../ui/text';
import type { Connection } from '../workspace/connection';
import { inWorkspace } from '../workspace/workspaces';
import { ReviewRequests } from './review-requests';

const CHECK_MS = 500;
/** Files cross while their command runs. Waiting for its end, up to this long, makes them one notification. */
const GATHER_MS = 5000;
/** The view lists the rest. */
const MAX_AT_ONCE = 2;

/** Asks for a review of what a command left held. */
export function notifyOfHolds(services: Services, connection: Connection, openedAt: Date): vscode.Disposable[] {
  const requests = new ReviewRequests(openedAt);
  let current: Alert[] = [];
  let timer: NodeJS.Timeout | undefined;
  const check = (waitedMs: number): void => {
    const running = connection.status?.commands ?? [];
    const isGrowing = current.some(({ commandId }) => running.some(({ id }) => id === commandId));
    timer = isGrowing && waitedMs < GATHER_MS ? setTimeout(check, CHECK_MS, waitedMs + CHECK_MS) : undefined;
    if (!timer) for (const alert of requests.take(current).slice(0, MAX_AT_ONCE)) ask(services, connection, alert);
  };
  const listening = connection.on('alerts', (alerts) => {
    current = alerts.filter(({ awaitsReview }) => awaitsReview);
    timer ??= setTimeout(check, CHECK_MS, CHECK_MS);
  });
  return [listening, new vscode.Disposable(() => clearTimeout(timer))];
}

function ask(services: Services, connection: Connection, alert: Alert): void {
  const command = alert.command && ` Command: ${labelText(alert.command, 80)}`;
  const level = codeOf(alert) === 'mass-deletion' ? 'warning' : 'info';
  services.notify(level, inWorkspace(connection, `${labelText(inThePast(alert.what), 600)}${command}`), {
    Review: () => vscode.commands.executeCommand('bulkhead.changes.focus'),
  });
}
