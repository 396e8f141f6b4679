import { buildPolicy, nest, valueAt } from '../keys/shapes';
import { hostsOverlap } from '../rules/names';
import { POLICY_VERSION, type Layer, type PolicyDocument } from '../schema';
import type { LayerName, Origin, Policy } from '../types';

export interface NamedLayer {
  name: LayerName;
  layer: Layer;
}

/** Lays the layers, lowest first, over the defaults. Lists add up. Of single values, the highest layer's wins. */
export function mergeLayers(layers: NamedLayer[], userHome: string): { policy: Policy; origins: Origin[] } {
  const origins: Origin[] = [];
  const policy = buildPolicy(({ key, row }) => {
    const given = layers.map(({ name, layer }) => ({ layer: name, value: valueAt(layer, key) }));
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
  return { policy, origins };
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
