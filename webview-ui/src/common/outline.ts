import { html, nothing, type TemplateResult } from 'lit';
import { printable } from '../../../src/base/text';
import type { Outline } from '../../../src/extension/webviews/protocol/policy';

export function renderOutline(outline: Outline): TemplateResult | typeof nothing {
  if (outline.length === 0) return nothing;
  return html`<dl class="outline">
    ${outline.map(
      ({ label, values }) =>
        html`<dt class="muted">${label}</dt>
          <dd>${values.map((value) => html`<code>${printable(value)}</code>`)}</dd>`,
    )}
  </dl>`;
}
