import { html, nothing, type TemplateResult } from 'lit';
import { customElement, state } from 'lit/decorators.js';
import { cache } from 'lit/directives/cache.js';
import { plural, printable } from '../../../src/base/text';
import type {
  Field,
  FileLayer,
  PolicyContract,
  PolicyView,
  Section,
} from '../../../src/extension/webviews/protocol/policy';
import type { Suggestion } from '../../../src/policy/editing/suggest';
import { Host } from '../common/host';
import { LAYER_TITLES } from '../common/names';
import { button, icon, iconButton, linkButton, message, tag } from '../common/parts';
import { Page } from '../common/view';
import type { PolicyField } from './field';
import { takeShortcuts } from './shortcuts';
import './list-field';
import './presets-field';
import './single-field';
import { renderSuggestions } from './suggestions';
import './tester';

const SCOPES: Record<FileLayer, string> = {
  user: 'Only you have this policy.',
  project: 'A file in the project. Others approve what you loosen.',
  workspace: 'Yours, for this folder. It wins over the other two.',
};

const TOOLS = [
  { id: 'test', title: 'Would this be allowed?' },
  { id: 'suggestions', title: 'Suggested rules' },
];

@customElement('policy-page')
export class PolicyPage extends Page {
  protected readonly loadingText = 'Reading the policy…';
  private readonly host = new Host<PolicyContract>();
  @state() private view?: PolicyView;
  @state() private sections: Section[] = [];
  @state() private suggestions: Suggestion[] = [];
  @state() private doubts: PolicyContract['updates']['doubts'] = [];
  @state() private inSight = 'test';
  @state() private hasTyping = false;
  private saving: Promise<unknown> = Promise.resolve();

  constructor() {
    super();
    takeShortcuts(() => this.save());
    this.addEventListener('field-updated', () => (this.hasTyping = this.fields.some((field) => field.hasTyping)));
  }

  private get fields(): PolicyField<Field>[] {
    return [...this.querySelectorAll<PolicyField<Field>>('single-field, list-field')];
  }

  protected async load(): Promise<void> {
    this.host.on('view', (view) => (this.view = view));
    this.host.on('suggestions', (suggestions) => (this.suggestions = suggestions));
    this.host.on('doubts', (doubts) => (this.doubts = doubts));
    this.host.on('saving', () => this.hasTyping && this.save());
    this.sections = await this.host.call('load', {});
  }

  protected renderLoaded(): TemplateResult | typeof nothing {
    const { view } = this;
    if (!view) return nothing;
    return html`<header class="policy-header">
        <div class="page-header">
          <div><h1>Sandbox policy</h1></div>
          <div class="actions">
            ${view.dirty || this.hasTyping ? button('Save', () => this.save()) : nothing}
            ${iconButton('layers', 'Compare Tiers', () => this.run('tiers'))}
            ${iconButton('cloud-download', 'Import from Another Tool', () => this.run('import'))}
            ${iconButton('go-to-file', 'Open as Text', () => this.attempt(this.host.call('openText', {})))}
          </div>
        </div>
        <nav class="scopes" aria-label="Layers">
          ${view.layers.map(
            (layer) =>
              html`<button
                type="button"
                aria-current=${layer === view.layer ? 'page' : nothing}
                title=${SCOPES[layer]}
                @click=${() => layer === view.layer || this.attempt(this.host.call('openLayer', { layer }))}
              >
                ${LAYER_TITLES[layer]}
              </button>`,
          )}
          <span class="muted clip" title=${printable(view.file)}>${SCOPES[view.layer]}</span>
        </nav>
        <div class="banner" role="status">${this.renderBanner(view)}</div>
      </header>
      ${cache(view.problems.length ? this.renderProblems(view) : this.renderForm(view))}`;
  }

  private renderBanner({ obstacle, pending, problems }: PolicyView): unknown {
    if (problems.length) return nothing;
    if (obstacle) return message('warning', obstacle.message, obstacle.fix);
    if (pending === 0) return nothing;
    const text = `The project's policy loosens the sandbox in ${plural(pending, 'way')} that you have not approved.`;
    return message(
      'warning',
      text,
      undefined,
      linkButton('Review', () => this.run('review')),
    );
  }

