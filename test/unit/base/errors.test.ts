import { expect, test, vi } from 'vitest';
import { asBulkheadError, BulkheadError } from '../../../src/base/errors';

test("a refusal from another bundle's copy of the class keeps its fix", async () => {
  vi.resetModules();
  const other = await import('../../../src/base/errors');
  expect(other.BulkheadError).not.toBe(BulkheadError);
  expect(asBulkheadError(new other.BulkheadError('No host.', 'Name one.')).fix).toBe('Name one.');
});

test('a kind of refusal is told from the others, and from a plain error', () => {
  class Busy extends BulkheadError {}
  expect(new Busy('', '') instanceof BulkheadError).toBe(true);
  expect(new Busy('', '') instanceof Busy).toBe(true);
  expect(new BulkheadError('', '') instanceof Busy).toBe(false);
  expect(new Error('') instanceof BulkheadError).toBe(false);
});
