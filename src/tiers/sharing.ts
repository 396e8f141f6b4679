import { BulkheadError } from '../base/errors';
import type { TierName } from '../policy/types';
import { TRAITS } from './traits';

const INSTEAD = 'or take the folder off `files.share` and run all of its writers on one side.';

/** Two writers that cannot see each other's locks destroy a database, so such a tier shares nothing. */
export function assertTierShares(tier: TierName): void {
  const { kernel, title } = TRAITS[tier];
  if (kernel === 'shared') return;
  throw new BulkheadError(
    kernel === 'gvisor'
      ? `${title} keeps file locks to itself, so a database in a \`files.share\` folder would lose rows.`
      : 'A microVM shares no folders, so it cannot mount those in `files.share`.',
    `Use a tier on your computer's own kernel, ${INSTEAD}`,
    'unshareable',
  );
}

export function engineCannotShare(address: string): BulkheadError {
  return new BulkheadError(
    `\`files.share\` needs an engine that runs on your computer's own kernel, and ${address} does not.`,
    `Use a local engine on Linux, ${INSTEAD}`,
    'unshareable',
  );
}
