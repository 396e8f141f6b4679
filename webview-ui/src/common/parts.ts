import { html, nothing, type TemplateResult } from 'lit';
import { live } from 'lit/directives/live.js';
import { printable } from '../../../src/base/text';

export type Tone = 'good' | 'warning' | 'error' | 'info' | 'plain';

export function icon(name: string, tone: Tone = 'plain'): TemplateResult {
  const spin = name === 'loading' ? 'codicon-modifier-spin' : '';
  return html`<span class="codicon codicon-${name} ${spin} tone-${tone}" aria-hidden="true"></span>`;
}

/** A sentence from the extension, with its `backticked` parts set as code. Nothing else in it is markup. */
export function prose(text: string): unknown[] {
  return text.split(/`([^`\n]+)`/).map((part, index) =>
    index % 2
      ? html`<code>${printable(part)}</code>`
      : part
          .split('\n')
          .map((line) => printable(line))
          .join('\n'),
  );
}

/** The first click may have put something else under the pointer, such as another host's rule. */
export function isRepeatedClick({ detail }: MouseEvent): boolean {
  return detail > 1;
}

export interface ButtonOptions {
  secondary?: boolean;
  disabled?: boolean;
  icon?: string;
  /** The name for assistive technology, where the text alone is ambiguous. */
  label?: string;
}

export function button(text: string, action: () => unknown, options: ButtonOptions = {}): TemplateResult {
  const { secondary = false, disabled = false } = options;
  return html`<vscode-button
    ?secondary=${secondary}
    ?disabled=${disabled}
    aria-disabled=${disabled}
    aria-label=${options.label ?? nothing}
    @keydown=${(event: KeyboardEvent) => event.key === ' ' && event.preventDefault()}
    @click=${(event: MouseEvent) => disabled || isRepeatedClick(event) || action()}
    >${options.icon ? icon(options.icon) : nothing}${text}</vscode-button
  >`;
}

export function iconButton(name: string, label: string, action: () => unknown, focusable = true): TemplateResult {
  return html`<button
    type="button"
    class="icon-button"
    title=${label}
    aria-label=${label}
    tabindex=${focusable ? 0 : -1}
    @click=${(event: MouseEvent) => isRepeatedClick(event) || action()}
  >
    ${icon(name)}
  </button>`;
}

export function linkButton(text: string, action: () => unknown, label?: string): TemplateResult {
  return html`<button type="button" class="link" aria-label=${label ?? nothing} @click=${action}>${text}</button>`;
}

export function tag(text: string, tone: Tone = 'plain', title?: string): TemplateResult {
  return html`<span class="tag tag-${tone}" title=${title ?? nothing}>${text}</span>`;
}

export function message(
  kind: 'error' | 'warning' | 'info',
  text: string,
  detail?: string,
  actions: unknown = nothing,
): TemplateResult {
  return html`<div class="message message-${kind}">
    ${icon(kind, kind)}
    <div class="message-text">
      <div>${prose(text)}</div>
      ${detail ? html`<div>${prose(detail)}</div>` : nothing}
    </div>
    <div class="actions">${actions}</div>
  </div>`;
}

/** Fills a space that has nothing to show yet. */
export function placeholder(iconName: string, title: string, detail = '', actions: unknown = nothing): TemplateResult {
  return html`<div class="placeholder">
    ${icon(iconName, iconName === 'error' ? 'error' : 'plain')}
    <p class="placeholder-title">${prose(title)}</p>
    ${detail ? html`<p class="muted">${prose(detail)}</p>` : nothing}
    <div class="actions">${actions}</div>
  </div>`;
}

export function valueOf(event: Event): string {
  return (event.currentTarget as HTMLInputElement).value;
}

export function searchBox(label: string, value: string, change: (value: string) => void): TemplateResult {
  return html`<vscode-textfield
    class="search"
    .label=${label}
    placeholder=${label}
    .value=${value}
    @input=${(event: Event) => change(valueOf(event))}
    @keydown=${(event: KeyboardEvent) => event.key === 'Escape' && change('')}
    ><span slot="content-before" class="codicon codicon-search" aria-hidden="true"></span
  ></vscode-textfield>`;
}

export function select<Value extends string>(
  label: string,
  options: readonly (readonly [Value, string])[],
  value: Value,
  change: (value: Value) => unknown,
): TemplateResult {
  return html`<span class="select"
    ><select aria-label=${label} @change=${(event: Event) => change(valueOf(event) as Value)}>
      ${options.map(([key, text]) => html`<option value=${key} .selected=${live(key === value)}>${text}</option>`)}</select
    >${icon('chevron-down')}</span
  >`;
}

export function checkbox(label: unknown, checked: boolean, change: (checked: boolean) => unknown): TemplateResult {
  return html`<vscode-checkbox
    .checked=${live(checked)}
    @change=${(event: Event) => change((event.currentTarget as HTMLInputElement).checked)}
    >${label}</vscode-checkbox
  >`;
}

export function radio(group: string, label: unknown, checked: boolean, choose: () => unknown): TemplateResult {
  return html`<label class="radio"
    ><input type="radio" name=${group} .checked=${live(checked)} @change=${choose} /><span>${label}</span></label
  >`;
}
