import { BulkheadError } from '../base/errors';
import { tierForbidden } from '../policy/organisation/locks';
import { TIER_NAMES, type Policy, type TierName } from '../policy/types';
import { identityOf } from './identity';
import { systemRefusal } from './system';
import { RUNTIME_FAULT, type Probe, type Tier, type TierContext } from './tier';
import { automaticTiers, TRAITS, traitsOf, type BackendName, type Site } from './traits';

/** Loaded on first use: most starts need only one of them. */
const BACKENDS: Record<BackendName, (name: TierName) => Promise<Tier>> = {
  bubblewrap: async () => (await import('./bubblewrap')).processTier,
  docker: async (name) => (await import('./docker')).dockerTier(name),
  'ssh-host': async () => (await import('./ssh-host')).microvmTier,
  kubernetes: async (name) => (await import('./kubernetes')).clusterTier(name),
};

export function loadTier(name: TierName, policy?: Policy): Promise<Tier> {
  return BACKENDS[traitsOf(name, policy).backend](name);
}

/** For cleaning up, which is the same for every tier of a cluster, and must work whatever the policy says by now. */
export function loadSite(site: Site): Promise<Pick<Tier, 'reap' | 'remoteUsage' | 'erase'>> {
  return site === 'kubernetes' ? BACKENDS.kubernetes('container') : loadTier(site);
}

export async function probeTier(name: TierName, context: TierContext): Promise<Probe> {
  const forbidden = tierForbidden(context.policy, name);
  if (forbidden) return { available: false, ...forbidden, forbidden: true };
  return probe(await loadTier(name, context.policy), context);
}

async function probe(tier: Tier, context: TierContext): Promise<Probe> {
  const refusal = systemRefusal(tier.name, context.policy);
  return refusal ? { available: false, cause: refusal.message, fix: refusal.fix } : tier.probe(context);
}

export function probeTiers(context: TierContext): Promise<Array<{ tier: TierName; probe: Probe }>> {
  return Promise.all(TIER_NAMES.map(async (tier) => ({ tier, probe: await probeTier(tier, context) })));
}

/** The policy's tier, or the first that works. A chosen tier is never swapped for another. */
export async function chooseTier(context: TierContext): Promise<Tier> {
  if (context.policy.tier) {
    const refusal = systemRefusal(context.policy.tier, context.policy);
    if (refusal) throw refusal;
    return loadTier(context.policy.tier, context.policy);
  }
  const automatic = automaticTiers(context.policy);
  // With nothing to choose between, its own start says best why it fails.
  if (automatic.length === 1) return chooseTier({ ...context, policy: { ...context.policy, tier: automatic[0] } });
  const refusals: string[] = [];
  for (const name of automatic) {
    const tier = await loadTier(name, context.policy);
    const found = await probe(tier, context);
    if (found.available) return tier;
    refusals.push(`${name}: ${found.cause} ${found.fix}`);
  }
  throw new BulkheadError('No tier is chosen, and none works here without set-up.', refusals.join('\n'));
}

/** A sentence for after a failed start. It names no tier that the same cause would stop. */
export async function describeWorkingTiers(context: TierContext, failed: TierName, code?: string): Promise<string> {
  // A remote host can take long to answer, and the user is waiting for an error.
  const local = (await canLayOut(context))
    ? TIER_NAMES.filter((name) => !traitsOf(name, context.policy).needsHost)
    : [];
  const probes = await Promise.all(local.map((name) => probeTier(name, context)));
  const available = local.filter((_, index) => probes[index]?.available);
  // Its backend is in order, so the cause is the image or the like, which that backend's other tiers have too.
  const isShared = available.includes(failed) && code !== RUNTIME_FAULT;
  const working = available.filter(
    (name) => name !== failed && !(isShared && TRAITS[name].backend === TRAITS[failed].backend),
  );
  return working.length > 0
    ? `Tiers that work here: ${working.join(', ')}. Choose one with --tier.`
    : 'No other tier works here now with this policy; `bulkhead doctor` checks each.';
}

/** Every tier on this machine shows the same paths, and so refuses the same ones. */
async function canLayOut(context: TierContext): Promise<boolean> {
  const [{ readPaths }, { planHostImage }] = await Promise.all([
    import('./local/layout'),
    import('./local/host-image'),
  ]);
  try {
    readPaths({ ...context, log() {} }, identityOf(context.env));
    if ((context.policy.image ?? 'host') === 'host') planHostImage(context.env, context.paths);
    return true;
  } catch {
    return false;
  }
}
