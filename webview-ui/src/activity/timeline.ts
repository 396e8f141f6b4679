import { MAX_EVENTS } from '../../../src/extension/webviews/protocol/activity';
import type { EventKind, JournalEvent, Verdict } from '../../../src/events/journal/event';
import type { ChangeKind, HistoryEntry } from '../../../src/control/api/files';

/** One command, or a run of events that belong to none. */
export interface CommandRow {
  type: 'command';
  key: string;
  id?: string;
  line: string;
  time: string;
  finish?: JournalEvent;
  events: EventRow[];
  /** Those that it reached. */
  hosts: Set<string>;
  totals: { blocked: number; held: number; alerts: number };
  history?: HistoryEntry;
  changes: ChangeRow[];
  searchText: string;
}

export interface EventRow {
  type: 'event';
  parent: CommandRow;
  event: JournalEvent;
  searchText: string;
}

/** A file that the command changed on the host. */
export interface ChangeRow {
  type: 'change';
  parent: CommandRow;
  path: string;
  change: ChangeKind;
  searchText: string;
}

export type Row = CommandRow | EventRow | ChangeRow;

export interface Filter {
  search: string;
  kind: EventKind | 'all';
  verdict: Verdict | 'alerts' | 'all';
}

export const NO_FILTER: Filter = { search: '', kind: 'all', verdict: 'all' };

export interface HostTraffic {
  host: string;
  allowed: number;
  blocked: number;
}

export interface Selection {
  rows: Row[];
  open: Set<CommandRow>;
  /** Busiest first. */
  traffic: HostTraffic[];
  commands: number;
}

export function isFiltering({ search, kind, verdict }: Filter): boolean {
  return search.trim() !== '' || kind !== 'all' || verdict !== 'all';
}

/** Journal events, grouped by the command that caused them. Rows keep their identity as events arrive. */
export class Timeline {
  private readonly seen = new Set<number>();
  private readonly byKey = new Map<string, { row: CommandRow; seqs: number[]; first: number }>();
  private newestFirst: CommandRow[] = [];
  private history = new Map<string, HistoryEntry>();

  constructor(private readonly capacity = MAX_EVENTS) {}

  get size(): number {
    return this.seen.size;
  }

  add(events: readonly JournalEvent[]): void {
    const disordered = new Set<CommandRow>();
    for (const event of events) {
      if (this.seen.has(event.seq)) continue;
      this.seen.add(event.seq);
      const row = this.commandOf(event);
      if (event.seq < (row.events.at(-1)?.event.seq ?? 0)) disordered.add(row);
      if (event.code === 'command-finished') row.finish = event;
      else if (event.code !== 'command-started') addEvent(row, event);
    }
    for (const row of disordered) row.events.sort((a, b) => a.event.seq - b.event.seq);
    this.newestFirst = [...this.byKey.values()].sort((a, b) => b.first - a.first).map(({ row }) => row);
    this.forgetOldest();
  }

  setHistory(entries: readonly HistoryEntry[]): void {
    this.history = new Map(entries.flatMap((entry) => (entry.commandId ? [[entry.commandId, entry]] : [])));
    for (const row of this.newestFirst) this.attachHistory(row);
  }

  /** `toggled` holds the commands that the user opened or closed, by key. */
  select(filter: Filter, toggled: ReadonlyMap<string, boolean>): Selection {
    const words = filter.search.toLowerCase().split(/\s+/).filter(Boolean);
    const filtering = isFiltering(filter);
    const byWordsAlone = filter.verdict === 'all' && (filter.kind === 'all' || filter.kind === 'command');
    const traffic = new Map<string, HostTraffic>();
    const selection: Selection = { rows: [], open: new Set(), traffic: [], commands: 0 };
    for (const command of this.newestFirst) {
      const missing = words.filter((word) => !command.searchText.includes(word));
      const children = [...command.events, ...command.changes].filter((row) => matches(row, filter, missing));
      if (children.length === 0 && !(byWordsAlone && missing.length === 0)) continue;
      selection.commands++;
      selection.rows.push(command);
      const { blocked, held, alerts } = command.totals;
      const open = toggled.get(command.key) ?? (filtering || selection.commands === 1 || blocked + held + alerts > 0);
      if (open) selection.open.add(command);
      for (const row of children) {
        if (open) selection.rows.push(row);
        if (row.type === 'event') countTraffic(traffic, row.event);
      }
    }
    selection.traffic = [...traffic.values()].sort((a, b) => b.allowed + b.blocked - a.allowed - a.blocked);
    return selection;
  }

