import { expect, test } from 'vitest';
import { Interruptions } from '../../../src/extension/views/interruptions';
import type { Alert } from '../../../src/control/api/events';

const opened = new Date('2026-01-01T12:00:00Z');
const alert = (key: string, more: Partial<Alert> = {}): Alert => ({
  key,
  severity: 'serious',
  what: key,
  command: 'npm install',
  commandId: 'one',
  stopped: true,
  advice: '',
  count: 1,
  lastTime: '2026-01-01T12:00:01Z',
  ...more,
});
const keys = ({ alerts }: { alerts: Alert[] }) => alerts.map(({ key }) => key);

test('only a serious alert from after the window opened interrupts', () => {
  const list = [
    alert('minor', { severity: 'notice' }),
    alert('old', { lastTime: '2026-01-01T11:00:00Z' }),
    alert('new'),
  ];
  expect(keys(new Interruptions(opened).take(list))).toEqual(['new']);
});

test('a repeat is silent, unless another command caused it or the alert had been dismissed', () => {
  const interruptions = new Interruptions(opened);
  interruptions.take([alert('a')], 0);
  expect(keys(interruptions.take([alert('a', { count: 2 })], 1))).toEqual([]);
  expect(keys(interruptions.take([alert('a', { commandId: 'two' })], 2))).toEqual(['a']);
  interruptions.take([], 3);
  expect(keys(interruptions.take([alert('a', { commandId: 'two' })], 4))).toEqual(['a']);
});

test('a flood gives three notifications and one summary, and a later alert is heard again', () => {
  const interruptions = new Interruptions(opened);
  const list: Alert[] = [];
  const results = Array.from({ length: 200 }, (_, index) => {
    list.push(alert(`k${index}`));
    return interruptions.take(list, index);
  });
  expect(results.flatMap(keys)).toEqual(['k0', 'k1', 'k2']);
  expect(results.filter(({ overflow }) => overflow)).toHaveLength(1);
  expect(keys(interruptions.take([...list, alert('later')], 60_000))).toEqual(['later']);
});

test('dismissing alerts makes room for new ones at once', () => {
  const interruptions = new Interruptions(opened);
  interruptions.take([alert('a'), alert('b'), alert('c')], 0);
  expect(keys(interruptions.take([alert('c'), alert('d')], 1))).toEqual(['d']);
});
