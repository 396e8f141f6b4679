import { BulkheadError } from '../base/errors';
import { TIER_NAMES, type TierName } from '../policy/types';
import type { Probe, Tier, TierContext } from './tier';
import { AUTOMATIC_TIERS, TRAITS, type BackendName } from './traits';

/** Loaded on first use: most starts need only one of them. */
const BACKENDS: Record<BackendName, (name: TierName) => Promise<Tier>> = {
  bubblewrap: async () => (await import('./bubblewrap')).processTier,
  docker: async (name) => (await import('./docker')).dockerTier(name),
  'ssh-host': async () => (await import('./ssh-host')).microvmTier,
};

export function loadTier(name: TierName): Promise<Tier> {
  return BACKENDS[TRAITS[name].backend](name);
}

export async function probeTier(name: TierName, context: TierContext): Promise<Probe> {
  return (await loadTier(name)).probe(context);
}

export function probeTiers(context: TierContext): Promise<Array<{ tier: TierName; probe: Probe }>> {
  return Promise.all(TIER_NAMES.map(async (tier) => ({ tier, probe: await probeTier(tier, context) })));
}

/** The policy's tier, or the first that works. A chosen tier is never swapped for another. */
export async function chooseTier(context: TierContext): Promise<Tier> {
  if (context.policy.tier) return loadTier(context.policy.tier);
  const refusals: string[] = [];
  for (const name of AUTOMATIC_TIERS) {
    const tier = await loadTier(name);
    const probe = await tier.probe(context);
    if (probe.available) return tier;
    refusals.push(`${name}: ${probe.cause} ${probe.fix}`);
  }
  throw new BulkheadError('No tier is chosen, and none works here without set-up.', refusals.join('\n'));
}

/** A sentence for after a failed start. */
export async function describeWorkingTiers(context: TierContext, failed: TierName): Promise<string> {
  // A remote host can take long to answer, and the user is waiting for an error.
  const local = TIER_NAMES.filter((name) => name !== failed && !TRAITS[name].needsHost);
  const probes = await Promise.all(local.map((name) => probeTier(name, context)));
  const working = local.filter((_, index) => probes[index]?.available);
  return working.length > 0
    ? `Tiers that work here: ${working.join(', ')}. Choose one with --tier.`
    : 'No other tier works here now; `bulkhead doctor` says why.';
}
