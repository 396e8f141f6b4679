import { buildPolicy, nest, valueAt } from '../keys/shapes';
import { underCeiling } from '../organisation/ceiling';
import { hostsOverlap } from '../rules/names';
import { POLICY_VERSION, type Layer, type PolicyDocument } from '../schema';
import { TIER_NAMES, type LayerName, type Organisation, type Origin, type Overruled, type Policy } from '../types';

export interface NamedLayer {
  name: LayerName;
  layer: Layer;
  /** Set on the organisation's layer. */
  ceiling?: Organisation;
}

/** The layer that an organisation's policy adds, if there is one. */
export function layersOf(ceiling: Organisation | undefined): NamedLayer[] {
  if (!ceiling) return [];
  const { tier } = ceiling.layer;
  // The weakest tier rules nothing out, so the first that works is still used.
  const layer: Layer = { ...ceiling.layer, tier: tier === TIER_NAMES[0] ? undefined : tier };
  return [{ name: 'organisation', layer, ceiling }];
}

/** Holds each layer to the organisation's, if that is among them. */
export function boundLayers(layers: NamedLayer[]): { layers: NamedLayer[]; overruled: Overruled[] } {
  const organisation = layers.find(({ ceiling }) => ceiling)?.ceiling;
  const bound = layers.map((each) => ({
    ...each,
    ...underCeiling(each.layer, each.ceiling ? undefined : organisation),
  }));
  return { layers: bound, overruled: bound.flatMap(({ overruled }) => overruled) };
}

/** Lays the layers, lowest first, over the defaults. Lists add up. Of single values, the highest layer's wins. */
export function mergeLayers(
  asked: NamedLayer[],
  userHome: string,
): { policy: Policy; origins: Origin[]; overruled: Overruled[] } {
  const { layers, overruled } = boundLayers(asked);
  const origins: Origin[] = [];
  const policy = buildPolicy(({ key, row }) => {
    const given = layers.map(({ name, layer }) => ({ layer: name, value: valueAt(layer, key) }));
    // An item that the organisation has too is named as the organisation's, since no other layer can take it out.
    if (row.shape === 'list' && !row.indivisible && given[0]?.layer === 'organisation') given.push(given[0]);
    const merged = row.merge(
      given.filter(({ value }) => value !== undefined),
      userHome,
    );
    for (const { name, value, layer } of merged.origins) {
      origins.push({ key: name === undefined ? key : `${key}.${name}`, value, layer });
    }
    return merged.value;
  });
  // One file cannot say both, but two layers can. Unread, a secret's host would take any account's credential.
  const secretHosts = Object.values(policy.secrets).flatMap(({ hosts }) => hosts);
  for (const rule of policy.network.allow) rule.inspect ||= secretHosts.some((host) => hostsOverlap(host, rule.host));
  const organisation = layers.find(({ ceiling }) => ceiling)?.ceiling;
  return { policy: organisation ? { ...policy, organisation } : policy, origins, overruled };
}

/** The policy with no file anywhere: nothing allowed, a gated copy, no limits. */
export function defaultPolicy(): Policy {
  return mergeLayers([], '').policy;
}

/** A merged policy as one layer that says all of it. */
export function layerOfPolicy(policy: Policy): Layer {
  return nest(({ inPolicy }) => valueAt(policy, inPolicy));
}

/** A merged policy in the form of a file, which reads back as the same policy. */
export function policyAsWritten(policy: Policy): PolicyDocument {
  return { version: POLICY_VERSION, ...nest(({ inPolicy, row }) => row.asWritten(valueAt(policy, inPolicy))) };
}
