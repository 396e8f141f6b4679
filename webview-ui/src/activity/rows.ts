import { html, nothing, type TemplateResult } from 'lit';
import { plural, printable } from '../../../src/base/text';
import { inThePast, namesOf } from '../../../src/events/alerts/account';
import { catalogued } from '../../../src/events/alerts/catalogue';
import type { EventKind, JournalEvent } from '../../../src/events/journal/event';
import { addressOf, count, duration, shortTime } from '../common/format';
import { icon, isRepeatedClick, tag, type Tone } from '../common/parts';
import { isSerious, RESULT_NAMES } from './results';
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

export const CHANGE_NAMES = { added: 'Added', modified: 'Modified', deleted: 'Deleted' };

/** Red is for what is probably hostile. */
function toneOf({ event, result }: EventRow): Tone {
  if (isSerious(event)) return 'error';
  if (event.verdict === 'held') return result === 'held' ? 'info' : 'plain';
  return result === 'blocked' || event.severity ? 'warning' : 'plain';
}

/** The request, or the file, that an event is about. */
export function subjectOf({ host, port, method, path = '', paths }: JournalEvent): string {
  if (!host) return paths ? namesOf(paths.map((path) => ({ path }))) : path;
  const address = addressOf(host, port);
  return `${method ? `${method} ` : ''}${address}${path}`;
}

export function titleOf({ line }: CommandRow): string {
  return line || 'Between commands';
}

export function outcomeOf(row: CommandRow, running: boolean): { icon: string; tone: Tone; text: string } {
  const status = row.finish?.status;
  if (row.finish?.verdict === 'blocked') return { icon: 'circle-slash', tone: 'warning', text: row.finish.reason };
  if (status === 0) return { icon: 'pass', tone: 'good', text: 'Succeeded' };
  if (status !== undefined) return { icon: 'error', tone: 'warning', text: `Failed with status ${status}` };
  if (running) return { icon: 'loading', tone: 'plain', text: 'Running' };
  return { icon: 'circle-large-outline', tone: 'plain', text: row.id ? 'Its end was not recorded' : '' };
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

/** A journal's line says what was true then, and names the user for whoever reads an export. */
export function reasonOf({ event, result }: EventRow): string {
  const reason = event.reason.replace(/^The user /, 'You ');
  return event.verdict === 'held' && result !== 'held' ? inThePast(reason) : reason;
}

/** A reason mostly starts with the site or the path, which the row has just shown. The details have all of it. */
function remarkOf(row: EventRow): string {
  const { host, path, code, kind, severity, verdict } = row.event;
  if (severity && verdict !== 'held' && kind !== 'network') return catalogued({ code, kind }).title;
  const [reason, start] = [reasonOf(row), `${host ?? path} `];
  if (!reason.startsWith(start)) return reason;
  return reason
    .slice(start.length)
    .replace(/^(?:is|was) /, '')
    .replace(/ and (?:is|was) held.*/, '');
}

function commandCells(row: CommandRow, context: RowContext): TemplateResult {
  const { blocked, held, alerts, serious } = row.totals;
  const outcome = outcomeOf(row, context.isRunning(row));
  const summary = [
    row.finish?.status && (row.finish.verdict === 'blocked' ? 'blocked' : `status ${row.finish.status}`),
    row.hosts.size && plural(row.hosts.size, 'site'),
    row.history &&
      `${plural(row.history.total, 'file')}${row.history.shared ? `, ${row.history.shared.count} shared` : ''}${row.history.undone ? ', undone' : ''}`,
    row.finish?.durationMs !== undefined && duration(row.finish.durationMs),
  ];
  const hasChildren = row.events.length + row.changes.length > 0;
  return html`<span class="twistie" @click=${() => context.toggle(row)}
      >${hasChildren ? icon(context.isOpen(row) ? 'chevron-down' : 'chevron-right') : nothing}</span
    >
    ${icon(outcome.icon, outcome.tone)}
    <span class="clip subject ${row.line ? 'mono' : ''}" title=${printable(row.line, MAX_ROW_TEXT)}
      >${printable(titleOf(row), MAX_ROW_TEXT)}</span
    >
    <span class="unseen">${outcome.text}</span>
    <span class="clip muted remark">${summary.filter(Boolean).join(' · ')}</span>
    <span class="tags"
      >${alerts ? tag(plural(alerts, 'alert'), serious ? 'error' : 'warning') : nothing}
      ${blocked ? tag(`${count(blocked)} blocked`, 'warning') : nothing}
      ${held ? tag(`${count(held)} held`, 'info') : nothing}</span
    >`;
}

function eventCells(row: EventRow): TemplateResult {
  const { event, result } = row;
  const subject = subjectOf(event);
  // Whole in the tooltip, since a site that is cut short can pass for another.
  const text = printable(subject || reasonOf(row), MAX_ROW_TEXT);
  const remark = subject ? printable(remarkOf(row), MAX_ROW_TEXT) : '';
  return html`${icon(isSerious(event) ? 'warning' : KIND_ICONS[event.kind], toneOf(row))}
    <span class="clip subject" title=${text}>${text}</span>
    ${event.count ? html`<span class="muted">×${count(event.count)}</span>` : nothing}
    <span class="clip muted remark" title=${remark}>${remark}</span>
    ${result === 'allowed' ? nothing : tag(RESULT_NAMES[result], toneOf(row))}`;
}

function changeCells({ path, change }: ChangeRow): TemplateResult {
  return html`${icon(change === 'deleted' ? 'diff-removed' : `diff-${change}`)}
    <span class="clip subject">${printable(path, MAX_ROW_TEXT)}</span>
    <span class="clip muted remark">${CHANGE_NAMES[change]}</span>`;
}
