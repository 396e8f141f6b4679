import { html, nothing, type TemplateResult } from 'lit';
import { property, state } from 'lit/decorators.js';
import type { Failure } from '../../../src/extension/webviews/protocol/envelope';
import type {
  Edit,
  Entry,
  Field,
  Lock,
  PolicyContract,
  PolicyView,
} from '../../../src/extension/webviews/protocol/policy';
import type { Host } from '../common/host';
import { LAYER_TITLES } from '../common/names';
import { message, prose, tag } from '../common/parts';
import { View } from '../common/view';

const INACTIVE: Record<NonNullable<Entry['inactive']>, string> = {
  unsaved: 'Not saved',
  unapproved: 'Needs approval',
  overridden: 'Overridden',
  untrusted: 'Ignored',
  locked: 'Not allowed by your organisation',
};

export function layerTag({ layer }: Entry): TemplateResult {
  return tag(LAYER_TITLES[layer], 'plain', 'The policy that this comes from');
}

export function inactiveTag({ inactive }: Entry): unknown {
  return inactive ? tag(INACTIVE[inactive], inactive === 'unsaved' ? 'info' : 'warning') : nothing;
}

export function splitWords(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

/** Text that is no number goes to the schema as it is, which then says what is wrong with it. */
export function numberOrText(text: string): number | string {
  return /^\d{1,15}(?:\.\d+)?$/.test(text) ? Number(text) : text;
}

/** One key of the policy: its title, its help, its control, and why the last edit was refused. */
export abstract class PolicyField<F extends Field> extends View {
  @property({ attribute: false }) field!: F;
  @property({ attribute: false }) view!: PolicyView;
  @property({ attribute: false }) host!: Host<PolicyContract>;
  @property({ attribute: false }) doubts: PolicyContract['updates']['doubts'] = [];
  @state() protected refusal?: Failure;

  /** Whether something is typed here that the document does not have yet. */
  get hasTyping(): boolean {
    return false;
  }

  /** Puts that into the document, and gives whether it was taken. */
  commit(): Promise<boolean> {
    return Promise.resolve(true);
  }

  protected override updated(): void {
    this.dispatchEvent(new Event('field-updated', { bubbles: true }));
  }

  protected abstract renderControl(): unknown;

  protected get entries(): Entry[] {
    return this.view.entries[this.field.key] ?? [];
  }

  protected get lock(): Lock | undefined {
    return this.view.locks[this.field.key];
  }

  /** Nothing that could be typed or chosen here would count. */
  protected get isClosed(): boolean {
    return this.lock?.open === false;
  }

  protected get label(): string {
    return this.field.label;
  }

  protected isOwn(entry: Entry): boolean {
    return entry.layer === this.view.layer;
  }

  protected async edit(edit: Edit): Promise<boolean> {
    try {
      await this.host.call('edit', edit);
      this.refusal = undefined;
    } catch (failure) {
      this.refusal = failure as Failure;
    }
    return !this.refusal;
  }

  protected override render(): TemplateResult {
    const { key, help } = this.field;
    const modified = this.entries.some((entry) => this.isOwn(entry));
    return html`<div class="field ${modified ? 'modified' : ''}" role="group" aria-labelledby="title-${key}">
      <div class="actions">
        <h3 id="title-${key}">${this.label}</h3>
        <span class="muted mono">${key}</span>
        ${this.lock ? tag(LAYER_TITLES.organisation, 'info', this.lock.open ? 'You can only make it stricter' : 'You cannot change it') : nothing}
      </div>
      <p class="muted">${prose(help)}</p>
      ${this.renderControl()}
      ${this.doubts.filter((doubt) => doubt.key === key).map((doubt) => message('warning', doubt.message))}
      <div role="alert">${this.refusal ? message('error', this.refusal.message, this.refusal.fix) : nothing}</div>
    </div>`;
  }
}
