import { html, nothing, type TemplateResult } from 'lit';
import { customElement, state } from 'lit/decorators.js';
import { plural, printable } from '../../../src/base/text';
import {
  attemptKey,
  type ActivityContract,
  type ActivityState,
} from '../../../src/extension/webviews/protocol/activity';
import { Host } from '../common/host';
import { button, iconButton, message, placeholder, searchBox, select } from '../common/parts';
import { Page } from '../common/view';
import type { RowTraits, VirtualList } from '../common/virtual-list';
import { renderChart } from './chart';
import { renderDetails } from './details';
import { renderRow, type Action, type RowContext } from './rows';
import { isFiltering, NO_FILTER, Timeline, type CommandRow, type Filter, type Row, type Selection } from './timeline';

const KINDS: [Filter['kind'], string][] = [
  ['all', 'All kinds'],
  ['command', 'Commands'],
  ['network', 'Network'],
  ['file', 'Files'],
  ['secret', 'Secrets'],
  ['escape', 'Escape attempts'],
  ['limit', 'Limits'],
];

const VERDICTS: [Filter['verdict'], string][] = [
  ['all', 'All results'],
  ['allowed', 'Allowed'],
  ['blocked', 'Blocked'],
  ['held', 'Held for review'],
  ['alerts', 'Alerts'],
];

@customElement('activity-page')
export class ActivityPage extends Page implements RowContext {
  protected readonly loadingText = 'Reading what happened…';
  private readonly host = new Host<ActivityContract>();
  private readonly timeline = new Timeline();
  private readonly toggled = new Map<string, boolean>();
  private current: ActivityState = { workspace: '', running: [], allowable: [], history: [] };
  private filter = NO_FILTER;
  private selection?: Selection;
  @state() private selected?: Row;
  @state() private dropped = 0;

  protected load(): Promise<unknown> {
    this.host.on('events', (events) => {
      this.timeline.add(events);
      this.invalidate();
    });
    this.host.on('state', (current) => {
      this.current = current;
      this.timeline.setHistory(current.history);
      this.timeline.setHeld(current.held);
      this.invalidate();
    });
    this.host.on('dropped', (dropped) => (this.dropped += dropped));
    this.host.on('exportWanted', () => void this.export());
    return this.host.call('load', {});
  }

  isOpen(row: CommandRow): boolean {
    return this.shown.open.has(row);
  }

  isRunning({ id }: CommandRow): boolean {
    return id !== undefined && this.current.running.includes(id);
  }

  toggle(row: CommandRow): void {
    this.toggled.set(row.key, !this.isOpen(row));
    this.invalidate();
  }

  actions(row: Row): Action[] {
    if (row.type === 'command') {
      const { history } = row;
      if (!history || history.undone) return [];
      return [
        { short: 'Undo', text: 'Undo', run: () => this.attempt(this.host.call('undo', { historyId: history.id })) },
      ];
    }
    if (row.type === 'change') return [this.review('Show Changes', row.path, row.parent.history?.id)];
    const { verdict, kind, path, host, port } = row.event;
    if (row.result === 'held' && path && this.current.held?.includes(path)) return [this.review('Review', path)];
    if (verdict !== 'blocked' || kind !== 'network' || !host || !port) return [];
    const attempt = attemptKey(row.event);
    if (!this.current.allowable.includes(attempt)) return [];
    const allow = async (): Promise<void> => {
      const summary = await this.host.call('allow', { attempt });
      if (summary) this.tell(summary);
    };
    return [{ short: 'Allow…', text: 'Allow…', run: () => this.attempt(allow()) }];
  }

