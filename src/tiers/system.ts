import { BulkheadError } from '../base/errors';
import type { Policy, TierName } from '../policy/types';
import { TRAITS } from './traits';

/** Throws if the policy's `system` keys ask for what this tier cannot give. */
export function assertSystemFits(tier: TierName, { system }: Policy): void {
  const key = system.admin ? 'system.admin' : system.setup.length > 0 ? 'system.setup' : undefined;
  if (key && TRAITS[tier].alwaysLocal) {
    throw new BulkheadError(
      `The ${tier} tier uses your computer's own system files, so it cannot give \`${key}\`.`,
      `Install what you need on your computer and remove \`${key}\`, or change tier: \`--tier container\`.`,
    );
  }
  if (system.docker && TRAITS[tier].kernel === 'shared') {
    throw new BulkheadError(
      `The ${tier} tier shares your computer's kernel, so it cannot give \`system.docker\`.`,
      'Use the gvisor or microvm tier, or run the containers on your computer and list their ports in `ports.host`.',
    );
  }
  if (key) throw new BulkheadError(`This version cannot give \`${key}\`.`, 'Remove it from the policy.');
  if (system.docker) throw new BulkheadError('This version cannot give `system.docker`.', 'Remove it from the policy.');
}
