import type { HeldFile } from '../../events/alerts/account';
import { AlertBoard } from '../../events/alerts/board';
import { catalogued } from '../../events/alerts/catalogue';
import { alertsFile, type Alert } from '../../events/alerts/store';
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

interface HeldFiles {
  all: { has(path: string): boolean };
  list(): HeldFile[];
}

/** The journal, and the alerts that its events raise. */
export class EventService {
  private readonly journal: Journal;
  private readonly board: AlertBoard;
  private readonly printed = new WeakMap<Command, Set<string>>();
  private publishTimer?: NodeJS.Timeout;
  private storeTimer?: NodeJS.Timeout;
  private hasNewSerious = false;
  /** Stored alerts may be older than the last answer to a hold. */
  private holdsMayDiffer = true;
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
    'alerts.list': () => this.list(),
    'alerts.dismiss': ({ key }) => {
      this.board.dismiss(key);
      this.publish();
      this.store();
    },
  };

  constructor(
    private readonly workspace: ServiceHost,
    private readonly holds: () => HeldFiles,
  ) {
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

  /** Something was held, applied, discarded or reset. */
  holdsChanged(): void {
    this.holdsMayDiffer = true;
    if (this.board.list().some(({ verdict }) => verdict === 'held')) this.changed();
  }

  hasSerious(): boolean {
    return this.list().some(({ severity }) => severity === 'serious');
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
    const { print, advice, outside } = catalogued(event);
    if (command && print) this.print(event, advice, command);
    const isHeld = event.verdict === 'held';
    this.board.raise(event, severity, {
      sandboxStopped: (severity === 'serious' && !outside && this.stopIfAsked(event)) || undefined,
      awaitsReview: isHeld ? this.holds().all.has(event.path ?? '') : undefined,
    });
    this.holdsMayDiffer ||= isHeld;
    this.hasNewSerious ||= severity === 'serious';
    this.changed();
  }

  private changed(): void {
    this.publishTimer ??= setTimeout(() => this.publish(), PUBLISH_MS).unref();
    this.storeTimer ??= setTimeout(() => this.store(), STORE_MS).unref();
  }

  private list(): Alert[] {
    try {
      if (this.holdsMayDiffer) this.board.followHolds(() => this.holds().list());
    } catch (error) {
      this.workspace.log(`Could not compare the alerts with what is held: ${messageOf(error)}`);
    }
    this.holdsMayDiffer = false;
    return this.board.list();
  }

  private print({ code, reason, severity, process }: UnnumberedEvent, advice: string, command: Command): void {
    const printed = this.printed.get(command) ?? new Set();
    const key = `${code} ${reason}`;
    const sameCode = [...printed].filter((earlier) => earlier.startsWith(`${code} `)).length;
    if (printed.has(key) || sameCode >= MAX_PRINTED) return;
    this.printed.set(command, printed.add(key));
    const lines = [`${severity === 'serious' ? 'Serious alert' : 'Notice'}: ${printable(reason)}`];
    if (sameCode === 0) lines.push(...(process ? [`  Process: ${printable(process, 300)}`] : []), `  ${advice}`);
    command.tell(lines.join('\n'));
  }

  /** Whether the sandbox is being stopped, for this alert or the one before. */
  private stopIfAsked({ reason }: UnnumberedEvent): boolean {
    const sandbox = this.workspace.sandbox();
    if (sandbox && this.stopped.has(sandbox)) return true;
    if (!sandbox?.alive || !this.workspace.policy().alerts.stopOnSerious) return false;
    this.stopped.add(sandbox);
    this.workspace.stopSandbox(`\`alerts.stopOnSerious\` is set. ${printable(reason)}`).catch((error: unknown) => {
      this.workspace.log(`Could not stop after an alert: ${messageOf(error)}`);
      this.stopped.delete(sandbox);
      this.board.retractStop();
      this.changed();
    });
    return true;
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
    this.workspace.broadcast('alerts', this.list());
    if (this.hasNewSerious) this.store();
  }

  private store(): void {
    clearTimeout(this.storeTimer);
    this.storeTimer = undefined;
    this.hasNewSerious = false;
    try {
      if (!this.unreadable) alertsFile(this.workspace.paths).write({ alerts: this.list() });
    } catch (error) {
      this.workspace.log(`Could not store the alerts: ${messageOf(error)}`);
    }
  }
}

function clip(text: string): string {
  return text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT - 1)}…` : text;
}
