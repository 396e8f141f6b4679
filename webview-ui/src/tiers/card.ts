import { html, nothing, type TemplateResult } from 'lit';
import { plural, printable } from '../../../src/base/text';
import type { TiersView } from '../../../src/extension/webviews/protocol/tiers';
import { duration, fullTime, shortTime } from '../common/format';
import { button, icon, linkButton, prose, tag, type Tone } from '../common/parts';
import { TRAITS } from '../../../src/tiers/traits';
import { ON_CLUSTER, TIER_FACTS, type Layer } from './facts';

export type Action = 'use' | 'fix' | 'measure' | 'verify';

export interface Card {
  report: TiersView['reports'][number];
  current: boolean;
  automatic: boolean;
  recommended: boolean;
  measuring: boolean;
  act(action: Action): unknown;
}

export function renderCard(card: Card): TemplateResult {
  const { tier, probe, place, onCluster } = card.report;
  const facts = { ...TIER_FACTS[tier], ...(onCluster && ON_CLUSTER[tier]) };
  return html`<section class="card panel ${card.current ? 'current' : ''}" aria-labelledby="tier-${tier}">
    <header>
      <div class="actions">
        ${icon(facts.icon)}
        <h2 id="tier-${tier}" class="grow">${TRAITS[tier].title}</h2>
        ${card.recommended ? tag('Recommended', 'info') : nothing}
      </div>
      <p><strong>${facts.safety}</strong> <span class="muted">${facts.summary}</span></p>
    </header>
    <div class="choose">${renderChoice(card)}</div>
    <div class="here">
      <p class="point">${icon(onCluster ? 'cloud' : 'device-desktop')}<span>Runs ${printable(place, 120)}</span></p>
      ${
        probe.available
          ? html`<p class="point">${icon('pass-filled', 'good')}<strong>Works here</strong></p>
              ${renderVerified(card)} ${renderMeasured(card)}`
          : html`<p class="point">
                ${icon('warning', 'warning')}<strong>${probe.forbidden ? 'Not allowed' : 'Not set up'}</strong>
              </p>
              <p>${prose(probe.cause)}</p>
              <p class="muted">${prose(probe.fix)}</p>`
      }
    </div>
    ${renderPoints('Stops', facts.stops, 'check', 'good')}
    ${renderPoints('Does not stop', facts.leaves, 'close', 'error')}
    <div>
      <h3>Cost</h3>
      <p>${facts.cost}</p>
    </div>
    ${renderLayers(facts.layers, onCluster)}
  </section>`;
}

function renderLayers(layers: Layer[], onCluster: boolean): TemplateResult {
  const label = `Between the command and ${onCluster ? "the node's" : "your computer's"} kernel: ${layers.map(({ name }) => name).join('; ')}`;
  return html`<div class="layers" role="img" aria-label=${label}>
    <div class="layer code">${icon('code')}The command</div>
    <div class="call"></div>
    ${layers.map(({ name, kind }) => html`<div class="layer ${kind}">${name}</div>`)}
    <div class="layer kernel">${icon('chip')}${onCluster ? "The node's kernel" : 'Your kernel'}</div>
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

function renderVerified({ report: { tier, verified }, act }: Card): TemplateResult {
  const { time = '', passed = 0, failed = 0, untested } = verified ?? {};
  const [name, tone, text]: [string, Tone, string] = !verified
    ? ['question', 'plain', 'Not verified yet']
    : untested
      ? ['warning', 'warning', 'Could not be verified']
      : failed > 0
        ? ['error', 'error', `${plural(failed, 'check')} failed`]
        : ['verified-filled', 'good', `All ${plural(passed, 'check')} passed`];
  return html`<p class="point" title=${printable(untested ?? fullTime(time))}>
      ${icon(name, tone)}<span>${text} <span class="muted">${shortTime(time)}</span></span>
    </p>
    ${button('Verify', () => act('verify'), { secondary: true, label: `Verify: ${TRAITS[tier].title}` })}`;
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
  if (current) return html`<p class="in-use">${icon('check')}${automatic ? 'In use (Auto)' : 'In use'}</p>`;
  return button(`Use ${title}`, () => act('use'), { secondary: !recommended });
}
