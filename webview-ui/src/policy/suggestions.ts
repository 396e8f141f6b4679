import { html, nothing, type TemplateResult } from 'lit';
import { plural, printable } from '../../../src/base/text';
import type { Edit, RuleForm } from '../../../src/extension/webviews/protocol/policy';
import type { Suggestion } from '../../../src/policy/editing/suggest';
import { addressOf } from '../common/format';
import { button, icon, tag } from '../common/parts';

export function renderSuggestions(suggestions: Suggestion[], edit: (edit: Edit) => unknown): TemplateResult {
  if (suggestions.length === 0) {
    return html`<p class="muted">When a connection is blocked, rules that would allow it appear here.</p>`;
  }
  return html`<ul class="points suggestions">
    ${suggestions.map(({ host, port, count, options }, place) => {
      const name = printable(addressOf(host, port));
      const [warning, ...others] = new Set(options.map((option) => option.warning));
      const shared = others.length === 0 ? warning : undefined;
      return html`<li>
        <details ?open=${place === 0}>
          <summary>
            ${icon('chevron-right')}<span class="mono clip">${name}</span
            >${tag(count === 1 ? 'Blocked once' : `Blocked ${plural(count, 'time')}`, 'error')}
          </summary>
          <div class="option">${renderWarning(shared)}</div>
          <ul>
            ${options.map((option, rank) => renderOption(shared ? { ...option, warning: undefined } : option, rank === 0 && options.length > 1, edit))}
          </ul>
        </details>
      </li>`;
    })}
  </ul>`;
}

function renderOption(
  { label, preset, rule, warning }: Suggestion['options'][number],
  narrowest: boolean,
  edit: (edit: Edit) => unknown,
): TemplateResult {
  const add = (): unknown =>
    edit(
      preset
        ? { action: 'add', key: 'network.presets', item: preset }
        : { action: 'add', key: 'network.allow', item: rule as string | RuleForm },
    );
  return html`<li class="option">
    <div class="grow">
      <p>${printable(label)} ${narrowest ? tag('Narrowest', 'good') : nothing}</p>
      ${renderWarning(warning)}
    </div>
    ${button('Add', add, { secondary: true, label: `Add: ${printable(label)}` })}
  </li>`;
}

function renderWarning(warning: string | undefined): unknown {
  return warning ? html`<p class="point muted">${icon('warning', 'warning')}${printable(warning)}</p>` : nothing;
}
