// What the editor needs to set a cluster up. It is a bundle of its own.
import { BulkheadError } from '../../base/errors';
import type { Probe, TierContext } from '../tier';
import { clusterTier, environmentFor } from './index';
import { readContexts } from './kubectl';

/** The current one comes first. */
export async function contextsOf(context: TierContext): ReturnType<typeof readContexts> {
  const found = await readContexts(environmentFor(context));
  if (found.length > 0) return found.sort((a, b) => Number(b.current) - Number(a.current));
  throw new BulkheadError(
    'Your kubeconfig has no context.',
    'Sign in to a cluster so that `kubectl` works, and try again.',
  );
}

export function checkCluster(context: TierContext): Promise<Probe> {
  return clusterTier('container').probe(context);
}
