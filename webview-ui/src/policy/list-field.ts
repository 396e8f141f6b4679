import { html, nothing, type TemplateResult } from 'lit';
import { customElement, state } from 'lit/decorators.js';
import { live } from 'lit/directives/live.js';
import { printable } from '../../../src/base/text';
import type { Entry, ListField } from '../../../src/extension/webviews/protocol/policy';
import { count } from '../common/format';
import { LAYER_TITLES } from '../common/names';
import { button, checkbox, iconButton, searchBox, valueOf } from '../common/parts';
import { draftOf, editOf, EMPTY_DRAFT, hasOptions, isTouched, remarkOf, type Draft } from './drafts';
import { inactiveTag, layerTag, PolicyField } from './field';

const SEARCH_FROM = 10;
const MAX_ROW_TEXT = 300;

const SECRET_OPTIONS = [
  ['header', 'Put it into headers'],
  ['query', 'Put it into a URL’s query, which the site may log or make public'],
  ['path', 'Put it into a URL’s path, with the same risk'],
  ['otherCredentials', 'Allow other credentials, such as session tokens. Data can then leave to any account there'],
] as const;

type TextPart = 'main' | 'value' | 'hosts' | 'methods' | 'paths';

@customElement('list-field')
export class ItemListField extends PolicyField<ListField> {
  @state() private draft = EMPTY_DRAFT;
  @state() private search = '';
  @state() private detailed = false;
  /** A place rather than an entry, since every edit brings new entries. */
  @state() private selected = -1;
  /** What was being typed when the user turned to editing a row. It comes back afterwards. */
  private readonly setAside: Draft[] = [];
  private submitting: Promise<boolean> = Promise.resolve(true);

  override get hasTyping(): boolean {
    return isTouched(this.draft) || this.setAside.length > 0;
  }

  override async commit(): Promise<boolean> {
    await this.submitting;
    while (this.hasTyping) if (!(await this.submit())) return false;
    return true;
  }

  protected renderControl(): TemplateResult {
    const { entries, search } = this;
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const shown = entries.filter((entry) => {
      const text = words.length
        ? `${entry.name ?? entry.value} ${remarkOf(entry)} ${LAYER_TITLES[entry.layer]}`.toLowerCase()
        : '';
      return words.every((word) => text.includes(word));
    });
    const searchable = entries.length > SEARCH_FROM || search !== '';
    return html`${
      searchable
        ? html`<div class="actions">
            ${searchBox(`Filter ${this.label.toLowerCase()}`, search, (search) => (this.search = search))}
            <span class="muted" role="status">${count(shown.length)} of ${count(entries.length)}</span>
          </div>`
        : nothing
    }
    ${shown.length ? this.renderList(shown) : html`<p class="empty muted">${search ? 'Nothing matches.' : this.field.empty}</p>`}
    ${this.isClosed ? nothing : this.renderForm()}`;
  }

  private renderList(shown: Entry[]): TemplateResult {
    const selected = shown[Math.min(this.selected, shown.length - 1)];
    return html`<virtual-list
      id="list-${this.field.key}"
      class="items"
      role="grid"
      aria-label=${this.label}
      aria-rowcount=${shown.length}
      .rows=${shown}
      .selected=${selected}
      .renderRow=${(entry: Entry, selected: boolean) => this.renderRow(entry, selected)}
      @pick=${(event: CustomEvent<Entry>) => (this.selected = shown.indexOf(event.detail))}
      @dblclick=${() => selected && this.startEditing(selected)}
      @keydown=${(event: KeyboardEvent) => selected && event.target === event.currentTarget && this.onKey(event, selected)}
    ></virtual-list>`;
  }

  private renderRow(entry: Entry, selected: boolean): TemplateResult {
    const name = printable(entry.name ?? entry.value, MAX_ROW_TEXT);
    const remark = printable(remarkOf(entry), MAX_ROW_TEXT);
    return html`<span role="gridcell" class="clip grow" title="${name} ${remark}"
        ><span class="mono">${name}</span> <span class="muted remark">${remark}</span></span
      >
      <span role="gridcell" class="tags">${this.isOwn(entry) ? inactiveTag(entry) : layerTag(entry)}</span>
      <span role="gridcell" class="row-actions">
        ${
          this.isOwn(entry)
            ? [
                this.isClosed ? nothing : iconButton('edit', `Edit ${name}`, () => this.startEditing(entry), selected),
                iconButton('close', `Remove ${name}`, () => this.removeEntry(entry), selected),
              ]
            : entry.layer === 'organisation'
              ? nothing
              : iconButton('go-to-file', `Open the policy that has ${name}`, () => this.startEditing(entry), selected)
        }
      </span>`;
  }

