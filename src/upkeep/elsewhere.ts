import type { Environment, WorkspacePaths } from '../base/paths';
import { loadPolicy } from '../policy/layers/load';
import { defaultPolicy } from '../policy/layers/merge';
import type { Policy } from '../policy/types';
import { LaunchRecord } from '../sandbox/records';
import { loadSite } from '../tiers';
import type { Tier, TierContext } from '../tiers/tier';

/** The tiers that keep part of a workspace's sandbox outside Bulkhead's home, each with the way to reach that. */
export async function copiesElsewhere(
  paths: WorkspacePaths,
  env: Environment,
): Promise<{ tier: Pick<Tier, 'remoteUsage' | 'erase'>; context: TierContext }[]> {
  const launches = new LaunchRecord(paths, () => {});
  return Promise.all(
    launches.tiersElsewhere().map(async (name) => ({
      tier: await loadSite(name),
      context: { paths, policy: policyOf(paths), env: launches.reaching(name, env) },
    })),
  );
}

/** A broken policy must not keep a disk full. */
function policyOf(paths: WorkspacePaths): Policy {
  try {
    return paths.root ? loadPolicy(paths).policy : defaultPolicy();
  } catch {
    return defaultPolicy();
  }
}
