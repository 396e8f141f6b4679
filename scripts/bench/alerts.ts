import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { workspacePaths } from '../../src/base/paths';
import type { NewEvent } from '../../src/events/journal/event';
import { allEvents } from '../../src/events/journal/read';
import type { TierName } from '../../src/policy/types';
import type { EventNotices } from '../../src/control/api/events';
import { EventService } from '../../src/supervisor/services/events';
import { STORIES, STORY_FILES } from '../../test/support/stories';
import { startEditor } from '../../test/support/vscode';
import { compare, createFixture, elapsed, residentMb, type Bench, type Fixture } from './kit';

/** About what one read from the sandbox's stream can hold. */
const EVENTS_PER_TURN = 200;
const SERIOUS_EVERY = 100;

export async function measure(bench: Bench): Promise<void> {
  await measureBurst(bench);
  await measureStories(bench);
  for (const tier of bench.tiers) await measureBuild(bench, tier);
}

/** Feeds the supervisor's own event service, since no sandbox can raise events this fast. */
async function measureBurst(bench: Bench): Promise<void> {
  const size = bench.size(100_000, 20_000);
  const paths = workspacePaths('/project', mkdtempSync(join(tmpdir(), 'bulkhead-burst-')));
  const sent = { bytes: 0, dropped: 0 };
  const service = new EventService(
    {
      paths,
      sandbox: () => undefined,
      broadcast(type: string, data: unknown) {
        sent.bytes += JSON.stringify(data).length;
        if (type === 'events') sent.dropped += (data as EventNotices['events']).dropped;
      },
    } as never,
    () => ({ all: new Map(), list: () => [] }),
  );

  const before = residentMb(process.pid);
  let peak = before;
  const delay = monitorEventLoopDelay({ resolution: 1 });
  delay.enable();
  const feed = async (from: number, to: number): Promise<void> => {
    for (let index = from; index < to; index++) {
      service.record(burstEvent(index));
      if (index % EVENTS_PER_TURN > 0) continue;
      await nextTurn();
      peak = Math.max(peak, residentMb(process.pid));
    }
    service.flush();
  };
  const time = await elapsed(() => feed(0, size));
  delay.disable();
  const stored = [...allEvents(paths)];

  const serious = new Set(stored.filter(({ severity }) => severity === 'serious').map(({ host }) => host));
  const report = (name: string, value: number, unit: string, atMost?: number): void =>
    bench.report({ name: `Burst of ${size.toLocaleString('en-US')} events: ${name}`, value, unit, atMost });
  report('time', time, 'ms');
  report("the supervisor's longest pause", delay.max / 1e6, 'ms', 100);
  report('memory added', peak - before, 'MB', 64);
  report('sent to the editor', sent.bytes / 2 ** 20, 'MB', 4);
  report('kept only as a count', sent.dropped, 'events');
  report('neither stored nor counted', size - stored.length - sent.dropped, 'events', 0);
  report('serious events lost', size / SERIOUS_EVERY - serious.size, 'events', 0);

  await feed(size, 5 * size);
  const beside = { name: 'five such bursts', value: peak - before };
  await feed(5 * size, 10 * size);
  bench.report({ name: 'Memory added by ten such bursts', value: peak - before, unit: 'MB', beside, atMost: 1.1 });
  rmSync(paths.home, { recursive: true });
}

function burstEvent(index: number): NewEvent {
  const host = `host${index}.test`;
  const blocked = { kind: 'network', verdict: 'blocked', host, port: 443, reason: `${host} was refused.` } as const;
  if (index % SERIOUS_EVERY === 0) return { ...blocked, code: 'name-mismatch', severity: 'serious' };
  if (index % 2 === 0) return { ...blocked, code: 'unlisted', severity: 'notice' };
  return { ...blocked, verdict: 'allowed', code: 'listed' };
}

/** From the moment that the host records a story's first alert, until VS Code's status bar shows one. */
async function measureStories(bench: Bench): Promise<void> {
  const box = await createFixture({ git: true, files: STORY_FILES, policy: { network: { unlisted: 'block' } } });
  const editor = await startEditor(box);
  try {
    await box.client.call('start');
    await editor.statusItem().getByText('ready').waitFor();
    const red = editor.statusItem().locator('.codicon-error');
    for (const [story, { line, code }] of Object.entries(STORIES)) {
      const counter = code === 'unlisted' ? editor.statusItem().locator('.codicon-circle-slash') : red;
      const [shownAt] = await Promise.all([counter.waitFor().then(Date.now), box.run(line)]);
      const raisedAt = Date.parse(box.events().find((event) => event.code === code)?.time ?? '');
      bench.report({ name: `Alert shown in VS Code: ${story}`, value: shownAt - raisedAt, unit: 'ms', atMost: 1000 });
      await box.client.call('alerts.dismiss', {});
      await red.waitFor({ state: 'hidden' });
    }
  } finally {
    await editor.dispose();
    await box.dispose();
  }
}

/** Many short compilations are the worst case, since watching under gVisor costs by the process. */
async function measureBuild(bench: Bench, tier: TierName): Promise<void> {
  const sources = Array.from({ length: bench.size(40, 4) }, (_, index) => [`src/part${index}.c`, source(index)]);
  const files = Object.fromEntries(sources) as Record<string, string>;
  const [watched, unwatched] = [
    await createFixture({ files, policy: { tier, alerts: { watch: 'on' } } }),
    await createFixture({ files, policy: { tier, alerts: { watch: 'off' } } }),
  ];
  const line = 'cd /tmp && ls "$OLDPWD"/src/*.c | xargs -n 1 -P 2 gcc -O2 -fPIC -c && gcc -shared -o all.so part*.o';
  const build = (box: Fixture) => () => box.run(line, { reject: true });
  const { on, off } = await compare({ on: build(watched), off: build(unwatched) }, bench.size(9, 1));
  const beside = { name: 'watching off', value: off };
  bench.report({ name: `C build with watching on, ${tier}`, value: on, unit: 'ms', beside, atMost: 1.05 });
  await Promise.all([watched.dispose(), unwatched.dispose()]);
}

function source(index: number): string {
  const routine = (_: unknown, number: number): string =>
    `double sum${index}_${number}(const char *text) {
      double sum = 0;
      for (size_t at = 0; at < strlen(text); at++) sum += sqrt(text[at] * ${number}.5) + atoi(text + at);
      return printf("%f", sum);
    }`;
  const headers = ['math', 'stdio', 'stdlib', 'string'].map((name) => `#include <${name}.h>`);
  return [...headers, ...Array.from({ length: 10 }, routine)].join('\n');
}
