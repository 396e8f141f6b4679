import { AlertBoard } from '../../events/alerts/board';
import { catalogued } from '../../events/alerts/catalogue';
import { alertsFile } from '../../events/alerts/store';
import { messageOf } from '../../base/errors';
import { printable } from '../../base/text';
import type { NewEvent, Severity } from '../../events/journal/event';
import { Journal } from '../../events/journal/journal';
import { readEvents } from '../../events/journal/read';
import type { UnnumberedEvent } from '../../events/journal/writer';
import type { EventMethods, ReportedEvent } from '../../control/api/events';
import type { Handlers } from './handlers';
import type { Command } from '../../sandbox/part';
import type { Sandbox } from '../../sandbox/sandbox';
import type { ServiceHost } from './host';

const PUBLISH_MS = 100;
/** Storing waits for the disk, so in a flood of notices it is done less often than publishing. */
const STORE_MS = 2000;
const MAX_TEXT = 4096;
const MAX_PRINTED = 8;
const MAX_READ = 10_000;

const REPORTED: Record<ReportedEvent['code'], Pick<NewEvent, 'kind' | 'verdict' | 'severity'>> = {
  'task-outside': { kind: 'command', verdict: 'allowed', severity: 'serious' },
  'ran-outside': { kind: 'command', verdict: 'allowed' },
  'file-tool': { kind: 'file', verdict: 'blocked', severity: 'notice' },
};

/** The journal, and the alerts that its events raise. */
export class EventService {
  private readonly journal: Journal;
  private readonly board: AlertBoard;
  private readonly printed = new WeakMap<Command, Set<string>>();
  private publishTimer?: NodeJS.Timeout;
  private storeTimer?: NodeJS.Timeout;
  private hasNewSerious = false;
  private readonly stopped = new WeakSet<Sandbox>();
  /** Why the stored alerts could not be read. Their file is then left as it is. */
  private unreadable?: string;

  readonly methods: Handlers<EventMethods> = {
    'events.read': ({ limit, beforeSeq }) => {
      this.journal.flush();
      return readEvents(this.workspace.paths, { limit: Math.min(limit, MAX_READ), beforeSeq });
    },
    'events.report': ({ code, command, reason, path }) => {
      this.add({ ...REPORTED[code], code, reason, path }, command);
      this.flush();
    },
    'alerts.list': () => this.board.list(),
    'alerts.dismiss': ({ key }) => {
      this.board.dismiss(key);
      this.publish();
      this.store();
    },
  };

  constructor(private readonly workspace: ServiceHost) {
    this.journal = new Journal(workspace.paths, (events, dropped) =>
      workspace.broadcast('events', { events, dropped }),
    );
    try {
      this.board = new AlertBoard(alertsFile(workspace.paths).read()?.alerts);
    } catch (error) {
      this.unreadable = messageOf(error);
      this.board = new AlertBoard();
    }
  }

  record(event: NewEvent, command?: Command): void {
    this.add(event, command?.line ?? '', command);
    // A command's last event is recorded just before it is reported finished.
    if (event.kind === 'command') this.flush();
  }

  notes(): string[] {
    return [
      ...(this.journal.fault
        ? [`Events are being lost, because the journal cannot be written: ${this.journal.fault}`]
        : []),
      ...(this.unreadable ? [`Alerts will not outlast this supervisor: ${this.unreadable}`] : []),
    ];
  }

  private add(event: NewEvent, line: string, command?: Command): void {
    const stamped: UnnumberedEvent = {
      time: new Date().toISOString(),
      ...event,
      reason: clip(event.reason),
      command: clip(line),
      commandId: command?.id,
    };
    for (const field of ['host', 'path', 'process', 'method', 'rule'] as const) stamped[field] &&= clip(stamped[field]);
    this.journal.add(stamped);
    if (event.severity) this.raise(stamped, event.severity, command);
  }

  private raise(event: UnnumberedEvent, severity: Severity, command?: Command): void {
    this.board.raise(event, severity);
    this.hasNewSerious ||= severity === 'serious';
    this.publishTimer ??= setTimeout(() => this.publish(), PUBLISH_MS).unref();
    this.storeTimer ??= setTimeout(() => this.store(), STORE_MS).unref();
    const { print, advice, outside } = catalogued(event);
    if (command && print) this.print(event, advice, command);
    if (severity === 'serious' && !outside) this.stopIfAsked(event);
  }

  private print({ code, reason, severity, verdict, process }: UnnumberedEvent, advice: string, command: Command): void {
    const printed = this.printed.get(command) ?? new Set();
    const key = `${code} ${reason}`;
    const sameCode = [...printed].filter((earlier) => earlier.startsWith(`${code} `)).length;
    if (printed.has(key) || sameCode >= MAX_PRINTED) return;
    this.printed.set(command, printed.add(key));
    const lines = [`${severity === 'serious' ? 'Serious alert' : 'Notice'}, ${verdict}: ${printable(reason)}`];
    if (sameCode === 0) lines.push(...(process ? [`  Process: ${printable(process, 300)}`] : []), `  ${advice}`);
    command.tell(lines.join('\n'));
  }

  private stopIfAsked({ reason }: UnnumberedEvent): void {
    const sandbox = this.workspace.sandbox();
    if (!sandbox?.alive || this.stopped.has(sandbox) || !this.workspace.policy().alerts.stopOnSerious) return;
    this.stopped.add(sandbox);
    this.workspace
      .stopSandbox(`\`alerts.stopOnSerious\` is set. ${printable(reason)}`)
      .catch((error: unknown) => this.workspace.log(`Could not stop after an alert: ${messageOf(error)}`));
  }

  /** Writes and publishes whatever waits. */
  flush(): void {
    this.journal.flush();
    if (this.publishTimer) this.publish();
    if (this.storeTimer) this.store();
  }

  private publish(): void {
    clearTimeout(this.publishTimer);
    this.publishTimer = undefined;
    this.workspace.broadcast('alerts', this.board.list());
    if (this.hasNewSerious) this.store();
  }

  private store(): void {
    clearTimeout(this.storeTimer);
    this.storeTimer = undefined;
    this.hasNewSerious = false;
    try {
      if (!this.unreadable) alertsFile(this.workspace.paths).write({ alerts: this.board.list() });
    } catch (error) {
      this.workspace.log(`Could not store the alerts: ${messageOf(error)}`);
    }
  }
}

function clip(text: string): string {
  return text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT - 1)}…` : text;
}