  private renderForm(): TemplateResult {
    const { form, noun, example } = this.field;
    const { editing, main } = this.draft;
    const verb = editing ? 'Update' : 'Add';
    return html`<div class="form stack" @keydown=${(event: KeyboardEvent) => this.onFormKey(event)}>
      <div class="actions">
        ${this.input('main', `${editing ? 'Edited' : 'New'} ${noun}`, example)}
        ${form === 'pair' ? this.input('value', 'Value', 'Value') : nothing}
        ${
          form === 'secret'
            ? [
                this.input('value', 'Source', `env:${main.trim() || example}`),
                this.input('hosts', 'Sites', 'api.example.com'),
              ]
            : nothing
        }
        ${button(verb, () => this.submit(), { secondary: !editing, label: `${verb} ${noun}` })}
        ${editing ? button('Cancel', () => this.reset(), { secondary: true }) : nothing}
        ${
          form === 'rule' || form === 'secret'
            ? html`<button
                type="button"
                class="link"
                aria-expanded=${this.detailed}
                @click=${() => (this.detailed = !this.detailed)}
              >
                Options
              </button>`
            : nothing
        }
      </div>
      ${this.detailed ? (form === 'secret' ? this.renderSecretOptions() : this.renderRuleOptions()) : nothing}
    </div>`;
  }

  private renderSecretOptions(): TemplateResult {
    return html`<div class="options">
      ${SECRET_OPTIONS.map(([part, label]) => checkbox(label, this.draft[part], (on) => this.change({ [part]: on })))}
    </div>`;
  }

  private renderRuleOptions(): TemplateResult {
    return html`<div class="actions">
        ${this.input('methods', 'Methods', 'Only these methods, such as GET, HEAD')}
        ${this.input('paths', 'Paths', 'Only these paths, such as /v1/**')}
      </div>
      ${
        this.field.key === 'network.allow'
          ? html`<div class="options">
              ${checkbox('Do not inspect its traffic, for a program that accepts no other certificate', this.draft.unopened, (unopened) => this.change({ unopened }))}
              ${checkbox('The name may lead into my private network', this.draft.private, (on) => this.change({ private: on }))}
            </div>`
          : nothing
      }`;
  }

  private input(part: TextPart, label: string, example: string): TemplateResult {
    return html`<vscode-textfield
      .label=${label}
      placeholder=${example}
      .value=${live(this.draft[part])}
      @input=${(event: Event) => this.change({ [part]: valueOf(event) })}
    ></vscode-textfield>`;
  }

  private change(change: Partial<Draft>): void {
    this.draft = { ...this.draft, ...change };
    this.refusal = undefined;
  }

  private onKey(event: KeyboardEvent, entry: Entry): void {
    if (event.key === 'Enter' || event.key === 'F2') this.startEditing(entry);
    else if ((event.key === 'Delete' || event.key === 'Backspace') && this.isOwn(entry)) void this.removeEntry(entry);
  }

  private onFormKey({ key, target, isComposing }: KeyboardEvent): void {
    if (key === 'Escape') this.reset();
    else if (key === 'Enter' && !isComposing && (target as Element).localName === 'vscode-textfield')
      void this.submit();
  }

  private startEditing(entry: Entry): void {
    const { layer, concealed } = entry;
    if (!this.isOwn(entry)) {
      if (layer !== 'default' && layer !== 'flag' && layer !== 'organisation')
        void this.host.call('openLayer', { layer });
    } else if (concealed) {
      void this.host.call('openText', {});
    } else if (!this.isClosed) {
      if (isTouched(this.draft)) this.setAside.push(this.draft);
      this.draft = draftOf(entry);
      this.detailed = hasOptions(this.draft);
      this.focusForm();
    }
  }

  private submit(): Promise<boolean> {
    return (this.submitting = this.send(this.draft));
  }

  private async send(draft: Draft): Promise<boolean> {
    if (draft.main.trim() === '') {
      if (isTouched(draft))
        this.refusal = { message: `Name the ${this.field.noun} first.`, fix: 'Escape clears the form.' };
      this.focusForm();
      return false;
    }
    const taken = await this.edit(editOf(this.field, draft));
    // What was typed while the edit was on its way is the next item.
    if (taken && this.draft === draft) this.reset();
    return taken;
  }

  private async removeEntry({ name = '', place }: Entry): Promise<void> {
    const { key, shape } = this.field;
    const isLast = this.entries.length === 1;
    const removed = await this.edit(
      shape === 'named' ? { action: 'drop', key, name } : { action: 'remove', key, place: place! },
    );
    if (removed && isLast) this.focusForm();
    else this.keepFocusOn('virtual-list');
  }

  private reset(): void {
    this.draft = this.setAside.pop() ?? EMPTY_DRAFT;
    this.refusal = undefined;
    this.detailed = hasOptions(this.draft);
    this.focusForm();
  }

  private focusForm(): void {
    this.keepFocusOn('.form vscode-textfield');
  }

  /** An edit's answer may come when the user is already typing in another field. */
  private keepFocusOn(selector: string): void {
    const { activeElement, body } = document;
    if (activeElement === body || this.contains(activeElement)) this.querySelector<HTMLElement>(selector)?.focus();
  }
}
