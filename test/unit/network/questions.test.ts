import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { ASKING, Questions } from '../../../src/network/access/questions';

let questions, notices, listening;
const ask = (host, port = 443) => questions.ask({ host, port, command: 'curl' }, {});
const asked = () => notices.filter(([type]) => type === 'question').map(([, { host }]) => host);

beforeEach(() => {
  vi.useFakeTimers();
  [notices, listening] = [[], true];
  questions = new Questions({ broadcast: (...notice) => notices.push(notice), canAsk: () => listening });
});
afterEach(() => vi.useRealTimers());

test('connections to one host share one question and its answer', async () => {
  const outcomes = Promise.all([ask('a.test'), ask('a.test'), ask('a.test', 80)]);
  questions.all()[0].settle('session');
  expect(await outcomes).toEqual(['session', 'session', 'session']);
  expect(notices.map(([type]) => type)).toEqual(['question', 'questionClosed']);
});

test('no answer in time is a no, and the question rests for a while', async () => {
  const outcome = ask('a.test');
  vi.advanceTimersByTime(ASKING.waitMs);
  expect([await outcome, await ask('a.test'), asked()]).toEqual(['unanswered', 'unanswered', ['a.test']]);
  vi.advanceTimersByTime(ASKING.quietMs);
  void ask('a.test');
  expect(asked()).toEqual(['a.test', 'a.test']);
});

test('a no stands, however much time passes', async () => {
  void ask('a.test');
  questions.all()[0].settle('deny');
  vi.advanceTimersByTime(24 * 3600_000);
  expect(await ask('a.test')).toBe('deny');
  expect(asked()).toHaveLength(1);
});

test('few questions are open at once, and few are put in a minute', () => {
  const flood = (round) => Array.from({ length: 50 }, (_, index) => ask(`${round}${index}.test`));
  flood('a');
  expect(asked()).toHaveLength(ASKING.maxOpen);
  for (const round of 'bcd') {
    for (const { settle } of questions.all()) settle('deny');
    flood(round);
  }
  expect(asked()).toHaveLength(ASKING.maxPerMinute);
});

test('with nobody to ask, nothing waits', async () => {
  listening = false;
  expect([await ask('a.test'), notices]).toEqual(['unanswered', []]);
});