  protected renderLoaded(): TemplateResult {
    const { commands, others, rows, traffic } = this.shown;
    const { search, kind, verdict } = this.filter;
    const filtering = isFiltering(this.filter);
    const besides = filtering && others > 0 ? ` and ${plural(others, 'other event')}` : '';
    const summary = `${plural(commands, 'command')}${besides} ${filtering ? 'found' : `in ${this.current.workspace}`}`;
    return html`<header class="page-header activity-header">
        <div>
          <h1>Activity</h1>
          <p class="muted clip" role="status">${printable(summary)}</p>
        </div>
        <div class="actions filters" role="search">
          ${searchBox('Search activity', search, (search) => this.setFilter({ search }))}
          ${select('Kind', KINDS, kind, (kind) => this.setFilter({ kind }))}
          ${select('Result', VERDICTS, verdict, (verdict) => this.setFilter({ verdict }))}
          ${button('Export…', () => this.export(), { secondary: true, disabled: rows.length === 0 })}
          ${iconButton('settings-gear', 'Edit Policy', () => this.attempt(this.host.call('open', { what: 'policy' })))}
        </div>
      </header>
      ${this.dropped ? this.renderDropped() : nothing} ${renderChart(traffic, (search) => this.setFilter({ search }))}
      ${rows.length > 0 ? this.renderTimeline() : html`<div class="fill">${this.renderEmpty()}</div>`}`;
  }

  private get shown(): Selection {
    return (this.selection ??= this.timeline.select(this.filter, this.toggled));
  }

  private renderTimeline(): TemplateResult {
    return html`<div class="timeline">
      <virtual-list
        id="timeline"
        role="tree"
        aria-label="Commands, newest first"
        .rows=${this.shown.rows}
        .selected=${this.selected}
        .traits=${(row: Row) => this.traits(row)}
        .renderRow=${(row: Row, selected: boolean) => renderRow(row, selected, this)}
        @pick=${(event: CustomEvent<Row>) => (this.selected = event.detail)}
        @dblclick=${() => this.selected?.type === 'command' && this.toggle(this.selected)}
        @keydown=${(event: KeyboardEvent) => this.onKey(event)}
      ></virtual-list>
      ${this.selected ? renderDetails(this.selected, this, () => this.closeDetails()) : nothing}
    </div>`;
  }

  private renderDropped(): TemplateResult {
    const dismiss = iconButton('close', 'Dismiss', () => (this.dropped = 0));
    const text = `Too much happened at once to list it all: ${plural(this.dropped, 'event')} counted, but not shown.`;
    return html`<div class="dropped">${message('warning', text, undefined, dismiss)}</div>`;
  }

  private renderEmpty(): TemplateResult {
    if (this.timeline.size > 0) {
      const clear = button('Clear Filters', () => this.setFilter(NO_FILTER), { secondary: true });
      return placeholder('search', 'Nothing matches', 'Search looks at commands, sites, paths and reasons.', clear);
    }
    return placeholder(
      'pulse',
      'No commands yet',
      'Each command that runs in the sandbox appears here, with its connections, changed files and alerts.',
      button('Run in Sandbox', () => this.attempt(this.host.call('open', { what: 'run' })), { icon: 'play' }),
    );
  }

  private traits(row: Row): RowTraits {
    if (row.type !== 'command') return { level: 2, class: 'child' };
    return { level: 1, expanded: row.events.length + row.changes.length > 0 ? this.isOpen(row) : undefined };
  }

  private onKey(event: KeyboardEvent): void {
    const row = this.selected;
    const list = event.currentTarget as VirtualList<Row>;
    if (!row || event.target !== list) return;
    if (event.key === 'Escape') this.selected = undefined;
    else if (row.type !== 'command') {
      if (event.key === 'ArrowLeft') list.pick(this.shown.rows.indexOf(row.parent));
    } else if ([this.isOpen(row) ? 'ArrowLeft' : 'ArrowRight', 'Enter', ' '].includes(event.key)) {
      event.preventDefault();
      this.toggle(row);
    }
  }

  private review(text: string, path: string, historyId?: string): Action {
    return {
      short: historyId === undefined ? 'Review' : 'Show',
      text,
      run: () => this.attempt(this.host.call('review', { path, historyId })),
    };
  }

  private export(): Promise<unknown> {
    const found = isFiltering(this.filter) ? this.timeline.found(this.filter) : undefined;
    return this.attempt(this.host.call('export', { found }));
  }

  private closeDetails(): void {
    this.selected = undefined;
    this.querySelector<HTMLElement>('virtual-list')?.focus();
  }

  private setFilter(change: Partial<Filter>): void {
    this.filter = { ...this.filter, ...change };
    this.toggled.clear();
    this.selected = undefined;
    this.querySelector('virtual-list')?.scrollTo(0, 0);
    this.invalidate();
  }

  private invalidate(): void {
    this.selection = undefined;
    this.requestUpdate();
  }
}
