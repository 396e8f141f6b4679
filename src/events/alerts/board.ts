import { shortHash } from '../../base/paths';
import type { Severity } from '../journal/event';
import type { UnnumberedEvent } from '../journal/writer';
import { codeOf, describeHolds, type HeldFile } from './account';
import { catalogued } from './catalogue';
import type { Alert } from './store';

/** Of each severity. Past it the oldest notice goes, and a serious event joins an earlier alert of its code. */
export const MAX_ALERTS = 100;

type Circumstances = Pick<Alert, 'sandboxStopped' | 'awaitsReview'>;

/** The alerts that nobody has dismissed or answered. */
export class AlertBoard {
  /** In the order of their last event. */
  private readonly alerts: Record<Severity, Map<string, Alert>> = { serious: new Map(), notice: new Map() };

  constructor(stored: Alert[] = []) {
    for (const alert of [...stored].reverse()) this.alerts[alert.severity].set(alert.key, alert);
  }

  raise(event: UnnumberedEvent, severity: Severity, circumstances: Circumstances = {}): void {
    const alerts = this.alerts[severity];
    // One command's holds are one request for review, whatever each was held for.
    const code = circumstances.awaitsReview && event.code !== 'mass-deletion' ? 'held' : event.code;
    const prefix = `${severity}:${code}:`;
    const account = { ...accountOf(event), sandboxStopped: undefined, ...circumstances };
    const key = prefix + shortHash(subjectOf(event));
    const alert = alerts.get(key);
    if (alert) {
      // What is shown must be one event, so that nothing is blamed on a command that did something else.
      if (alert.commandId !== event.commandId || account.sandboxStopped) Object.assign(alert, account);
      return this.repeat(alert, event);
    }
    if (alerts.size >= MAX_ALERTS) {
      for (const earlier of alerts.values()) {
        if (severity === 'serious' && earlier.key.startsWith(prefix)) return this.repeat(earlier, event);
        if (severity === 'notice' && alerts.delete(earlier.key)) break;
      }
    }
    alerts.set(key, { key, severity, ...account, count: event.count ?? 1, lastTime: event.time });
  }

  /** Makes each alert about holds name those that are left, and drops one that has none. */
  followHolds(readHolds: () => HeldFile[]): void {
    const alerts = this.list().filter(({ verdict, awaitsReview }) => verdict === 'held' && awaitsReview !== false);
    if (alerts.length === 0) return;
    const holds = readHolds();
    const commands = new Set(alerts.map(({ command }) => command));
    for (const alert of alerts) {
      const isDeletion = codeOf(alert) === 'mass-deletion';
      // What a leftover process changed has no command.
      const [first, ...rest] = holds.filter(
        ({ code, command }) =>
          (code === 'mass-deletion') === isDeletion && (commands.has(command) ? command : '') === alert.command,
      );
      if (first) Object.assign(alert, { what: describeHolds([first, ...rest]), count: 1 });
      else this.dismiss(alert.key);
    }
  }

  /** For a stop that was announced and then failed. */
  retractStop(): void {
    for (const alert of this.alerts.serious.values()) delete alert.sandboxStopped;
  }

  /** With no key, all of them. */
  dismiss(key?: string): void {
    for (const alerts of Object.values(this.alerts)) {
      if (key === undefined) alerts.clear();
      else alerts.delete(key);
    }
  }

  /** Serious ones first, then the newest. */
  list(): Alert[] {
    return [...this.alerts.notice.values(), ...this.alerts.serious.values()].reverse();
  }

  private repeat(alert: Alert, event: UnnumberedEvent): void {
    alert.count += event.count ?? 1;
    alert.lastTime = event.time;
    this.alerts[alert.severity].delete(alert.key);
    this.alerts[alert.severity].set(alert.key, alert);
  }
}

/** Requests group by their host. All else groups by command, so that a script that tries ten keys is one alert. */
function subjectOf({ host, code, command }: UnnumberedEvent): string {
  return host !== undefined && code !== 'bare-connection' ? host : command;
}

function accountOf(event: UnnumberedEvent): Omit<Alert, 'key' | 'severity' | 'count' | 'lastTime'> {
  const { reason, command, commandId, process, kind, verdict, host } = event;
  return {
    kind,
    verdict,
    host,
    what: reason,
    command,
    commandId,
    process,
    stopped: verdict !== 'allowed' && !catalogued(event).succeeded,
    advice: catalogued(event).advice,
  };
}
