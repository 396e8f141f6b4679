import { join } from 'node:path';
import { AlertBoard } from '../../events/alerts/board';
import { catalogued } from '../../events/alerts/catalogue';
import { AWS_DECOY, loadDecoys } from '../../events/alerts/decoys';
import { eventOf } from '../../events/alerts/findings';
import type { Finding } from '../../guest-link/protocol';
import { alertsFile } from '../../events/alerts/store';
import { blindSpots, startWatch, type Watch } from '../../events/alerts/watch';
import { BulkheadError, messageOf } from '../../base/errors';
import { isWithin } from '../../base/paths';
import { printable } from '../../base/text';
import type { NewEvent, Severity } from '../../events/journal/event';
import { Journal } from '../../events/journal/journal';
import { readEvents } from '../../events/journal/read';
import type { UnnumberedEvent } from '../../events/journal/writer';
import type { EventMethods, ReportedEvent } from '../../control/api/events';
import type { Command, Handlers, Part, Sandbox, Workspace } from '../part';

export interface EventsPart extends Part<EventMethods> {
  record(event: NewEvent, command?: Command): void;
  /** The supervisor is exiting. */
  close(): void;
}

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

export function createEventsPart(workspace: Workspace): EventsPart {
  return new Events(workspace);
}

class Events implements EventsPart {
  private readonly journal: Journal;
  private readonly board: AlertBoard;
  private readonly printed = new WeakMap<Command, Set<string>>();
  private watch?: Watch;
  private publishTimer?: NodeJS.Timeout;
  private storeTimer?: NodeJS.Timeout;
  private hasNewSerious = false;
  private stopped?: Sandbox;
  /** Why the stored alerts could not be read. Their file is then left as it is. */
  private unreadable?: string;

  readonly methods: Handlers<EventMethods> = {
    'events.read': ({ limit, beforeSeq }) => {
      this.journal.flush();
      return readEvents(this.workspace.paths, { limit: Math.min(limit, MAX_READ), beforeSeq });
    },
    'events.report': ({ code, command, reason, path }) => {
      if (!Object.hasOwn(REPORTED, code)) throw new BulkheadError(`There is no event "${code}".`, 'Update Bulkhead.');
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

  constructor(private readonly workspace: Workspace) {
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

  async attach({ guest, home }: Sandbox): Promise<void> {
    const { paths } = this.workspace;
    const setting = this.workspace.policy().alerts.watch;
    // What is planted in the project would reach the host.
    const decoys = loadDecoys(paths).filter(({ path }) => !isWithin(paths.root, join(home, path)));
    this.watch = await startWatch(guest, setting, decoys, (finding) => this.found(finding));
  }

  async detach(): Promise<void> {
    this.watch = undefined;
    this.flush();
  }

  environment(): Record<string, string> {
    // AWS's own clients read the file at each start. Sent to another, they leave the decoy to those who go by its path.
    const { pass, set } = this.workspace.policy().env;
    const variable = 'AWS_SHARED_CREDENTIALS_FILE';
    if (!this.watch?.coverage.planted.includes(AWS_DECOY) || pass.includes(variable) || variable in set) return {};
    return { [variable]: `${this.workspace.sandbox()?.home}/${AWS_DECOY}.sandbox` };
  }

  async afterCommand({ settled }: Command): Promise<void> {
    await this.watch?.collect(settled);
  }

  notes(): string[] {
    return [
      ...(this.watch ? blindSpots(this.workspace.policy().alerts.watch, this.watch.coverage) : []),
      ...(this.journal.fault
        ? [`Events are being lost, because the journal cannot be written: ${this.journal.fault}`]
        : []),
      ...(this.unreadable ? [`Alerts will not outlast this supervisor: ${this.unreadable}`] : []),
    ];
  }

  close(): void {
    this.flush();
  }

  private found(finding: Finding): void {
    const command = this.workspace.commandFor(finding.process.exec || undefined) ?? this.workspace.commandFor();
    // With no process and no command, it was a program of this machine that opened the decoy.
    if (finding.process.pid === 0 && this.workspace.runningCommands().length === 0) return;
    this.record(eventOf(finding), command);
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
    if (!sandbox?.guest.alive || sandbox === this.stopped || !this.workspace.policy().alerts.stopOnSerious) return;
    this.stopped = sandbox;
    this.workspace
      .stopSandbox(`\`alerts.stopOnSerious\` is set. ${printable(reason)}`)
      .catch((error: unknown) => this.workspace.log(`Could not stop after an alert: ${messageOf(error)}`));
  }

  private flush(): void {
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
