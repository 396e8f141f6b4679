import { setImmediate as yieldToOthers } from 'node:timers/promises';
import * as vscode from 'vscode';
import { Recent } from '../../base/recent';
import type { JournalEvent } from '../../events/journal/event';
import { readEvents } from '../../events/journal/read';
import type { Notice } from '../../control/api';
import type { HistoryEntry } from '../../control/api/files';
import type { Connection } from '../workspace/connection';
import { exportsOfPages, saveEvents } from '../journal-export';
import { PolicyWatch } from '../policy-watch';
import type { Services } from '../services';
import { chooseAndAllow } from '../views/allow';
import { openHeldDiff, openHistoryDiff } from '../views/diff';
import { undo } from '../views/history';
import { isAllowable, isBlockedConnection, isCovered, type BlockedConnection } from './blocked';
import { Panel } from './panel';
import { activityRequests, attemptKey, MAX_EVENTS, type ActivityContract } from './protocol/activity';

const FIRST_BATCH = 1000;
const BATCH = 5000;
const MAX_BLOCKED = 2000;

export function serveActivity(services: Services, view: vscode.WebviewPanel, connection: Connection): void {
  new ActivityFeed(new Panel(services, view), connection).start();
}

/** Feeds the page from the journal on disk, then live, and tells it what can still be acted on. */
class ActivityFeed {
  /** The last refusal of each request. */
  private readonly blocked = new Recent<string, BlockedConnection>(MAX_BLOCKED);
  private held?: string[];
  private history: HistoryEntry[] = [];
  private allowable: string[] = [];
  private lastSeq = 0;
  private readonly sendState: () => void;
  private readonly judgeBlocked: () => void;
  private readonly readFiles: () => void;

  constructor(
    private readonly panel: Panel<ActivityContract>,
    private readonly connection: Connection,
  ) {
    this.sendState = panel.coalesced(() => {
      const { held, history, allowable } = this;
      const running = connection.status?.commands.map(({ id }) => id) ?? [];
      panel.update('state', { workspace: connection.name, running, held, history, allowable });
    }, 0);
    this.judgeBlocked = panel.coalesced(async () => {
      const { policy } = await connection.loadPolicy();
      this.allowable = [...this.blocked].filter(([, event]) => isAllowable(policy, event)).map(([key]) => key);
      this.sendState();
    }, 100);
    this.readFiles = panel.coalesced(async () => {
      const [held, history] = await Promise.all([
        connection.client.call('files.held'),
        connection.client.call('files.history'),
      ]);
      this.held = held.map(({ path }) => path);
      this.history = history;
      this.sendState();
    });
  }

  start(): void {
    const { panel, connection } = this;
    panel.own(
      connection.onNotice((notice) => this.receive(notice)),
      connection.onDidChange(this.sendState),
      connection.onDidConnect(() => void panel.inBackground(async () => this.catchUp())),
      new PolicyWatch(connection, this.judgeBlocked),
      new vscode.Disposable(() => exportsOfPages.delete(connection)),
    );
    panel.show('activity', connection, activityRequests, {
      load: () => this.load(),
      allow: ({ attempt }) => this.allow(attempt),
      review: ({ path, historyId }) =>
        historyId === undefined ? openHeldDiff(connection, path) : openHistoryDiff(connection, historyId, path),
      // Not awaited: the page may be hidden, so a failure is a notification.
      export: ({ found }) => void panel.services.attempt(() => saveEvents(panel.services, connection, found)),
      undo: async ({ historyId }) => {
        await undo(panel.services, connection, historyId);
        this.readFiles();
      },
      open: async ({ what }) => {
        await vscode.commands.executeCommand(what === 'run' ? 'bulkhead.run' : 'bulkhead.editPolicy', connection);
      },
    });
  }

  private async allow(attempt: string): Promise<string | undefined> {
    const event = this.blocked.get(attempt);
    if (!event) return 'That is allowed by now.';
    const { host, port, method, path, preset } = event;
    const wanted = { host, port, preset, requests: [{ method, path }] };
    const allowed = await chooseAndAllow(this.panel.services, this.connection, wanted);
    if (!allowed) return undefined;
    for (const [key, other] of this.blocked) if (isCovered(other, event, allowed.choice)) this.blocked.delete(key);
    this.judgeBlocked();
    return allowed.summary;
  }

  private load(): void {
    const newest = readEvents(this.connection.paths, { limit: FIRST_BATCH });
    exportsOfPages.set(this.connection, () => this.panel.update('exportWanted', null));
    this.send(newest);
    this.sendState();
    // With nothing to act on, there is no reason to start a supervisor.
    if (newest.length > 0) this.readFiles();
    void this.panel.inBackground(() => this.sendOlder(newest));
  }

  /** In batches, so that neither the extension host nor the page is held up. */
  private async sendOlder(newest: JournalEvent[]): Promise<void> {
    let sent = newest.length;
    for (let [oldest] = newest; oldest && sent < MAX_EVENTS && !this.panel.closed;) {
      await yieldToOthers();
      const batch = readEvents(this.connection.paths, {
        limit: Math.min(BATCH, MAX_EVENTS - sent),
        beforeSeq: oldest.seq,
      });
      this.send(batch);
      sent += batch.length;
      [oldest] = batch;
    }
  }

  /** A supervisor that has just started may have written events before this window listened. */
  private catchUp(): void {
    this.send(readEvents(this.connection.paths, { limit: BATCH, afterSeq: this.lastSeq }));
    this.readFiles();
  }

  private receive(notice: Notice): void {
    if (notice.type === 'events') {
      this.send(notice.data.events);
      if (notice.data.dropped > 0) this.panel.update('dropped', notice.data.dropped);
    } else if (notice.type === 'held' || notice.type === 'history') {
      this.readFiles();
    }
  }

  private send(events: JournalEvent[]): void {
    if (events.length === 0) return;
    const isLive = (events[0]?.seq ?? 0) > this.lastSeq;
    this.lastSeq = Math.max(this.lastSeq, events.at(-1)?.seq ?? 0);
    this.panel.update('events', events);
    const refused = events.filter(isBlockedConnection);
    for (const event of refused) {
      const key = attemptKey(event);
      if (isLive || (!this.blocked.has(key) && this.blocked.size < MAX_BLOCKED)) this.blocked.set(key, event);
    }
    if (refused.length > 0) this.judgeBlocked();
  }
}
