import { isDeepStrictEqual } from 'node:util';
import type { WorkspacePaths } from '../base/paths';
import { stillUnchanged } from '../base/stamp';
import { loadPolicy } from '../policy/layers/load';
import type { LoadedPolicy, Policy, TierName } from '../policy/types';
import type { Caller } from '../control/api/core';

/** Reads a caller's policy, from memory while none of its files has changed. */
export class PolicyCache {
  private readonly entries = new Map<string, { loaded: LoadedPolicy; holds(): boolean }>();

  constructor(private readonly paths: WorkspacePaths) {}

  load({ tier, policyFile, untrusted, env }: Caller): LoadedPolicy {
    const key = JSON.stringify([tier, policyFile, untrusted, env.HOME]);
    const known = this.entries.get(key);
    if (known?.holds()) return known.loaded;

    const readAt = Date.now();
    const loaded = loadPolicy(this.paths, { tier, policyFile, untrusted }, env);
    if (this.entries.size > 16) this.entries.clear();
    this.entries.set(key, { loaded, holds: stillUnchanged(loaded.files, readAt) });
    return loaded;
  }
}

/** What a sandbox was started with. */
export interface Shape {
  tier: TierName;
  policy: Policy;
  caller: Caller;
}

/** The first setting that differs and that only a new sandbox can take, in words. */
export function shapeChange(running: Shape, policy: Policy, caller: Caller): string | undefined {
  const before = running.policy;
  const fixedLimits = ({ limits }: Policy): unknown => [limits.memoryBytes, limits.cpus, limits.processes];
  const settings: Array<[name: string, before: unknown, after: unknown]> = [
    [`the ${policy.tier} tier`, running.tier, policy.tier ?? running.tier],
    ['another image', before.image, policy.image],
    ['other file settings', before.files, policy.files],
    ['other limits', fixedLimits(before), fixedLimits(policy)],
    ['another host', before.microvm, running.tier === 'microvm' ? policy.microvm : before.microvm],
    ['another `alerts.watch`', before.alerts.watch, policy.alerts.watch],
    // Commands share one gateway, so one caller's policy file would otherwise lend its rights to another's command.
    ['another policy file', running.caller.policyFile, caller.policyFile],
    ['another level of workspace trust', Boolean(running.caller.untrusted), Boolean(caller.untrusted)],
  ];
  return settings.find(([, a, b]) => !isDeepStrictEqual(a, b))?.[0];
}

/** What a running sandbox can take of a new policy. */
export function livePart(running: Policy, next: Policy): Policy {
  return {
    ...running,
    network: next.network,
    secrets: next.secrets,
    env: next.env,
    ports: next.ports,
    limits: { ...running.limits, timeoutMs: next.limits.timeoutMs },
    alerts: { ...running.alerts, stopOnSerious: next.alerts.stopOnSerious },
  };
}
