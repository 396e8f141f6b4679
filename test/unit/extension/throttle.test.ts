import { expect, onTestFinished, test, vi } from 'vitest';
import { Throttle } from '../../../src/extension/ui/throttle';

test('100,000 requests in a second redraw about ten times, the last after the final request', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let requests = 0;
  const seen: number[] = [];
  const throttle = new Throttle(100, () => seen.push(requests));
  while (requests < 100_000) {
    requests++;
    throttle.request();
    if (requests % 100 === 50) vi.advanceTimersByTime(1);
  }
  vi.runAllTimers();
  expect(seen.length).toBeLessThanOrEqual(12);
  expect(seen.at(-1)).toBe(100_000);
});
