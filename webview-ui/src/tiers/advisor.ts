import { html, nothing, type TemplateResult } from 'lit';
import type { AdviceView, Answers, TiersView } from '../../../src/extension/webviews/protocol/tiers';
import { renderOutline } from '../common/outline';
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
  return html`<section class="stack" aria-labelledby="advisor">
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

function renderAdvice({ tier, better, reasons, outline }: AdviceView, follow: () => void): TemplateResult {
  return html`<h3>${tier ? `Recommended: ${TRAITS[tier].title}` : 'No tier works here yet'}</h3>
    <ul class="stack">
      ${reasons.map((reason) => html`<li class="point">${icon('arrow-small-right')}<span>${prose(reason)}</span></li>`)}
    </ul>
    ${better ? message('warning', `${TRAITS[better.tier].title} would be better, and is not set up.`, better.reason) : nothing}
    ${
      outline.length
        ? html`<h4>Policy for this workspace</h4>
            ${renderOutline(outline)}`
        : nothing
    }
    <div class="actions">${tier ? button('Apply Recommendation', follow) : nothing}</div>`;
}
