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
    const index = entries.find((entry) => this.isOwn(entry))?.index;
    const toggle = (): unknown =>
      index === undefined
        ? this.edit({ action: 'add', key, item: preset })
        : this.edit({ action: 'remove', key, place: { index, revision: this.view.revision } });
    return html`<div class="actions">
      ${checkbox(preset, index !== undefined, toggle)}
      ${entries.map((entry) => (this.isOwn(entry) ? inactiveTag(entry) : index === undefined ? layerTag(entry) : nothing))}
    </div>`;
  }
}
