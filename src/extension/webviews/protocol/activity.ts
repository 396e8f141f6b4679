import * as z from 'zod/mini';
import type { JournalEvent } from '../../../events/journal/event';
import type { HistoryEntry } from '../../../control/api/files';
import { noParams, text } from './envelope';

/** The page forgets the oldest events beyond this many. */
export const MAX_EVENTS = 100_000;

export const activityRequests = {
  load: noParams,
  /** Opens the chooser for one of `allowable`. */
  allow: z.strictObject({ attempt: text(2048) }),
  review: z.strictObject({ path: text(4096), historyId: z.optional(text(128)) }),
  /** With the numbers of the events that the page's filter finds, if it has one. */
  export: z.strictObject({ found: z.optional(z.array(z.int()).check(z.maxLength(2 * MAX_EVENTS))) }),
  undo: z.strictObject({ historyId: text(128) }),
  open: z.strictObject({ what: z.enum(['run', 'policy']) }),
};

/** The same for every repeat of a blocked request. */
export function attemptKey({ host, port, method = '', path = '' }: JournalEvent): string {
  return `${host}:${port} ${method} ${path}`;
}

/** What can still be acted on. */
export interface ActivityState {
  workspace: string;
  running: string[];
  /** Unknown until the supervisor has answered. */
  held?: string[];
  /** The `attemptKey` of the blocked attempts that no rule has allowed since, and that a rule could allow. */
  allowable: string[];
  history: HistoryEntry[];
}

export interface ActivityContract {
  requests: typeof activityRequests;
  /** `allow` gives what was allowed, in words. */
  results: { allow: string | undefined };
  updates: {
    /** Oldest first within a batch. Batches may overlap, and may come in any order. */
    events: JournalEvent[];
    /** A burst left that many events out of the live feed. */
    dropped: number;
    state: ActivityState;
    /** The user chose Export in the command palette. */
    exportWanted: null;
  };
}
