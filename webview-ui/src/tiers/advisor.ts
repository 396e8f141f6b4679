import { html, nothing, type TemplateResult } from 'lit';
import type { AdviceView, Answers, TiersView } from '../../../src/extension/webviews/protocol/tiers';
import { plural, printable } from '../../../src/base/text';
import { LAYER_TITLES } from '../common/names';
import { button, checkbox, icon, message, placeholder, prose, radio } from '../common/parts';
import { TRAITS } from '../../../src/tiers/traits';

export interface Advisor {
  questions: TiersView['questions'];
  answers: Answers;
  advice?: AdviceView;
  change(answers: Answers): void;
  follow(): void;
}

export function renderAdvisor({ questions, answers, advice, change, follow }: Advisor): TemplateResult {
  const toggle = (id: string, on: boolean): void => {
    const others = answers.concerns.filter((concern) => concern !== id);
    change({ ...answers, concerns: on ? [...others, id] : others });
  };
  return html`<section class="stack help" aria-labelledby="advisor">
    <h2 id="advisor" tabindex="-1">Help me choose</h2>
    <div class="advisor">
      <div class="questions">
        <fieldset>
          <legend>Whose code runs?</legend>
          ${questions.code.map(({ id, label }) =>
            radio('code', label, id === answers.code, () => change({ ...answers, code: id })),
          )}
        </fieldset>
        <fieldset>
          <legend>What do you want to stop?</legend>
          ${questions.concerns.map(({ id, label }) =>
            checkbox(label, answers.concerns.includes(id), (on) => toggle(id, on)),
          )}
        </fieldset>
      </div>
      <div class="advice panel stack" role="region" aria-label="Recommendation" aria-live="polite">
        ${
          advice
            ? renderAdvice(advice, follow)
            : placeholder('lightbulb', 'Say whose code runs', 'A tier and a policy appear here, with the reasons.')
        }
      </div>
    </div>
  </section>`;
}

function renderAdvice(advice: AdviceView, follow: () => void): TemplateResult {
  const { tier, better, reasons } = advice;
  return html`<h3>${tier ? `Recommended: ${TRAITS[tier].title}` : 'No tier works here yet'}</h3>
    ${better ? message('warning', `${TRAITS[better.tier].title} would be better, and is not set up.`, better.reason) : nothing}
    ${tier ? renderDifference(advice, follow) : nothing}
    <h4>Why</h4>
    <ul class="stack">
      ${reasons.map((reason) => html`<li class="point">${icon('arrow-small-right')}<span>${prose(reason)}</span></li>`)}
    </ul>`;
}

function renderDifference({ changes, kept }: AdviceView, follow: () => void): TemplateResult {
  const table = html`<table class="difference" aria-label="Changes">
    <thead>
      <tr>
        <th>For this folder</th>
        <th>Now</th>
        <th>After</th>
      </tr>
    </thead>
    <tbody>
      ${changes.map(
        ({ label, from, to }) =>
          html`<tr>
            <th scope="row">${label}</th>
            <td class="muted">${printable(from)}</td>
            <td>${printable(to)}</td>
          </tr>`,
      )}
    </tbody>
  </table>`;
  return html`${changes.length ? table : html`<p class="point">${icon('check', 'good')}There is nothing to change.</p>`}
  ${kept.map(
    ({ label, value, layer }) =>
      html`<p class="point">
        ${icon('info', 'info')}${label} stays “${printable(value)}”, as set under “${LAYER_TITLES[layer]}” in the
        policy.
      </p>`,
  )}
  ${changes.length ? html`<div class="actions">${button(`Apply ${plural(changes.length, 'Change')}`, follow)}</div>` : nothing}`;
}
