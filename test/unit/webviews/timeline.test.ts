import fc from 'fast-check';
import { expect, test } from 'vitest';
import { NO_FILTER, Timeline } from '../../../webview-ui/src/activity/timeline';

const install = { commandId: 'a', command: 'npm install' };
const setup = { commandId: 'b', command: 'make setup' };
const EVENTS = [
  { ...install, kind: 'command', code: 'command-started' },
  { ...install, host: 'packages.test', code: 'allowed', count: 40 },
  { ...setup, kind: 'command', code: 'command-started' },
  { ...install, host: 'spy.test', verdict: 'blocked', count: 2 },
  { ...setup, kind: 'file', path: '.envrc', verdict: 'held', severity: 'notice' },
  { ...install, kind: 'command', code: 'command-finished', status: 3 },
].map((event, index) => ({
  time: '2026-01-01T10:00:00.000Z',
  kind: 'network',
  verdict: 'allowed',
  reason: 'because',
  code: 'other',
  seq: index + 1,
  ...event,
}));

function timelineOf(...batches) {
  const timeline = new Timeline();
  timeline.setHistory([{ id: 'h', commandId: 'a', total: 1, changes: [{ path: 'lock.json', change: 'added' }] }]);
  for (const batch of batches) timeline.add(batch);
  return timeline;
}

const names = ({ rows }) => rows.map((row) => row.line ?? row.path ?? row.event.host ?? row.event.path);
const show = (filter, toggled = []) => timelineOf(EVENTS).select({ ...NO_FILTER, ...filter }, new Map(toggled));
const EVERYTHING = ['make setup', '.envrc', 'npm install', 'packages.test', 'spy.test', 'lock.json'];

test('commands come newest first, each with its own events and files', () => {
  const selection = show({});
  expect(names(selection)).toEqual(EVERYTHING);
  expect(selection.rows[2]).toMatchObject({
    finish: { status: 3 },
    hosts: new Set(['packages.test']),
    totals: { blocked: 2 },
  });
  expect(selection.traffic).toEqual([
    { host: 'packages.test', allowed: 40, blocked: 0 },
    { host: 'spy.test', allowed: 0, blocked: 2 },
  ]);
});

test('batches may overlap and come in any order', () => {
  fc.assert(
    fc.property(fc.array(fc.subarray(EVENTS)), (batches) => {
      const selection = timelineOf(...batches, EVENTS).select(NO_FILTER, new Map());
      expect(names(selection)).toEqual(EVERYTHING);
      expect(selection.rows[2].totals.blocked).toBe(2);
    }),
    { seed: 8 },
  );
});

test.each([
  [{ search: 'SPY' }, ['npm install', 'spy.test']],
  [{ search: 'npm lock' }, ['npm install', 'lock.json']],
  [{ search: 'make' }, ['make setup', '.envrc']],
  [{ search: 'make', verdict: 'blocked' }, []],
  [{ verdict: 'held' }, ['make setup', '.envrc']],
  [{ kind: 'file' }, ['make setup', '.envrc', 'npm install', 'lock.json']],
  [{ kind: 'command' }, ['make setup', 'npm install']],
])('the filter %j shows %j', (filter, expected) => {
  expect(names(show(filter))).toEqual(expected);
});

test('a closed command hides its rows, and still counts in the chart', () => {
  const selection = show({}, [['command a', false]]);
  expect(names(selection)).toEqual(['make setup', '.envrc', 'npm install']);
  expect(selection.traffic).toHaveLength(2);
});

test('the oldest events are forgotten, within one long command too', () => {
  const timeline = new Timeline(10);
  for (let seq = 1; seq <= 100; seq++) timeline.add([{ ...EVENTS[1], seq, host: `${seq}.test` }]);
  const shown = names(timeline.select(NO_FILTER, new Map()));
  expect(shown.length).toBeLessThanOrEqual(12);
  expect(shown.at(-1)).toBe('100.test');
});

test('a grant is no traffic', () => {
  const { traffic } = timelineOf([{ ...EVENTS[1], code: 'granted' }]).select(NO_FILTER, new Map());
  expect(traffic).toEqual([]);
});
