import type { JournalEvent } from '../../events/journal/event';
import { decideRequest } from '../../network/access/decision';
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
