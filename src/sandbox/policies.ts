import type { WorkspacePaths } from '../base/paths';
import { stillUnchanged } from '../base/stamp';
import { restartReason } from '../policy/keys/restart';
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
  const reason = restartReason(running, policy);
  if (reason !== undefined) return reason;
  // Commands share one gateway, so one caller's policy file would otherwise lend its rights to another's command.
  if (running.caller.policyFile !== caller.policyFile) return 'another policy file';
  if (Boolean(running.caller.untrusted) !== Boolean(caller.untrusted)) return 'another level of workspace trust';
  return undefined;
}
