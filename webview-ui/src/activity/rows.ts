import { html, nothing, type TemplateResult } from 'lit';
import { plural, printable } from '../../../src/base/text';
import type { EventKind, JournalEvent } from '../../../src/events/journal/event';
import { addressOf, count, duration, shortTime } from '../common/format';
import { icon, isRepeatedClick, tag, type Tone } from '../common/parts';
import type { ChangeRow, CommandRow, EventRow, Row } from './timeline';

const MAX_ROW_TEXT = 300;

export interface Action {
  /** The first word or so of `text`, for the row itself. */
  short: string;
  text: string;
  run(): unknown;
}

export interface RowContext {
  isOpen(row: CommandRow): boolean;
  isRunning(row: CommandRow): boolean;
  toggle(row: CommandRow): void;
  /** The first one also shows in the row itself. */
  actions(row: Row): Action[];
}

const KIND_ICONS: Record<EventKind, string> = {
  command: 'terminal',
  network: 'globe',
  secret: 'key',
  file: 'file',
  escape: 'shield',
  limit: 'dashboard',
};

export const VERDICT_NAMES = { allowed: 'Allowed', blocked: 'Blocked', held: 'Held' };
export const CHANGE_NAMES = { added: 'Added', modified: 'Modified', deleted: 'Deleted' };

export function toneOf({ severity, verdict }: JournalEvent): Tone {
  if (severity === 'serious' || verdict === 'blocked') return 'error';
  return verdict === 'held' || severity ? 'warning' : 'plain';
}

/** The request, or the file, that an event is about. */
export function subjectOf({ host, port, method, path = '' }: JournalEvent): string {
  if (!host) return path;
  const address = addressOf(host, port);
  return `${method ? `${method} ` : ''}${address}${path}`;
}

export function titleOf({ line }: CommandRow): string {
  return line || 'Between commands';
}

export function outcomeOf(row: CommandRow, running: boolean): { icon: string; tone: Tone; text: string } {
  const status = row.finish?.status;
  if (status === 0) return { icon: 'pass', tone: 'good', text: 'Succeeded' };
  if (status !== undefined) return { icon: 'error', tone: 'error', text: `Exit status ${status}` };
  if (running) return { icon: 'loading', tone: 'plain', text: 'Running' };
  return { icon: 'circle-large-outline', tone: 'plain', text: row.id ? 'No exit status' : '' };
}

export function renderRow(row: Row, selected: boolean, context: RowContext): TemplateResult {
  const [action] = context.actions(row);
  const time = row.type === 'event' ? row.event.time : row.type === 'command' ? row.time : row.parent.history?.time;
  return html`${row.type === 'command' ? commandCells(row, context) : row.type === 'event' ? eventCells(row) : changeCells(row)}
    <span class="row-actions">${action ? actionLink(action, selected) : nothing}</span>
    <span class="time muted">${shortTime(time ?? '')}</span>`;
}

function actionLink({ short, text, run }: Action, focusable: boolean): TemplateResult {
  return html`<button
    type="button"
    class="link"
    title=${text}
    tabindex=${focusable ? 0 : -1}
    @click=${(event: MouseEvent) => isRepeatedClick(event) || run()}
  >
    ${short}
  </button>`;
}

/** A reason mostly starts with the host or the path, which the row has just shown. */
function remarkOf({ reason, host, path }: JournalEvent): string {
  const start = `${host ?? path} `;
  return reason.startsWith(start)
    ? reason
        .slice(start.length)
        .replace(/^(?:is|was) /, '')
        .replace(' and is held', ' and held')
    : reason;
}

function commandCells(row: CommandRow, context: RowContext): TemplateResult {
  const { blocked, held, alerts } = row.totals;
  const outcome = outcomeOf(row, context.isRunning(row));
  const summary = [
    row.finish?.status && `status ${row.finish.status}`,
    row.hosts.size && plural(row.hosts.size, 'host'),
    row.history && `${plural(row.history.total, 'file')}${row.history.undone ? ', undone' : ''}`,
    row.finish?.durationMs !== undefined && duration(row.finish.durationMs),
  ];
  const hasChildren = row.events.length + row.changes.length > 0;
  return html`<span class="twistie" @click=${() => context.toggle(row)}
      >${hasChildren ? icon(context.isOpen(row) ? 'chevron-down' : 'chevron-right') : nothing}</span
    >
    ${icon(outcome.icon, outcome.tone)}
    <span class="clip subject ${row.line ? 'mono' : ''}">${printable(titleOf(row), MAX_ROW_TEXT)}</span>
    <span class="unseen">${outcome.text}</span>
    <span class="clip muted remark">${summary.filter(Boolean).join(' · ')}</span>
    <span class="tags"
      >${alerts ? tag(plural(alerts, 'alert'), 'error') : nothing}
      ${blocked ? tag(`${count(blocked)} blocked`, 'error') : nothing}
      ${held ? tag(`${count(held)} held`, 'warning') : nothing}</span
    >`;
}

function eventCells({ event }: EventRow): TemplateResult {
  const subject = subjectOf(event);
  // Whole in the tooltip, since a host that is cut short can pass for another.
  const text = printable(subject || event.reason, MAX_ROW_TEXT);
  const serious = event.severity === 'serious';
  return html`${icon(serious ? 'warning' : KIND_ICONS[event.kind], toneOf(event))}
    <span class="clip subject" title=${text}>${text}</span>
    ${event.count ? html`<span class="muted">×${count(event.count)}</span>` : nothing}
    <span class="clip muted remark">${subject ? printable(remarkOf(event), MAX_ROW_TEXT) : nothing}</span>
    ${event.verdict === 'allowed' ? nothing : tag(VERDICT_NAMES[event.verdict], toneOf(event))}`;
}

function changeCells({ path, change }: ChangeRow): TemplateResult {
  return html`${icon(change === 'deleted' ? 'diff-removed' : `diff-${change}`)}
    <span class="clip subject">${printable(path, MAX_ROW_TEXT)}</span>
    <span class="clip muted remark">${CHANGE_NAMES[change]}</span>`;
}
