export type EventKind = 'command' | 'network' | 'secret' | 'file' | 'escape' | 'limit';
export type Verdict = 'allowed' | 'blocked' | 'held';

/** `notice` is counted. `serious` interrupts the user. */
export type Severity = 'notice' | 'serious';

export const MAX_PATHS = 50;

/** One line of the journal. Its text may come from a sandbox, so show it as text. */
export interface JournalEvent {
  /** ISO 8601, UTC. */
  time: string;
  kind: EventKind;
  verdict: Verdict;
  /** Why, in plain words. */
  reason: string;
  /** The line of the command that caused it. Empty when no command is known. */
  command: string;
  host?: string;
  port?: number;
  path?: string;
  /** On `files-applied` and `files-discarded`: the first `MAX_PATHS` of those that were answered. */
  paths?: string[];
  /** The process inside, with its parents. */
  process?: string;
  /** Counts up from 1 in each workspace. */
  seq: number;
  /** The reason as a stable name, such as `unlisted`, `command-started` or `command-finished`. */
  code: string;
  commandId?: string;
  /** Set on alerts. */
  severity?: Severity;
  /** How many like events this one stands for, when more than one. */
  count?: number;
  method?: string;
  /** The deciding rule, as a policy would spell it. */
  rule?: string;
  /** The preset that would allow a blocked request. */
  preset?: string;
  /** On `command-finished`. */
  status?: number;
  durationMs?: number;
}

export type NewEvent = Omit<JournalEvent, 'time' | 'seq' | 'command' | 'commandId'>;

/** A minor block or hold is not: it has a row in a view of its own, where the user can act on it. */
export function isListedAsAlert(event: Pick<JournalEvent, 'severity' | 'kind' | 'verdict' | 'host'>): boolean {
  const { severity, kind, verdict, host } = event;
  const hasView = verdict === 'held' || (kind === 'network' && verdict === 'blocked' && host !== undefined);
  return severity === 'serious' || (severity === 'notice' && !hasView);
}
