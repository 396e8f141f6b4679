import type { TierReport } from '../../control/api/core';
import type { Policy } from '../../policy/types';
import { isOnCluster, TRAITS } from '../../tiers/traits';

/** A `line` is typed into a terminal, and runs only when the user presses Enter. */
export type Remedy = { title: string } & (
  { kind: 'host' | 'guide' | 'cluster-guide' } | { kind: 'line'; line: string }
);

/** In backticks, or after a colon at the end of the text. */
const COMMAND_IN_FIX = /(?<=`)(?:sudo|docker) [^`\n]+(?=`)|(?<=: )(?:sudo|echo|printf) [^\n]+$/;

/** What the button on the card of a tier that cannot run does. */
export function remedyOf({ tier, probe }: TierReport, policy?: Policy): Remedy | undefined {
  if (probe.available || probe.forbidden) return undefined;
  // These may quote a remote machine, so none of their text is offered as a command.
  if (isOnCluster(tier, policy)) return { kind: 'cluster-guide', title: 'Open Cluster Guide' };
  if (TRAITS[tier].needsHost) return { kind: 'host', title: 'Set Up MicroVM' };
  const line = COMMAND_IN_FIX.exec(probe.fix)?.[0];
  return line ? { kind: 'line', line, title: 'Open Fix in Terminal' } : { kind: 'guide', title: 'Open Set-Up Guide' };
}
