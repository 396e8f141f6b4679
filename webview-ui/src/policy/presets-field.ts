import { html, nothing, type TemplateResult } from 'lit';
import { customElement } from 'lit/decorators.js';
import type { Field } from '../../../src/extension/webviews/protocol/policy';
import { PRESET_NAMES, type PresetName } from '../../../src/policy/types';
import { checkbox } from '../common/parts';
import { inactiveTag, layerTag, PolicyField } from './field';

@customElement('presets-field')
export class PresetsField extends PolicyField<Extract<Field, { control: 'presets' }>> {
  protected renderControl(): TemplateResult {
    return html`<div class="presets">${PRESET_NAMES.map((preset) => this.renderPreset(preset))}</div>`;
  }

  private renderPreset(preset: PresetName): TemplateResult {
    const { key } = this.field;
    const entries = this.entries.filter(({ value }) => value === preset);
    const place = entries.find((entry) => this.isOwn(entry))?.place;
    const toggle = (): unknown =>
      this.edit(place ? { action: 'remove', key, place } : { action: 'add', key, item: preset });
    return html`<div class="actions">
      ${checkbox(preset, place !== undefined, toggle)}
      ${entries.map((entry) => (this.isOwn(entry) ? inactiveTag(entry) : place ? nothing : layerTag(entry)))}
    </div>`;
  }
}
