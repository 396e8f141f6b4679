import { html, nothing, type TemplateResult } from 'lit';
import { customElement, state } from 'lit/decorators.js';
import { printable } from '../../../src/base/text';
import type { ImportContract, ImportSource } from '../../../src/extension/webviews/protocol/import';
import type { FileLayer } from '../../../src/extension/webviews/protocol/policy';
import { byReason } from '../../../src/policy/import/remarks';
import { count } from '../common/format';
import { Host } from '../common/host';
import { renderOutline } from '../common/outline';
import { button, checkbox, icon, message, placeholder, radio, select, type Tone } from '../common/parts';
import { Page } from '../common/view';

type Readable = Exclude<ImportSource, { failure: unknown }>;

const TOOLS: Record<Readable['source'], string> = {
  'sandbox-runtime': 'sandbox-runtime',
  'claude-code': 'Claude Code',
  vscode: 'VS Code',
  codex: 'Codex',
  devcontainer: 'Dev container',
};

const TARGETS: [FileLayer, string][] = [
  ['project', "The project's policy"],
  ['workspace', 'My policy for this folder'],
  ['user', 'My policy for all projects'],
];

const MOST_UNFOLDED = 4;

const INTRODUCTION =
  "Bulkhead reads dev containers, and the sandbox settings of sandbox-runtime, Claude Code, Codex and VS Code's own agent.";

@customElement('import-page')
export class ImportPage extends Page {
  protected readonly loadingText = 'Looking for sandbox settings…';
  private readonly host = new Host<ImportContract>();
  @state() private sources: ImportSource[] = [];
  @state() private chosen?: ImportSource;
  @state() private layer: FileLayer = 'project';
  @state() private acceptWidening = false;

  protected async load(): Promise<void> {
    this.sources = await this.host.call('load', {});
    this.choose(this.sources[0]);
  }

  protected renderLoaded(): TemplateResult {
    const { chosen } = this;
    const browse = button('Choose a File…', () => this.browse(), {
      secondary: chosen !== undefined,
      icon: 'folder-opened',
    });
    if (!chosen) {
      return html`<div class="fill">
        ${placeholder('search', 'No settings in the usual places', INTRODUCTION, browse)}
      </div>`;
    }
    return html`<div class="scroller">
        <div class="sheet stack">
          <header class="page-header">
            <div>
              <h1>Import a policy</h1>
              <p class="muted">${INTRODUCTION}</p>
            </div>
            ${browse}
          </header>
          <fieldset>
            <legend>From</legend>
            ${this.sources.map((source) => {
              const label = html`${'failure' in source ? 'Nothing to import from' : TOOLS[source.source]}
                <code>${printable(source.file)}</code>`;
              return radio('source', label, source === chosen, () => this.choose(source));
            })}
          </fieldset>
          ${
            'failure' in chosen
              ? html`<div role="alert">${message('error', chosen.failure.message, chosen.failure.fix)}</div>`
              : this.renderResult(chosen)
          }
        </div>
      </div>
      ${'failure' in chosen || chosen.outline.length === 0 ? nothing : this.renderFooter(chosen)}`;
  }

  private renderResult({ widened, skipped, outline }: Readable): TemplateResult {
    return html`${renderNotes('Allows more than the original', widened, 'warning', 'warning')}
      <section class="stack" aria-label="Carried over">
        <h2>Carried over</h2>
        <div class="panel">${outline.length ? renderOutline(outline) : 'Nothing in this file becomes a rule.'}</div>
      </section>
      ${renderNotes('Not carried over', skipped, 'circle-slash', 'plain')}`;
  }

  private renderFooter({ id, widened, fromProject }: Readable): TemplateResult {
    const { layer, acceptWidening } = this;
    const apply = (): unknown => this.attempt(this.host.call('apply', { id, layer, acceptWidening }));
    return html`<footer class="sheet-footer">
      <div class="sheet stack">
        ${
          widened.length
            ? checkbox(
                'I accept that this allows more than the original',
                acceptWidening,
                (on) => (this.acceptWidening = on),
              )
            : nothing
        }
        ${
          fromProject && layer !== 'project'
            ? message(
                'warning',
                'This file came with the project. In a policy of your own, its rules need no approval.',
              )
            : nothing
        }
        <div class="actions">
          ${button('Add to Policy', apply, { disabled: widened.length > 0 && !acceptWidening })}
          ${select('Add to', TARGETS, layer, (layer) => (this.layer = layer))}
          <span class="muted">Nothing applies until you save it.</span>
        </div>
      </div>
    </footer>`;
  }

  private choose(source: ImportSource | undefined): void {
    this.chosen = source;
    this.acceptWidening = false;
  }

  private browse(): Promise<boolean> {
    return this.attempt(
      this.host.call('browse', {}).then((source) => {
        if (!source) return;
        this.sources = [...this.sources.filter(({ file }) => file !== source.file), source];
        this.choose(source);
      }),
    );
  }
}

function renderSettings(settings: string[]): TemplateResult {
  const lines = settings.map((setting) => html`<p class="mono muted">${printable(setting)}</p>`);
  if (settings.length <= MOST_UNFOLDED) return html`${lines}`;
  return html`${lines.slice(0, MOST_UNFOLDED - 1)}
    <details>
      <summary>${count(settings.length - MOST_UNFOLDED + 1)} more</summary>
      ${lines.slice(MOST_UNFOLDED - 1)}
    </details>`;
}

function renderNotes(title: string, notes: Readable['skipped'], iconName: string, tone: Tone): unknown {
  if (notes.length === 0) return nothing;
  return html`<section class="stack" aria-label=${title}>
    <h2>${title} <span class="muted total">${count(notes.length)}</span></h2>
    <ul class="points">
      ${byReason(notes).map(
        ({ reason, settings }) =>
          html`<li class="point">
            ${icon(iconName, tone)}
            <div class="grow">
              <p>${printable(reason)}</p>
              ${renderSettings(settings)}
            </div>
          </li>`,
      )}
    </ul>
  </section>`;
}
