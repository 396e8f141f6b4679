import { html, nothing, type TemplateResult } from 'lit';
import { printable } from '../../../src/base/text';
import { catalogued } from '../../../src/events/alerts/catalogue';
import { speltRuleInWords } from '../../../src/policy/rules/rule-words';
import { count, duration, fullTime } from '../common/format';
import { button, iconButton } from '../common/parts';
import { isAlert, isSerious, RESULT_NAMES } from './results';
import { CHANGE_NAMES, outcomeOf, reasonOf, subjectOf, titleOf, type RowContext } from './rows';
import type { CommandRow, EventRow, Row } from './timeline';

const MAX_FACT_TEXT = 4000;

type Fact = [name: string, value: string | undefined, style?: 'mono'];

interface Description {
  title: string;
  facts: Fact[];
}

export function renderDetails(row: Row, context: RowContext, close: () => void): TemplateResult {
  const { title, facts } = describe(row, context);
  return html`<section class="details stack" aria-label="Details" tabindex="0">
    <div class="actions">
      <h2 class="grow">${title}</h2>
      ${iconButton('close', 'Close Details', close)}
    </div>
    <div class="actions">
      ${context.actions(row).map(({ text, run }, index) => button(text, run, { secondary: index > 0 }))}
    </div>
    <dl>
      ${facts.map(([name, value, style]) =>
        value
          ? html`<dt class="muted">${name}</dt>
              <dd class=${style ?? nothing}>${printable(value, MAX_FACT_TEXT)}</dd>`
          : nothing,
      )}
    </dl>
  </section>`;
}

function describe(row: Row, context: RowContext): Description {
  if (row.type === 'command') return describeCommand(row, context.isRunning(row));
  if (row.type === 'event') return describeEvent(row);
  return {
    title: `${CHANGE_NAMES[row.change]} file`,
    facts: [
      ['Path', row.path, 'mono'],
      ['Command', row.parent.line, 'mono'],
    ],
  };
}

function describeCommand(row: CommandRow, running: boolean): Description {
  const { finish, history, hosts } = row;
  const listed = history && history.total > row.changes.length ? `, the first ${row.changes.length} listed` : '';
  return {
    title: row.line ? 'Command' : titleOf(row),
    facts: [
      ['Command', row.line, 'mono'],
      ['Result', outcomeOf(row, running).text],
      ['Started', fullTime(row.time)],
      ['Took', finish?.durationMs === undefined ? undefined : duration(finish.durationMs)],
      ['Sites reached', [...hosts].join(', ')],
      ['Files', history && `${count(history.total)} changed${listed}${history.undone ? ', then undone' : ''}`],
    ],
  };
}

function describeEvent(row: EventRow): Description {
  const { event, result } = row;
  return {
    title: isAlert(event)
      ? `${isSerious(event) ? 'Serious alert' : 'Alert'}: ${catalogued(event).title}`
      : RESULT_NAMES[result],
    facts: [
      [event.host ? 'Request' : 'Path', event.paths?.join(', ') ?? subjectOf(event), 'mono'],
      ['What happened', reasonOf(row)],
      ['What to do', isAlert(event) ? catalogued(event).advice.replaceAll('`', '') : undefined],
      ['Rule', event.rule && speltRuleInWords(event.rule)],
      ['Preset that allows it', event.preset],
      ['Process', event.process, 'mono'],
      ['Command', event.command, 'mono'],
      ['Time', fullTime(event.time)],
      ['How many', event.count ? count(event.count) : undefined],
    ],
  };
}
