import { BulkheadError } from '../base/errors';
import type { Policy, TierName } from '../policy/types';
import { isOnCluster, TRAITS } from './traits';
import { isWithin } from '../base/paths';
import { printable } from '../base/text';
import { identityOf } from './identity';
import type { TierContext } from './tier';

const INSTEAD = 'or take the folder off `files.share` and run all of its writers on one side.';

/** Two writers that cannot see each other's locks destroy a database, so such a tier shares nothing. */
export function assertTierShares(tier: TierName, policy?: Policy): void {
  const { kernel, title } = TRAITS[tier];
  if (isOnCluster(tier, policy)) {
    throw new BulkheadError(
      "A pod sees none of your computer's files, so it cannot mount those in `files.share`.",
      `Use a tier on your computer's own kernel, ${INSTEAD}`,
      'unshareable',
    );
  }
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

/** A sandbox that mounts nothing gets copies of `files.read`, and only its home has room for them. */
export function assertReadsFitHome({ policy, env }: TierContext): void {
  const outside = policy.files.read.find((path) => !isWithin(identityOf(env).home, path));
  if (outside === undefined) return;
  throw new BulkheadError(
    `This sandbox mounts nothing of your computer, so \`files.read\` can name only paths in your home folder, and not ${printable(outside, 300)}.`,
    'List that folder under `files.write`, which copies it in, or put those files in your home folder or in the image.',
  );
}
