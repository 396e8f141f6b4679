import { hostsOverlap } from '../rules/names';
import { spellBytes, spellDuration } from '../text/quantities';
import { ruleAsWritten, spellRule, type RuleShape } from '../rules/rules';
import type { Layer, PolicyDocument } from '../schema';
import type { LayerName, NetworkRule, Origin, Policy } from '../types';

export interface NamedLayer {
  name: LayerName;
  layer: Layer;
}

export const DEFAULTS = {
  network: { unlisted: 'ask', sshAgent: false },
  files: { mode: 'gated' },
  alerts: { stopOnSerious: false, watch: 'auto' },
} as const satisfies Layer;

type Pick<Value> = (layer: Layer) => Value | null | undefined;

/** Lays the layers, lowest first, over the defaults. Lists add up. Of single values, the highest layer's wins. */
export function mergeLayers(given: NamedLayer[], userHome: string): { policy: Policy; origins: Origin[] } {
  const layers: NamedLayer[] = [{ name: 'default', layer: DEFAULTS }, ...given];
  const origins: Origin[] = [];

  function single<Value>(key: string, pick: Pick<Value>, spell: (value: Value) => string = String): Value | undefined {
    for (const { name, layer } of layers.toReversed()) {
      const value = pick(layer);
      if (value === undefined || value === null) continue;
      origins.push({ key, value: spell(value), layer: name });
      return value;
    }
    return undefined;
  }

  function items<Item>(key: string, pick: Pick<Item[]>, spell: (item: Item) => string): [Item, LayerName][] {
    const found = new Map<string, [Item, LayerName]>();
    for (const { name, layer } of layers) {
      for (const item of pick(layer) ?? []) found.set(spell(item), [item, name]);
    }
    for (const [value, [, layer]] of found) origins.push({ key, value, layer });
    return [...found.values()];
  }

  function named<Value>(key: string, pick: Pick<Record<string, Value>>, spell: (value: Value) => string) {
    const found = new Map<string, [Value, LayerName]>();
    for (const { name, layer } of layers) {
      for (const [entry, value] of Object.entries(pick(layer) ?? {})) found.set(entry, [value, name]);
    }
    for (const [entry, [value, layer]] of found) origins.push({ key: `${key}.${entry}`, value: spell(value), layer });
    return Object.fromEntries([...found].map(([entry, [value]]) => [entry, value]));
  }

  const list = <Item>(key: string, pick: Pick<Item[]>): Item[] => items(key, pick, String).map(([item]) => item);
  const rules = (key: string, pick: Pick<RuleShape[]>): NetworkRule[] =>
    items(key, pick, spellRule).map(([rule, source]) => ({ ...rule, source }));

  const policy: Policy = {
    tier: single('tier', (layer) => layer.tier),
    image: single('image', (layer) => layer.image),
    network: {
      presets: list('network.presets', ({ network }) => network?.presets),
      allow: rules('network.allow', ({ network }) => network?.allow),
      deny: rules('network.deny', ({ network }) => network?.deny),
      unlisted: single('network.unlisted', ({ network }) => network?.unlisted) ?? DEFAULTS.network.unlisted,
      sshAgent: single('network.sshAgent', ({ network }) => network?.sshAgent) ?? DEFAULTS.network.sshAgent,
    },
    files: {
      mode: single('files.mode', ({ files }) => files?.mode) ?? DEFAULTS.files.mode,
      hide: list('files.hide', ({ files }) => files?.hide),
      hold: list('files.hold', ({ files }) => files?.hold),
      private: list('files.private', ({ files }) => files?.private),
      read: list('files.read', ({ files }) => files?.read?.map((path) => path.replace(/^~/, () => userHome))),
    },
    secrets: named(
      'secrets',
      (layer) => layer.secrets,
      ({ from, hosts }) => `${from} to ${hosts.join(', ')}`,
    ),
    env: { pass: list('env.pass', ({ env }) => env?.pass), set: named('env.set', ({ env }) => env?.set, String) },
    ports: {
      publish: list('ports.publish', ({ ports }) => ports?.publish),
      host: list('ports.host', ({ ports }) => ports?.host),
    },
    limits: {
      memoryBytes: single('limits.memory', ({ limits }) => limits?.memory, spellBytes),
      cpus: single('limits.cpus', ({ limits }) => limits?.cpus),
      processes: single('limits.processes', ({ limits }) => limits?.processes),
      timeoutMs: single('limits.timeout', ({ limits }) => limits?.timeout, spellDuration),
    },
    microvm: { hosts: [single('microvm.host', ({ microvm }) => microvm?.host) ?? []].flat() },
    alerts: {
      stopOnSerious:
        single('alerts.stopOnSerious', ({ alerts }) => alerts?.stopOnSerious) ?? DEFAULTS.alerts.stopOnSerious,
      watch: single('alerts.watch', ({ alerts }) => alerts?.watch) ?? DEFAULTS.alerts.watch,
    },
  };
  // One file cannot say both, but two layers can. Unread, a secret's host would take any account's credential.
  const secretHosts = Object.values(policy.secrets).flatMap(({ hosts }) => hosts);
  for (const rule of policy.network.allow) rule.inspect ||= secretHosts.some((host) => hostsOverlap(host, rule.host));
  return { policy, origins };
}

/** The policy with no file anywhere: nothing allowed, a gated copy, no limits. */
export function defaultPolicy(): Policy {
  return mergeLayers([], '').policy;
}

/** A merged policy in the form of a file, which reads back as the same policy. */
export function policyAsWritten({ network, limits, microvm, ...same }: Policy): PolicyDocument {
  const { tier, image, files, secrets, env, ports, alerts } = same;
  return {
    version: 1,
    tier,
    image,
    network: { ...network, allow: network.allow.map(ruleAsWritten), deny: network.deny.map(ruleAsWritten) },
    files,
    secrets,
    env,
    ports,
    limits: {
      memory: limits.memoryBytes === undefined ? undefined : spellBytes(limits.memoryBytes),
      cpus: limits.cpus,
      processes: limits.processes,
      timeout: limits.timeoutMs === undefined ? undefined : spellDuration(limits.timeoutMs),
    },
    microvm: { host: microvm.hosts.length > 1 ? microvm.hosts : microvm.hosts[0] },
    alerts,
  };
}
