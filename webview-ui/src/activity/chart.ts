import { html, nothing, type TemplateResult } from 'lit';
import { plural, printable } from '../../../src/base/text';
import { count } from '../common/format';
import type { HostTraffic } from './timeline';

const MAX_BARS = 6;
/** The rest of the track is for the number. */
const FULL_BAR_PERCENT = 75;

/** The busiest hosts. Half the places are kept for blocked ones, which a busy registry would otherwise crowd out. */
function hostsToShow(traffic: HostTraffic[]): HostTraffic[] {
  const shown = new Set(traffic.filter(({ blocked }) => blocked > 0).slice(0, MAX_BARS / 2));
  for (const entry of traffic.slice(0, MAX_BARS)) if (shown.size < MAX_BARS) shown.add(entry);
  return traffic.filter((entry) => shown.has(entry));
}

export function renderChart(traffic: HostTraffic[], search: (host: string) => void): unknown {
  const shown = hostsToShow(traffic);
  const [busiest] = shown;
  if (!busiest) return nothing;
  const others = traffic.length - shown.length;
  return html`<section class="chart" aria-labelledby="chart-title">
    <div class="actions">
      <h2 id="chart-title">Requests by site</h2>
      <span class="grow muted clip">${others ? `and ${plural(others, 'other')}` : nothing}</span>
      <span class="legend muted"><span class="bar allowed"></span>Allowed</span>
      <span class="legend muted"><span class="bar blocked"></span>Blocked</span>
    </div>
    <ul>
      ${shown.map((entry) => renderBar(entry, busiest.allowed + busiest.blocked, search))}
    </ul>
  </section>`;
}

function renderBar(
  { host, allowed, blocked }: HostTraffic,
  most: number,
  search: (host: string) => void,
): TemplateResult {
  const name = printable(host, 255);
  const figures = `${count(allowed)} allowed, ${count(blocked)} blocked`;
  const bar = (kind: string, value: number): unknown =>
    value ? html`<span class="bar ${kind}" .style=${`width:${(FULL_BAR_PERCENT * value) / most}%`}></span>` : nothing;
  return html`<li>
    <button type="button" title="${name}: ${figures}" @click=${() => search(host)}>
      <span class="clip">${name}</span>
      <span class="track" aria-hidden="true"
        >${bar('allowed', allowed)}${bar('blocked', blocked)}<span class="muted"
          >${count(allowed + blocked)}</span
        ></span
      >
      <span class="unseen">${figures}</span>
    </button>
  </li>`;
}
