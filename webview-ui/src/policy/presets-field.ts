import { html, nothing, type TemplateResult } from 'lit';
import { customElement } from 'lit/decorators.js';
import type { Field } from '../../../src/extension/webviews/protocol/policy';
import { PRESET_NAMES, type PresetName } from '../../../src/policy/types';
import { checkbox } from '../common/parts';
import { inactiveTag, layerTag, PolicyField } from './field';

@customElement('presets-field')
export class PresetsField extends PolicyField<Extract<Field, { control: 'presets' }>> {
  protected renderControl(): TemplateResult {
    const shown = PRESET_NAMES.filter((preset) => !this.isClosed || this.entries.some(({ value }) => value === preset));
    if (shown.length === 0) return html`<p class="empty muted">No package manager is allowed.</p>`;
    return html`<div class="presets">${shown.map((preset) => this.renderPreset(preset))}</div>`;
  }

  private renderPreset(preset: PresetName): TemplateResult {
    const { key } = this.field;
    const entries = this.entries.filter(({ value }) => value === preset);
    const place = entries.find((entry) => this.isOwn(entry))?.place;
    const toggle = (): unknown =>
      this.edit(place ? { action: 'remove', key, place } : { action: 'add', key, item: preset });
    return html`<div class="actions">
      ${this.isClosed && !place ? html`<span class="mono">${preset}</span>` : checkbox(preset, place !== undefined, toggle)}
      ${entries.map((entry) => (this.isOwn(entry) ? inactiveTag(entry) : place ? nothing : layerTag(entry)))}
    </div>`;
  }
}
