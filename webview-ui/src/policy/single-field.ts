import { html, nothing, type TemplateResult } from 'lit';
import { customElement, state } from 'lit/decorators.js';
import { live } from 'lit/directives/live.js';
import { printable } from '../../../src/base/text';
import type { SingleField } from '../../../src/extension/webviews/protocol/policy';
import type { Choice } from '../../../src/policy/keys/row';
import { LAYER_TITLES } from '../common/names';
import { select, tag, valueOf } from '../common/parts';
import { inactiveTag, numberOrText, PolicyField, splitWords } from './field';

@customElement('single-field')
export class SingleValueField extends PolicyField<SingleField> {
  @state() private typed?: string;

  override get hasTyping(): boolean {
    return this.typed !== undefined;
  }

  override async commit(): Promise<boolean> {
    const { typed } = this;
    if (typed === undefined) return true;
    const taken = await this.set(typed.trim());
    if (taken && this.typed === typed) this.typed = undefined;
    return taken;
  }

  protected renderControl(): TemplateResult {
    const { field } = this;
    const own = this.entries.find((entry) => this.isOwn(entry));
    const other = this.entries.find((entry) => !this.isOwn(entry));
    const choices = field.control === 'choice' ? field.choices : [];
    const spell = (value: string): string => choices.find(([each]) => String(each) === value)?.[1] ?? printable(value);
    return html`<div class="actions">
      ${
        this.isClosed && !own
          ? other
            ? nothing
            : html`<span class="muted">Not set</span>`
          : field.control === 'choice'
            ? this.renderChoices(
                choices.filter(([each]) => this.lock?.choices?.includes(each) !== false || String(each) === own?.value),
                own?.value ?? '',
              )
            : html`<vscode-textfield
                .label=${this.label}
                placeholder="For example, ${field.example}"
                .value=${live(this.typed ?? own?.value ?? '')}
                ?invalid=${this.refusal !== undefined}
                @input=${(event: Event) => this.type(valueOf(event))}
                @change=${() => this.commit()}
                @keydown=${({ key }: KeyboardEvent) => key === 'Escape' && this.type(undefined)}
              ></vscode-textfield>`
      }
      ${this.hasTyping ? tag('Not saved', 'info') : own ? inactiveTag(own) : nothing}
      ${other ? html`<span class="muted">In force: ${spell(other.value)} (${LAYER_TITLES[other.layer]})</span>` : nothing}
    </div>`;
  }

  private renderChoices(choices: Choice[], value: string): TemplateResult {
    const options = [['', 'Not set'], ...choices.map(([each, text]) => [String(each), text])] as [string, string][];
    return select(this.label, options, value, (chosen) =>
      this.edit({ action: 'set', key: this.field.key, value: choices.find(([each]) => String(each) === chosen)?.[0] }),
    );
  }

  private type(text: string | undefined): void {
    this.typed = text;
    this.refusal = undefined;
  }

  private set(text: string): Promise<boolean> {
    const { key, control } = this.field;
    const words = splitWords(text);
    if (words.length === 0) return this.edit({ action: 'set', key });
    if (control === 'words') return this.edit({ action: 'set', key, value: words.length > 1 ? words : words[0] });
    return this.edit({ action: 'set', key, value: control === 'number' ? numberOrText(text) : text });
  }
}
