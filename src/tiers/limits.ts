import { BulkheadError } from '../base/errors';
import type { Limits, Policy } from '../policy/types';

const LIMIT_NAMES: Array<[key: keyof Limits, name: string]> = [
  ['memoryBytes', 'memory'],
  ['cpus', 'CPU'],
  ['processes', 'process'],
];

/** A note for each limit that the policy asks for and that is not among those enforced. */
export function unenforcedLimits(asked: Limits, enforced: Limits, because: string): string[] {
  return LIMIT_NAMES.filter(([key]) => asked[key] && !enforced[key]).map(
    ([, name]) => `The ${name} limit is not enforced: ${because}`,
  );
}

/** Otherwise the choice of a tier would lift an organisation's limit. */
export function assertLimitsHold({ organisation }: Policy, notes: string[]): void {
  const { memory, cpus, processes } = organisation?.layer.limits ?? {};
  for (const start of unenforcedLimits({ memoryBytes: memory, cpus, processes }, {}, '')) {
    const note = notes.find((each) => each.startsWith(start));
    if (note)
      throw new BulkheadError(
        note,
        'That limit is set by your organisation, so use a tier that enforces it.',
        'locked',
      );
  }
}