  private commandOf(event: JournalEvent): CommandRow {
    // Events of no command are grouped by the minute, which keeps them near their place in time.
    const key = event.commandId ? `command ${event.commandId}` : `minute ${event.time.slice(0, 16)} ${event.command}`;
    let group = this.byKey.get(key);
    if (!group) {
      group = { row: newCommand(key, event), seqs: [], first: event.seq };
      this.byKey.set(key, group);
      this.attachHistory(group.row);
    } else if (event.seq < group.first) {
      group.first = event.seq;
      group.row.time = event.time;
    }
    group.seqs.push(event.seq);
    return group.row;
  }

  private attachHistory(parent: CommandRow): void {
    const entry = parent.id === undefined ? undefined : this.history.get(parent.id);
    const unchanged = entry?.id === parent.history?.id && entry?.total === parent.history?.total;
    parent.history = entry;
    if (unchanged) return;
    parent.changes = (entry?.changes ?? []).map(({ path, change }) => {
      return { type: 'change', parent, path, change, searchText: `${path} ${change}`.toLowerCase() };
    });
  }

  /** Goes by age, not by command, since one server that runs for days can fill the timeline alone. */
  private forgetOldest(): void {
    if (this.seen.size <= this.capacity * 1.1) return;
    const oldestKept = Float64Array.from(this.seen).sort().at(-this.capacity) ?? 0;
    for (const [key, group] of this.byKey) {
      for (const seq of group.seqs) if (seq < oldestKept) this.seen.delete(seq);
      group.seqs = group.seqs.filter((seq) => seq >= oldestKept);
      group.row.events = group.row.events.filter(({ event }) => event.seq >= oldestKept);
      if (group.seqs.length === 0) this.byKey.delete(key);
    }
    this.newestFirst = this.newestFirst.filter(({ key }) => this.byKey.has(key));
  }
}

function newCommand(key: string, { commandId, command, time }: JournalEvent): CommandRow {
  return {
    type: 'command',
    key,
    id: commandId,
    line: command,
    time,
    events: [],
    changes: [],
    hosts: new Set(),
    totals: { blocked: 0, held: 0, alerts: 0 },
    searchText: command.toLowerCase(),
  };
}

function addEvent(parent: CommandRow, event: JournalEvent): void {
  const { host, port, method, path, reason, process, verdict, count = 1 } = event;
  const searchText = [host && `${host}:${port}`, method, path, reason, process].join(' ').toLowerCase();
  parent.events.push({ type: 'event', parent, event, searchText });
  if (event.severity === 'serious') parent.totals.alerts += count;
  else if (verdict !== 'allowed') parent.totals[verdict] += count;
  else if (host && wentThrough(event)) parent.hosts.add(host);
}

function matches(row: EventRow | ChangeRow, { kind, verdict }: Filter, words: string[]): boolean {
  const event = row.type === 'event' ? row.event : undefined;
  if (kind !== 'all' && kind !== (event?.kind ?? 'file')) return false;
  if (verdict === 'alerts' ? !event?.severity : verdict !== 'all' && verdict !== (event?.verdict ?? 'allowed')) {
    return false;
  }
  return words.every((word) => row.searchText.includes(word));
}

/** A grant, or a host that did not answer, is also journalled as allowed. */
function wentThrough({ verdict, code }: JournalEvent): boolean {
  return verdict === 'allowed' && (code === 'allowed' || code === 'host-port');
}

function countTraffic(traffic: Map<string, HostTraffic>, event: JournalEvent): void {
  const { host, verdict, count = 1 } = event;
  if (!host || !(verdict === 'blocked' || wentThrough(event))) return;
  let entry = traffic.get(host);
  if (!entry) traffic.set(host, (entry = { host, allowed: 0, blocked: 0 }));
  entry[verdict === 'blocked' ? 'blocked' : 'allowed'] += count;
}