  private renderProblems({ problems, file }: PolicyView): TemplateResult {
    return html`<div class="scroller">
      <section class="problems stack" role="alert">
        <h2>This policy has ${plural(problems.length, 'problem')}</h2>
        <p class="muted">
          No command runs while the saved file has one. Correct <code>${printable(file)}</code> as text, and this page
          follows. Nothing is written to it from here until then.
        </p>
        <ul class="points">
          ${problems.map(
            ({ message, line, column }) =>
              html`<li class="point">
                ${icon('error', 'error')}
                <div>
                  <p>${printable(message)}</p>
                  ${linkButton(`Line ${line}, column ${column}`, () => this.attempt(this.host.call('openText', { line, column })))}
                </div>
              </li>`,
          )}
        </ul>
      </section>
    </div>`;
  }

  private renderForm(view: PolicyView): TemplateResult {
    const { suggestions } = this;
    const contents = [...TOOLS, ...this.sections];
    return html`<div class="policy-body">
      <nav class="contents" aria-label="Sections">
        ${contents.map(
          ({ id, title }) =>
            html`<button
              type="button"
              aria-current=${id === this.inSight ? 'location' : nothing}
              @click=${() => this.jump(id)}
            >
              <span class="clip">${title}</span>
              ${id === 'suggestions' && suggestions.length ? tag(String(suggestions.length)) : nothing}
            </button>`,
        )}
      </nav>
      <div class="scroller" @scroll=${(event: Event) => this.follow(event.currentTarget as HTMLElement)}>
        ${contents.map(
          ({ id, title }) =>
            html`<section class="policy-section" id=${id} aria-labelledby="heading-${id}">
              <h2 id="heading-${id}" tabindex="-1">${title}</h2>
              ${this.renderSection(id, view)}
            </section>`,
        )}
      </div>
    </div>`;
  }

  private renderSection(id: string, view: PolicyView): unknown {
    if (id === 'test') return html`<policy-tester .view=${view} .host=${this.host}></policy-tester>`;
    if (id === 'suggestions') {
      return renderSuggestions(this.suggestions, (edit) => this.attempt(this.host.call('edit', edit)));
    }
    return this.sections.find((section) => section.id === id)?.fields.map((field) => this.renderField(field, view));
  }

  private renderField(field: Field, view: PolicyView): TemplateResult {
    const { host, doubts } = this;
    if (field.control === 'list')
      return html`<list-field .field=${field} .view=${view} .host=${host} .doubts=${doubts}></list-field>`;
    if (field.control === 'presets')
      return html`<presets-field .field=${field} .view=${view} .host=${host}></presets-field>`;
    return html`<single-field .field=${field} .view=${view} .host=${host}></single-field>`;
  }

  private save(): void {
    this.saving = this.saving.then(() => this.attempt(this.saveAll()));
  }

  /** In the page's order, so that a site is allowed before a secret names it. With a refusal, nothing is saved. */
  private async saveAll(): Promise<void> {
    for (const field of this.fields) {
      if (await field.commit()) continue;
      field.scrollIntoView({ block: 'center' });
      throw Object.assign(new Error(`Not saved: “${field.field.label}” needs correcting.`), { fix: '' });
    }
    await this.host.call('run', { command: 'save' });
  }

  private run(command: 'review' | 'import' | 'tiers'): Promise<boolean> {
    return this.attempt(this.host.call('run', { command }));
  }

  private jump(id: string): void {
    this.querySelector(`#${id}`)?.scrollIntoView();
    this.querySelector<HTMLElement>(`#heading-${id}`)?.focus({ preventScroll: true });
  }

  private follow(scroller: HTMLElement): void {
    const sections = [...scroller.querySelectorAll<HTMLElement>('.policy-section')];
    this.inSight = sections.findLast(({ offsetTop }) => offsetTop <= scroller.scrollTop + 24)?.id ?? 'test';
  }
}
