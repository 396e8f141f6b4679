import type { Alert } from '../../events/alerts/store';
import type { JournalEvent } from '../../events/journal/event';

export type { Alert };

/** What happened outside the sandbox, as a client saw it. */
export interface ReportedEvent {
  code: 'task-outside' | 'ran-outside' | 'file-tool';
  command: string;
  reason: string;
  path?: string;
}

export interface EventMethods {
  /** The newest `limit` events before `beforeSeq`, oldest first. */
  'events.read'(params: { limit: number; beforeSeq?: number }): JournalEvent[];
  'events.report'(params: ReportedEvent): void;
  /** Serious ones first, then the newest. */
  'alerts.list'(): Alert[];
  /** With no key, all of them. */
  'alerts.dismiss'(params: { key?: string }): void;
}

export interface EventNotices {
  /** Sent in batches. `dropped` counts events that a burst left out. */
  events: { events: JournalEvent[]; dropped: number };
  alerts: Alert[];
}
