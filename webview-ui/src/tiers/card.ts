import { html, nothing, type TemplateResult } from 'lit';
import { printable } from '../../../src/base/text';
import type { TiersView } from '../../../src/extension/webviews/protocol/tiers';
import { duration } from '../common/format';
import { button, icon, linkButton, prose, tag, type Tone } from '../common/parts';
import { TRAITS } from '../../../src/tiers/traits';
import { TIER_FACTS, type Layer } from './facts';

export interface Card {
  report: TiersView['reports'][number];
  current: boolean;
  automatic: boolean;
  recommended: boolean;
  measuring: boolean;
  act(action: 'use' | 'fix' | 'measure'): unknown;
}

export function renderCard(card: Card): TemplateResult {
  const { tier, probe } = card.report;
  const facts = TIER_FACTS[tier];
  return html`<section class="card panel ${card.current ? 'current' : ''}" aria-labelledby="tier-${tier}">
    <header>
      <div class="actions">
        ${icon(facts.icon)}
        <h2 id="tier-${tier}" class="grow">${TRAITS[tier].title}</h2>
        ${card.recommended ? tag('Recommended', 'info') : nothing}
      </div>
      <p class="muted">${facts.summary}</p>
    </header>
    ${renderLayers(facts.layers)} ${renderPoints('Stops', facts.stops, 'check', 'good')}
    ${renderPoints('Does not stop', facts.leaves, 'close', 'error')}
    <div>
      <h3>Cost</h3>
      <p>${facts.cost}</p>
    </div>
    <div class="here">
      ${
        probe.available
          ? html`<p class="point">${icon('pass-filled', 'good')}<strong>Works here</strong></p>
              ${renderMeasured(card)}`
          : html`<p class="point">${icon('warning', 'warning')}<strong>Not set up</strong></p>
              <p>${prose(probe.cause)}</p>
              <p class="muted">${prose(probe.fix)}</p>`
      }
    </div>
    <div class="choose">${renderChoice(card)}</div>
  </section>`;
}

function renderLayers(layers: Layer[]): TemplateResult {
  const label = `Between the command and the host kernel: ${layers.map(({ name }) => name).join('; ')}`;
  return html`<div class="layers" role="img" aria-label=${label}>
    <div class="layer code">${icon('code')}The command</div>
    <div class="call"></div>
    ${layers.map(({ name, kind }) => html`<div class="layer ${kind}">${name}</div>`)}
    <div class="layer kernel">${icon('chip')}Host kernel</div>
  </div>`;
}

function renderPoints(title: string, points: string[], iconName: string, tone: Tone): TemplateResult {
  return html`<div>
    <h3>${title}</h3>
    <ul>
      ${points.map((point) => html`<li class="point">${icon(iconName, tone)}${point}</li>`)}
    </ul>
  </div>`;
}

function renderMeasured({ report: { tier, measured }, measuring, act }: Card): TemplateResult {
  const text = measuring ? 'Measuring…' : measured ? 'Measure again' : 'Measure';
  return html`<dl class="outline" aria-busy=${measuring}>
      <dt class="muted">Start</dt>
      <dd>${measured ? duration(measured.startMs) : 'Not measured'}</dd>
      <dt class="muted">Kernel</dt>
      <dd>${measured ? printable(measured.kernel, 80) : 'Not measured'}</dd>
    </dl>
    <p>${linkButton(text, () => measuring || act('measure'), `${text}: ${TRAITS[tier].title}`)}</p>`;
}

function renderChoice({ report: { tier, probe, remedy }, current, automatic, recommended, act }: Card): TemplateResult {
  const title = TRAITS[tier].title;
  if (!probe.available) {
    return html`${current ? html`<p>This is the chosen tier, so no command runs until it is set up.</p>` : nothing}
    ${remedy ? button(remedy, () => act('fix'), { secondary: !current, icon: 'wrench', label: `${remedy}: ${title}` }) : nothing}`;
  }
  if (current) return html`<p class="in-use">${icon('check')}${automatic ? 'In use, by default' : 'In use'}</p>`;
  return button(`Use ${title}`, () => act('use'), { secondary: !recommended });
}
