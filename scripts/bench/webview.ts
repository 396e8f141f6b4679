import type { Frame } from 'playwright-core';
import { JournalWriter, type UnnumberedEvent } from '../../src/events/journal/writer';
import { openPage } from '../../test/support/pages';
import { startEditor } from '../../test/support/vscode';
import { createFixture, elapsed, type Bench } from './kit';

const EVENTS_PER_COMMAND = 100;
const FRAMES = 120;

/** Input that is answered within this time feels immediate. */
const STALL_MS = 100;

/** Every command has a blocked request, so that all of them start open and every event is a row. */
function eventAt(index: number): UnnumberedEvent {
  const command = Math.floor(index / EVENTS_PER_COMMAND);
  const common = { time: new Date().toISOString(), command: `npm run job-${command}`, commandId: `c${command}` };
  const blocked = index % 10 === 0;
  return {
    ...common,
    kind: 'network',
    verdict: blocked ? 'blocked' : 'allowed',
    code: blocked ? 'unlisted' : 'allowed',
    reason: blocked ? 'it is not on the allow list' : 'it is allowed by your own policy',
    host: `host-${index % 500}.test`,
    port: 443,
    method: 'GET',
    path: `/packages/item-${index}.tgz`,
  };
}

/** Runs `step` in the page once a frame, and gives the longest wait for the next frame. */
function longestFrame(frame: Frame, frames: number, step: string): Promise<number> {
  return frame.evaluate(`(async () => {
    const next = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    let longest = 0;
    await next();
    for (let turn = 0; turn < ${frames}; turn++) {
      const start = performance.now();
      ${step};
      await next();
      longest = Math.max(longest, performance.now() - start);
    }
    return longest;
  })()`);
}

async function measureList(bench: Bench, frame: Frame, name: string, scope: string, query: string): Promise<void> {
  const list = `document.querySelector('${scope} virtual-list')`;
  await frame.locator(`${scope} virtual-list`).scrollIntoViewIfNeeded();
  const idle = await longestFrame(frame, FRAMES, '');
  const scroll = await longestFrame(frame, FRAMES, `${list}.scrollTop = (${list}.scrollHeight * turn) / ${FRAMES}`);
  // The query is typed one letter at a time, and then erased the same way.
  const type = `{
    const box = document.querySelector('${scope} .search');
    box.value = '${query}'.slice(0, ${query.length} - Math.abs(turn + 1 - ${query.length}));
    box.dispatchEvent(new Event('input'));
  }`;
  const filter = await longestFrame(frame, query.length * 2, type);
  bench.report({
    name: `${name}: longest frame while scrolling`,
    value: scroll,
    unit: 'ms',
    beside: { name: 'at rest', value: idle },
  });
  bench.report({ name: `${name}: longest keystroke in the filter`, value: filter, unit: 'ms', atMost: STALL_MS });
}

export async function measure(bench: Bench): Promise<void> {
  const events = bench.size(100_000, 5000);
  const rules = bench.size(1000, 100);
  const box = await createFixture();
  const allow = Array.from({ length: rules }, (_, n) =>
    n % 2 ? `rule-${n}.test` : { host: `rule-${n}.test`, methods: ['GET'] },
  );
  box.write({ '.bulkhead/policy.jsonc': JSON.stringify({ network: { allow } }, undefined, 2) });
  await box.cli(['policy', 'approve', '--yes'], { reject: true });
  const journal = new JournalWriter(box.paths);
  for (let start = 0; start < events; start += 1000)
    journal.append(Array.from({ length: 1000 }, (_, n) => eventAt(start + n)));

  const editor = await startEditor(box);
  try {
    const eventsName = `${events.toLocaleString('en-US')} events`;
    const opened = performance.now();
    const activity = await openPage(editor, 'activity');
    bench.report({ name: `${eventsName}: first rows shown`, value: performance.now() - opened, unit: 'ms' });
    await activity.getByText(`${(events / EVENTS_PER_COMMAND).toLocaleString('en-US')} commands in`).waitFor();
    bench.report({ name: `${eventsName}: all loaded`, value: performance.now() - opened, unit: 'ms' });
    await measureList(bench, activity, eventsName, 'activity-page', 'item-4242');

    const rulesName = `${rules.toLocaleString('en-US')} rules`;
    const policy = await openPage(editor, 'policy');
    await measureList(bench, policy, rulesName, '[aria-labelledby="title-network.allow"]', 'rule-42');
    const input = policy.getByRole('textbox', { name: 'New allowed site' });
    await input.fill('one-more.test');
    const added = await elapsed(async () => {
      await input.press('Enter');
      await policy.getByText(`of ${(rules + 1).toLocaleString('en-US')}`).waitFor();
    });
    bench.report({ name: `${rulesName}: adding one more`, value: added, unit: 'ms' });
  } finally {
    await editor.dispose();
  }
}
