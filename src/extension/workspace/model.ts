import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import * as vscode from 'vscode';
import { readAlerts } from '../../events/alerts/store';
import { isListedAsAlert } from '../../events/journal/event';
import { messageOf } from '../../base/errors';
import { printable } from '../../base/text';
import type { Alert } from '../../control/api/events';
import type { HeldChange, HistoryEntry } from '../../control/api/files';
import type { BlockedHost, Question } from '../../control/api/network';
import type { Listener } from '../../control/api/ports';
import { readBlocked } from '../../network/access/blocked-store';
import type { Connection } from './connection';
import { PolicyWatch } from '../policy-watch';
import type { Services } from '../services';
import { Throttle } from '../ui/throttle';

/** However many notices come, the window redraws no more often than this. */
const REDRAW_MS = 150;

export interface Lists {
  alerts: Alert[];
  blocked: BlockedHost[];
  held: HeldChange[];
  history: HistoryEntry[];
  listeners: Listener[];
  questions: Question[];
}

export type Topic = keyof Lists | 'policy';

const READ_METHODS = {
  alerts: 'alerts.list',
  blocked: 'network.blocked',
  held: 'files.held',
  history: 'files.history',
  listeners: 'ports.list',
  questions: 'network.questions',
} as const;

/** What the window knows of one workspace. The lists outlast a supervisor that leaves because it is idle. */
export class Model implements vscode.Disposable {
  readonly lists: Lists = { alerts: [], blocked: [], held: [], history: [], listeners: [], questions: [] };
  readonly policy: PolicyWatch;

  private readonly revisions = new Map<keyof Lists, number>();
  private readonly owned: vscode.Disposable[];
  private wasRead = false;

  constructor(
    readonly connection: Connection,
    private readonly log: vscode.LogOutputChannel,
    private readonly changed: (model: Model, topic: Topic) => void,
  ) {
    this.policy = new PolicyWatch(connection, () => changed(this, 'policy'));
    const history = new Throttle(REDRAW_MS, () => void (connection.status && this.read('history')));
    this.owned = [
      this.policy,
      history,
      connection.onDidConnect(() => this.readAll()),
      connection.onDidChange(() => !connection.status && this.set('listeners', [])),
      connection.on('alerts', (alerts) => this.set('alerts', alerts)),
      connection.on('blocked', (blocked) => this.set('blocked', blocked)),
      connection.on('held', (held) => this.set('held', held)),
      connection.on('listeners', (listeners) => this.set('listeners', listeners)),
      connection.onDidChange(() => !connection.status && this.set('questions', [])),
      connection.on('question', (question) => this.set('questions', [...this.questionsBut(question.id), question])),
      connection.on('questionClosed', ({ id }) => this.set('questions', this.questionsBut(id))),
      connection.on('history', () => history.request()),
    ];
    // Alerts outlast their supervisor, and a serious one must still colour the status bar.
    try {
      this.set('alerts', readAlerts(connection.paths));
    } catch (error) {
      this.report(error);
    }
    try {
      this.set('blocked', readBlocked(connection.paths));
    } catch (error) {
      this.report(error);
    }
  }

  /** Starts the supervisor for what it kept from an earlier time, if this workspace ever had one. */
  async recall(): Promise<void> {
    const { paths, worktree } = this.connection;
    if (this.wasRead || !existsSync(paths.log)) return;
    // There may be dozens of worktrees, and each supervisor takes memory.
    if (worktree !== undefined && (await import('../../upkeep/work')).workIn(paths).held === 0) return;
    await this.connection.connect().catch(this.report);
  }

  /** Its sandbox was removed, with no supervisor left to say so. */
  emptied(): void {
    this.set('held', []);
    this.set('history', []);
  }

  async read(topic: keyof Lists): Promise<void> {
    const revision = this.nextRevision(topic);
    const list = await this.connection.client.call(READ_METHODS[topic]).catch(this.report);
    // A notice that came meanwhile is at least as new.
    if (list && this.revisions.get(topic) === revision) this.set(topic, list);
  }

  dispose(): void {
    vscode.Disposable.from(...this.owned).dispose();
  }

  private questionsBut(id: string): Question[] {
    return this.lists.questions.filter((question) => question.id !== id);
  }

  private readAll(): void {
    this.wasRead = true;
    for (const topic of Object.keys(READ_METHODS)) void this.read(topic as keyof Lists);
  }

  private set<Name extends keyof Lists>(topic: Name, list: Lists[Name]): void {
    this.nextRevision(topic);
    const before = this.lists[topic];
    this.lists[topic] = list;
    if (topic === 'alerts') this.lists.alerts = this.lists.alerts.filter(isListedAsAlert);
    // VS Code cannot tell which row a click meant while it redraws them.
    if (!isDeepStrictEqual(this.lists[topic], before)) this.changed(this, topic);
  }

  private nextRevision(topic: keyof Lists): number {
    const revision = (this.revisions.get(topic) ?? 0) + 1;
    this.revisions.set(topic, revision);
    return revision;
  }

  private readonly report = (error: unknown): undefined => {
    this.log.warn(printable(`[${this.connection.name}] ${messageOf(error)}`));
  };
}

export class Models {
  private readonly byConnection = new Map<Connection, Model>();
  private readonly changed = new vscode.EventEmitter<{ model: Model; topic: Topic }>();
  private readonly waiting = new Map<Model, Set<Topic>>();
  private readonly throttle = new Throttle(REDRAW_MS, () => this.announce());

  constructor(private readonly services: Services) {
    services.own(this.changed, this.throttle);
    services.workspaces.each((connection) => {
      const model = new Model(connection, services.log, this.note);
      this.byConnection.set(connection, model);
      const forget = (): void => {
        this.byConnection.delete(connection);
        // So that its rows and counts go.
        for (const topic of Object.keys(model.lists) as (keyof Lists)[]) {
          model.lists[topic] = [];
          this.note(model, topic);
        }
      };
      return [model, new vscode.Disposable(forget)];
    });
  }

  get all(): Model[] {
    return [...this.byConnection.values()];
  }

  of(connection: Connection): Model {
    const model = this.byConnection.get(connection);
    if (!model) throw new Error(`${connection.name} is no longer open in this window.`);
    return model;
  }

  /** Listens until the extension ends. */
  on(topics: Topic[], listener: (model: Model) => void): void {
    this.services.own(this.changed.event(({ model, topic }) => topics.includes(topic) && listener(model)));
  }

  private readonly note = (model: Model, topic: Topic): void => {
    this.waiting.set(model, (this.waiting.get(model) ?? new Set<Topic>()).add(topic));
    this.throttle.request();
  };

  private announce(): void {
    const changes = [...this.waiting];
    this.waiting.clear();
    for (const [model, topics] of changes) for (const topic of topics) this.changed.fire({ model, topic });
  }
}
