import { html, nothing, type TemplateResult } from 'lit';
import { customElement, state } from 'lit/decorators.js';
import { plural, printable } from '../../../src/base/text';
import type { ReviewContract, ReviewView } from '../../../src/extension/webviews/protocol/review';
import type { Loosening } from '../../../src/policy/types';
import { count } from '../common/format';
import { Host } from '../common/host';
import { button, icon, linkButton, message, placeholder, type Tone } from '../common/parts';
import { Page } from '../common/view';

const RISKS: { risk: Loosening['risk']; title: string; icon: string; tone: Tone }[] = [
  { risk: 'high', title: 'High risk', icon: 'error', tone: 'error' },
  { risk: 'medium', title: 'Medium risk', icon: 'warning', tone: 'warning' },
  { risk: 'low', title: 'Low risk', icon: 'info', tone: 'info' },
];

@customElement('review-page')
export class ReviewPage extends Page {
  protected readonly loadingText = "Reading the project's policy…";
  private readonly host = new Host<ReviewContract>();
  @state() private latest?: ReviewView;
  /** A list that is being read is never swapped for another: a click meant for the old one would approve the new. */
  @state() private listed?: ReviewView;
  @state() private approved = false;

  protected load(): Promise<unknown> {
    this.host.on('view', (view) => {
      this.latest = view;
      if (view.pending.length > 0 || view.obstacle) this.approved = false;
      if (!this.listed) this.listLatest();
    });
    return this.host.call('load', {});
  }

  protected renderLoaded(): TemplateResult | typeof nothing {
    const { latest } = this;
    if (!latest) return nothing;
    const edit = button('Open Policy', () => this.attempt(this.host.call('edit', {})), { secondary: true });
    const close = (text: string): TemplateResult =>
      button(text, () => this.host.call('close', {}), { secondary: true });
    if (latest.obstacle) {
      const { kind, message: text, fix } = latest.obstacle;
      const trust = button('Manage Workspace Trust', () => this.attempt(this.host.call('trust', {})));
      const page =
        kind === 'untrusted'
          ? placeholder('workspace-untrusted', text, fix, trust)
          : placeholder('error', 'The policy cannot be read', `${text}\n${fix}`, edit);
      return html`<div class="fill" role="alert">${page}</div>`;
    }
    if (latest.pending.length === 0) {
      const title = this.approved ? 'Approved' : 'Nothing waits for approval';
      const detail =
        "All that the project's policy asks for is in force. If it asks for more, you will be asked again.";
      return html`<div class="fill" role="status">${placeholder('pass', title, detail, [edit, close('Close')])}</div>`;
    }
    const view = this.listed ?? latest;
    const isOutdated = JSON.stringify(view) !== JSON.stringify(latest);
    const showNew = linkButton('Show the New List', () => this.listLatest());
    return html`<div class="scroller" tabindex="0" role="region" aria-label="Requests">
        <div class="sheet stack">
          <header>
            <h1>${printable(view.workspace, 60)} asks for more access</h1>
            <p class="muted">
              Its <code>.bulkhead/policy.jsonc</code> loosens the sandbox in ${plural(view.pending.length, 'way')}. None
              of this is in force until you approve it. What it tightens already applies.
            </p>
          </header>
          ${RISKS.map((group) => this.renderGroup(group, view.pending))}
        </div>
      </div>
      <footer class="sheet-footer">
        <div class="sheet stack">
          <div role="status">
            ${isOutdated ? message('warning', 'The policy has changed, so this list is out of date.', undefined, showNew) : nothing}
          </div>
          <div class="actions">
            ${button(`Approve ${plural(view.pending.length, 'Change')}`, () => this.approve(view.digest))}
            ${close('Not Now')} ${edit}
          </div>
        </div>
      </footer>`;
  }

  private renderGroup({ risk, title, icon: name, tone }: (typeof RISKS)[number], pending: Loosening[]): unknown {
    const requests = pending.filter((request) => request.risk === risk);
    if (requests.length === 0) return nothing;
    return html`<section class="stack" aria-labelledby=${risk}>
      <h2 id=${risk}>${title} <span class="muted total">${count(requests.length)}</span></h2>
      <ul class="points">
        ${requests.map(
          ({ key, description }) =>
            html`<li class="point">
              ${icon(name, tone)}
              <div>
                <p>${printable(description)}</p>
                <p class="muted mono">${printable(key)}</p>
              </div>
            </li>`,
        )}
      </ul>
    </section>`;
  }

  private listLatest(): void {
    this.listed = this.latest?.pending.length ? this.latest : undefined;
  }

  private async approve(digest: string): Promise<void> {
    this.approved = await this.attempt(this.host.call('approve', { digest }));
    this.listLatest();
  }
}
