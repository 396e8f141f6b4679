import type { Organisation, Policy } from './keys/shapes';
import type { Risk } from './keys/row';
import type { LayerName, TierName } from './values';

// Only types come from the table of keys: its code loads zod and tldts, which the light bundles do without.
export type { SecretRule } from './keys/rows/variables';
export type { Organisation, Policy };
export * from './values';

/** An absent limit is no limit. */
export type Limits = Policy['limits'];

/** One right that a project's file asks for and the user has not approved. */
export interface Loosening {
  key: string;
  description: string;
  risk: Risk;
}

/** A value that the organisation's policy keeps from being in force. */
export interface Overruled {
  key: string;
  /** What it would have done. */
  description: string;
}

/** What a client says about which policy applies. */
export interface PolicyChoice {
  tier?: TierName;
  /** An absolute path. It takes the place of the project's file. */
  policyFile?: string;
  /** The project's file is ignored. */
  untrusted?: boolean;
}

/** Where one value in force comes from. A list has one for each item. */
export interface Origin {
  /** Such as `tier`, `network.allow` or `secrets.GITHUB_TOKEN`. */
  key: string;
  value: string;
  layer: LayerName;
}

export interface LoadedPolicy {
  policy: Policy;
  origins: Origin[];
  /** Riskiest first. None of it is in force. */
  pending: Loosening[];
  overruled: Overruled[];
  /** Every file that decides the policy, whether it exists or not. */
  files: string[];
}
