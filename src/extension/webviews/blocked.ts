import type { JournalEvent } from '../../events/journal/event';
import type { Choice } from '../../network/access/choices';
import { decideRequest } from '../../network/access/decision';
import { grantedRule } from '../../network/access/grants';
import { decide } from '../../policy/rules/rules';
import type { Policy, PresetName } from '../../policy/types';

export type BlockedConnection = JournalEvent & { host: string; port: number; preset?: PresetName };

export function isBlockedConnection(event: JournalEvent): event is BlockedConnection {
  return (
    event.kind === 'network' && event.verdict === 'blocked' && event.host !== undefined && event.port !== undefined
  );
}

/** Whether the policy would still refuse this attempt, for want of an allow rule. */
export function isAllowable(policy: Policy, event: BlockedConnection): boolean {
  if (event.preset && policy.network.presets.includes(event.preset)) return false;
  const decision = decideRequest({ policy }, event);
  return !decision.allowed && decision.allowable;
}

/** Whether the choice that was made for one attempt lets another through. No policy shows a temporary grant. */
export function isCovered(other: BlockedConnection, { host, port }: BlockedConnection, choice: Choice): boolean {
  return !choice.preset && decide({ allow: [grantedRule(host, port, choice.reach)], deny: [] }, other).allowed;
}
