import { isDeepStrictEqual } from 'node:util';
import type { TierName } from '../values';
import { buildPolicy, KEYS, valueAt, type Policy } from './shapes';

/** The first key that differs and that only a new sandbox can take, in words. */
export function restartReason(running: { tier: TierName; policy: Policy }, next: Policy): string | undefined {
  const before = { ...running.policy, tier: running.tier };
  for (const { inPolicy, row } of KEYS) {
    if (row.restart === false || isDeepStrictEqual(valueAt(before, inPolicy), valueAt(next, inPolicy))) continue;
    const reason =
      typeof row.restart === 'string' ? row.restart : row.restart({ running: running.tier, asked: next.tier });
    if (reason !== undefined) return reason;
  }
  return undefined;
}

/** What a running sandbox can take of a new policy. */
export function livePart(running: Policy, next: Policy): Policy {
  const live = buildPolicy(({ inPolicy, row }) => valueAt(row.restart === false ? next : running, inPolicy));
  return next.organisation ? { ...live, organisation: next.organisation } : live;
}
