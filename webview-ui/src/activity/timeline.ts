import { MAX_EVENTS } from '../../../src/extension/webviews/protocol/activity';
import type { EventKind, JournalEvent, Verdict } from '../../../src/events/journal/event';
import type { ChangeKind, HistoryEntry } from '../../../src/control/api/files';
import { isAlert, isSerious, Results, type Result } from './results';

/** One command, or a run of events that belong to none. */
export interface CommandRow {
  type: 'command';
  key: string;
  id?: string;
  line: string;
  time: string;
  start?: JournalEvent;
  finish?: JournalEvent;
  events: EventRow[];
  /** Those that it reached. */
  hosts: Set<string>;
  totals: { blocked: number; held: number; alerts: number; serious: number };
  history?: HistoryEntry;
  changes: ChangeRow[];
  searchText: string;
}

export interface EventRow {
  type: 'event';
  parent: CommandRow;
  event: JournalEvent;
  result: Result;
  searchText: string;
}

/** A file that the command changed in the project. */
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
  /** The events that were found outside any of the sandbox's commands. */
  others: number;
}

export function isFiltering({ search, kind, verdict }: Filter): boolean {
  return search.trim() !== '' || kind !== 'all' || verdict !== 'all';
}

/** Journal events, grouped by the command that caused them. Rows keep their identity as events arrive. */
export class Timeline {
  private readonly seen = new Set<number>();
  private readonly byKey = new Map<string, { row: CommandRow; seqs: number[]; first: number }>();
  private readonly results = new Results();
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
      this.results.note(event);
      if (event.code === 'command-finished') row.finish = event;
      else if (event.code === 'command-started') row.start = event;
      else addEvent(row, event, this.results.of(event));
    }
    for (const row of disordered) row.events.sort((a, b) => a.event.seq - b.event.seq);
    this.newestFirst = [...this.byKey.values()].sort((a, b) => b.first - a.first).map(({ row }) => row);
    this.forgetOldest();
  }

  setHistory(entries: readonly HistoryEntry[]): void {
    this.history = new Map(entries.flatMap((entry) => (entry.commandId ? [[entry.commandId, entry]] : [])));
    for (const row of this.newestFirst) this.attachHistory(row);
  }

  /** The paths that wait for review now. */
  setHeld(paths: readonly string[] | undefined): void {
    this.results.setHeld(paths);
  }

  /** The numbers of the events behind what a filter shows, with each command's start and end. */
  found(filter: Filter): number[] {
    const words = wordsOf(filter);
    return this.newestFirst.flatMap((command) => {
      this.updateHolds(command);
      const rows = matching(command, filter, words);
      if (!rows) return [];
      const paths = new Set(rows.flatMap((row) => (row.type === 'change' ? row.path : [])));
      const landed = command.events.filter((row) => isInHistory(row) && paths.has(row.event.path ?? ''));
      const events = [...rows, ...landed].map((row) => (row.type === 'event' ? row.event : undefined));
      return [command.start, ...events, command.finish].flatMap((event) => event?.seq ?? []);
    });
  }

  /** `toggled` holds the commands that the user opened or closed, by key. */
  select(filter: Filter, toggled: ReadonlyMap<string, boolean>): Selection {
    const words = wordsOf(filter);
    const filtering = isFiltering(filter);
    const traffic = new Map<string, HostTraffic>();
    const selection: Selection = { rows: [], open: new Set(), traffic: [], commands: 0, others: 0 };
    for (const command of this.newestFirst) {
      this.updateHolds(command);
      const children = matching(command, filter, words);
      if (!children) continue;
      if (command.id === undefined) selection.others += children.length;
      else selection.commands++;
      selection.rows.push(command);
      const { blocked, held, alerts } = command.totals;
      const isNewest = selection.commands <= 1;
      const open = toggled.get(command.key) ?? (filtering || isNewest || blocked + held + alerts > 0);
      if (open) selection.open.add(command);
      for (const row of children) {
        if (open) selection.rows.push(row);
        if (row.type === 'event') countTraffic(traffic, row.event);
      }
    }
    selection.traffic = [...traffic.values()].sort((a, b) => b.allowed + b.blocked - a.allowed - a.blocked);
    return selection;
  }

  private updateHolds(command: CommandRow): void {
    command.totals.held = 0;
    for (const row of command.events) {
      if (row.event.verdict !== 'held') continue;
      row.result = this.results.of(row.event);
      // One with no severity is a folder, whose files are counted.
      if (row.result === 'held' && row.event.severity) command.totals.held += row.event.count ?? 1;
    }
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
    totals: { blocked: 0, held: 0, alerts: 0, serious: 0 },
    searchText: command.toLowerCase(),
  };
}

function addEvent(parent: CommandRow, event: JournalEvent, result: Result): void {
  const { host, port, method, path, paths = [], reason, process, count = 1 } = event;
  const searchText = [host && `${host}:${port}`, method, path, ...paths, reason, process].join(' ').toLowerCase();
  parent.events.push({ type: 'event', parent, event, result, searchText });
  if (isSerious(event)) parent.totals.serious += count;
  if (isAlert(event)) parent.totals.alerts += count;
  else if (result === 'blocked') parent.totals.blocked += count;
  else if (host && wentThrough(event)) parent.hosts.add(host);
}

function wordsOf({ search }: Filter): string[] {
  return search.toLowerCase().split(/\s+/).filter(Boolean);
}

/** A command's rows that pass a filter, or nothing when the command itself is not to be shown. */
function matching(command: CommandRow, filter: Filter, words: string[]): (EventRow | ChangeRow)[] | undefined {
  const { kind, verdict } = filter;
  const missing = words.filter((word) => !command.searchText.includes(word));
  // Commands with a result are those in which something had it.
  const byContents = kind === 'command' && command.id !== undefined && verdict !== 'all' && verdict !== 'allowed';
  const rows = [...command.events.filter((row) => !isInHistory(row)), ...command.changes].filter(
    (row) =>
      (kind === 'all' || byContents || kind === (row.type === 'event' ? row.event.kind : 'file')) &&
      hasResult(row, verdict) &&
      missing.every((word) => row.searchText.includes(word)),
  );
  const matchesItself =
    command.id !== undefined &&
    missing.length === 0 &&
    (kind === 'all' || kind === 'command') &&
    (verdict === 'all' || verdict === (command.finish?.verdict ?? 'allowed'));
  return matchesItself || rows.length > 0 ? rows : undefined;
}

function hasResult(row: EventRow | ChangeRow, wanted: Filter['verdict']): boolean {
  if (wanted === 'alerts') return row.type === 'event' && isAlert(row.event);
  return wanted === 'all' || wanted === (row.type === 'event' ? row.result : 'allowed');
}

/** While a command can be undone, its files' rows come from the undo store, which has their diffs. */
function isInHistory({ event, parent }: EventRow): boolean {
  return event.code === 'file-landed' && parent.history !== undefined;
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
