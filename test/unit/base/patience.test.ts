import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { bound, SilenceWatch } from '../../../src/base/patience';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function watch(options) {
  const expired = vi.fn();
  new SilenceWatch({ ms: 1000, ask: () => new Promise(() => {}), expired, ...options });
  return expired;
}

test('a process that answers slowly is waited for without end, and a silent one until the bound', async () => {
  const slow = watch({ ask: () => new Promise((resolve) => setTimeout(resolve, 800, true)) });
  const silent = watch({});
  await vi.advanceTimersByTimeAsync(999);
  expect(silent).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(60_000);
  expect(silent).toHaveBeenCalledOnce();
  expect(slow).not.toHaveBeenCalled();
});

test('a busy process has longer, and nothing is asked or counted while nobody waits', async () => {
  const ask = vi.fn();
  const [busy, unwatched] = [watch({ weight: () => 1 / 8 }), watch({ weight: () => 0, ask })];
  await vi.advanceTimersByTimeAsync(7900);
  expect(busy).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(100);
  expect(busy).toHaveBeenCalledOnce();
  expect([unwatched.mock.calls, ask.mock.calls]).toEqual([[], []]);
});

test('a stop takes under 30 seconds, unless a valid BULKHEAD_PATIENCE says otherwise', () => {
  const stop = (BULKHEAD_PATIENCE) => bound('stop', { BULKHEAD_PATIENCE }) + bound('cleanUp', { BULKHEAD_PATIENCE });
  expect(stop(undefined)).toBeLessThan(30_000);
  for (const invalid of ['', '0', '-1', 'long']) expect(stop(invalid)).toBe(stop(undefined));
  expect(stop('60')).toBe(2 * stop(undefined));
});
