import { html, nothing, type TemplateResult } from 'lit';
import { customElement, state } from 'lit/decorators.js';
import { printable } from '../../../src/base/text';
import type { AdviceView, Answers, TiersContract, TiersView } from '../../../src/extension/webviews/protocol/tiers';
import type { TierName } from '../../../src/policy/types';
import { Host } from '../common/host';
import { LAYER_TITLES } from '../common/names';
import { button, linkButton } from '../common/parts';
import { Page } from '../common/view';
import { renderAdvisor } from './advisor';
import { renderCard, type Action } from './card';
import { EVERY_TIER } from './facts';

@customElement('tiers-page')
export class TiersPage extends Page {
  protected readonly loadingText = 'Checking which tiers work here…';
  private readonly host = new Host<TiersContract>();
  @state() private view?: TiersView;
  @state() private answers: Answers = { code: '', concerns: [] };
  @state() private advice?: AdviceView;
  @state() private measuring: TierName[] = [];
  @state() private checking = false;

  protected load(): Promise<unknown> {
    this.host.on('view', (view) => {
      this.view = view;
      this.answer(this.answers);
    });
    return this.host.call('load', {});
  }

  protected renderLoaded(): TemplateResult | typeof nothing {
    const { view } = this;
    if (!view) return nothing;
    return html`<div class="scroller">
      <div class="sheet stack wide">
        <header class="page-header">
          <div>
            <h1>Choose how ${printable(view.workspace, 60)} is isolated</h1>
            <p class="muted">${EVERY_TIER}</p>
          </div>
          <div class="actions">
            ${button('Help Me Choose', () => this.showAdvisor(), { secondary: true, icon: 'lightbulb' })}
            ${view.clusterLocked ? nothing : button('Use a Cluster…', () => this.attempt(this.host.call('setUpCluster', {})), { secondary: true, icon: 'cloud' })}
            ${button('Check Again', () => this.check(), { secondary: true, icon: this.checking ? 'loading' : 'refresh' })}
          </div>
        </header>
        <div class="stack">
          <p class="actions chosen">${this.renderChosen(view)}</p>
          <div class="cards">
            ${view.reports.map((report) =>
              renderCard({
                report,
                current: report.tier === view.current,
                automatic: view.chosenIn === undefined,
                recommended: report.tier === this.advice?.tier,
                measuring: this.measuring.includes(report.tier),
                act: (action) => this.act(action, report.tier),
              }),
            )}
          </div>
          <p class="muted">Your computer's kernel is ${printable(view.hostKernel, 80)}.</p>
        </div>
        ${renderAdvisor({
          questions: view.questions,
          answers: this.answers,
          advice: this.advice,
          change: (answers) => this.answer(answers),
          follow: () => this.follow(),
        })}
      </div>
    </div>`;
  }

  private renderChosen({ chosenIn, reports }: TiersView): unknown {
    const where = reports.some(({ onCluster }) => onCluster) ? 'on your cluster' : 'here';
    if (!chosenIn) return `Auto is on: Bulkhead uses the lightest tier that works ${where}.`;
    if (chosenIn === 'organisation') return 'The lightest tier that you may use is set by your organisation.';
    if (chosenIn === 'workspace') {
      const back = (): unknown => this.attempt(this.host.call('use', { tier: 'auto' }));
      return ['You chose the tier for this folder.', linkButton('Back to Auto', back)];
    }
    return [
      `The tier is set under “${LAYER_TITLES[chosenIn]}” in the policy. For Auto, choose “Not set” there.`,
      linkButton('Open Policy', () => this.attempt(this.host.call('openPolicy', {}))),
    ];
  }

  private async act(action: Action, tier: TierName): Promise<void> {
    if (action === 'measure') this.measuring = [...this.measuring, tier];
    await this.attempt(this.host.call(action, { tier }));
    if (action === 'measure') this.measuring = this.measuring.filter((other) => other !== tier);
  }

  private async check(): Promise<void> {
    this.checking = true;
    await this.attempt(this.host.call('load', {}));
    this.checking = false;
  }

  private answer(answers: Answers): void {
    this.answers = answers;
    if (answers.code) void this.watch(this.host.call('advise', answers).then((advice) => (this.advice = advice)));
  }

  private follow(): void {
    const { answers, advice } = this;
    const applied = `The changes are in force. They are in the policy, under “${LAYER_TITLES.workspace}”.`;
    const followed = this.host.call('follow', { answers, digest: advice?.digest ?? '' });
    void this.attempt(followed.then((done) => done && this.tell(applied)));
  }

  private showAdvisor(): void {
    this.querySelector('#advisor')?.scrollIntoView();
    this.querySelector<HTMLElement>('.questions input')?.focus({ preventScroll: true });
  }
}
