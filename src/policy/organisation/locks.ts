// For code that only has the policy in force. It loads none of the table of keys.
import { BulkheadError } from '../../base/errors';
import type { Key } from '../keys/table';
import { TIER_NAMES, type Policy, type TierName } from '../types';

type Bound = Pick<Policy, 'organisation'>;

export const ASK_ADMINISTRATOR = "Only your organisation's administrator can change that.";

export function setByOrganisation(key: string): string {
  return `\`${key}\` is set by your organisation`;
}

export function isLocked(policy: Bound | undefined, key: Key): boolean {
  return policy?.organisation?.locked.includes(key) ?? false;
}

/** For a right that is granted without an edit to a policy's file. */
export function assertUnlocked(policy: Bound, key: Key): void {
  if (isLocked(policy, key))
    throw new BulkheadError(`Nothing was allowed: ${setByOrganisation(key)}.`, ASK_ADMINISTRATOR, 'locked');
}

export function mayPublish(policy: Bound | undefined, port: number): boolean {
  return !isLocked(policy, 'ports.publish') || !!policy?.organisation?.layer.ports?.publish?.includes(port);
}

/** Why a tier may not be used, if it is weaker than the organisation's. */
export function tierForbidden(policy: Bound | undefined, tier: TierName): { cause: string; fix: string } | undefined {
  const least = policy?.organisation?.layer.tier;
  if (least === undefined || TIER_NAMES.indexOf(tier) >= TIER_NAMES.indexOf(least)) return undefined;
  return {
    cause: `The ${tier} tier is weaker than ${least}, which is set by your organisation.`,
    fix: `Use ${TIER_NAMES.slice(TIER_NAMES.indexOf(least)).join(' or ')}.`,
  };
}
