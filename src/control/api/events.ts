import * as z from 'zod';
import type { Alert } from '../../events/alerts/store';
import type { JournalEvent } from '../../events/journal/event';
import { takes, type Signatures } from './define';

export type { Alert };

/** What happened outside the sandbox, as a client saw it. */
const reportedEvent = z.object({
  code: z.enum(['task-outside', 'ran-outside', 'file-tool']),
  command: z.string(),
  reason: z.string(),
  path: z.string().optional(),
});
export type ReportedEvent = z.output<typeof reportedEvent>;

export const EVENT_METHODS = {
  /** The newest `limit` events before `beforeSeq`, oldest first. */
  'events.read': takes({ limit: z.int().min(0), beforeSeq: z.int().optional() }).gives<JournalEvent[]>(),
  'events.report': takes(reportedEvent.shape).gives(),
  /** Serious ones first, then the newest. */
  'alerts.list': takes({}).gives<Alert[]>(),
  /** With no key, all of them. */
  'alerts.dismiss': takes({ key: z.string().optional() }).gives(),
};
export type EventMethods = Signatures<typeof EVENT_METHODS>;

export interface EventNotices {
  /** Sent in batches. `dropped` counts events that a burst left out. */
  events: { events: JournalEvent[]; dropped: number };
  alerts: Alert[];
}
