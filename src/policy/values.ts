// What a policy's keys hold. It imports nothing, so that the table of keys and the lightest bundle can both use it.

export const TIER_NAMES = ['process', 'container', 'gvisor', 'microvm'] as const;
export type TierName = (typeof TIER_NAMES)[number];

export const PRESET_NAMES = ['npm', 'pip', 'conda', 'cargo', 'go', 'maven', 'apt', 'docker', 'git'] as const;
export type PresetName = (typeof PRESET_NAMES)[number];

/** The parts of a request into which a secret's real value may be put. */
export const SECRET_PLACES = ['header', 'query', 'path'] as const;
export type SecretPlace = (typeof SECRET_PLACES)[number];

/** Only headers by default, since a URL can be made public. */
export function placesOf(secret: { in?: SecretPlace[] }): SecretPlace[] {
  return secret.in ?? ['header'];
}

/**
 * Lowest first. `workspace` holds the user's own choices for one workspace, in Bulkhead's home.
 * `organisation` lies below the user's, and also bounds all above it. `flag` is `--tier`, and a `--policy` file outside the workspace.
 */
export type LayerName = 'default' | 'organisation' | 'user' | 'project' | 'workspace' | 'flag';

export interface NetworkRule {
  /** A canonical name, or `*.` and one. */
  host: string;
  /** Absent: ports 80 and 443 in an allow rule, every port in a deny rule. */
  port?: number;
  methods?: string[];
  paths?: string[];
  /** Paths that a preset's rule leaves out. */
  except?: string[];
  inspect: boolean;
  private: boolean;
  /** An exact name that is in force only as part of an approved wildcard, and so reaches no private address. */
  publicOnly?: boolean;
  /** A preset's rule names its preset. `session` is a grant that ends with the sandbox, and `unlisted` the open web. */
  source: LayerName | `preset:${PresetName}` | 'session' | 'unlisted';
}
