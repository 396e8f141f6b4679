import type { PolicyDocument } from '../schema';
import { TIER_NAMES, type PresetName, type TierName } from '../types';

export const CODE_SOURCES = [
  { id: 'own', label: 'My own code' },
  { id: 'dependencies', label: 'New dependencies' },
  { id: 'agent', label: 'An agent that reads the web and issues' },
  { id: 'stranger', label: "A stranger's repository" },
] as const;

export const CONCERNS = [
  { id: 'accidents', label: 'Deleted files and runaway commands' },
  { id: 'leaks', label: 'Keys or code leaving my computer' },
  { id: 'packages', label: 'Malicious install scripts' },
  { id: 'kernel', label: 'Code that attacks the sandbox itself' },
] as const;

export type CodeSource = (typeof CODE_SOURCES)[number]['id'];
export type Concern = (typeof CONCERNS)[number]['id'];

export interface Situation {
  code: CodeSource;
  concerns: readonly Concern[];
  /** The tiers that work on this machine. */
  available: readonly TierName[];
  /** Those that the project needs. */
  presets?: readonly PresetName[];
}

export interface Advice {
  /** Undefined when no tier works here. */
  tier?: TierName;
  /** The tier that would fit, when it is not set up and the advised one is weaker. */
  better?: { tier: TierName; reason: string };
  reasons: string[];
  document: PolicyDocument;
}

const NEEDS: Record<CodeSource | Concern, [least: TierName, reason: string]> = {
  own: ['process', 'Your own code needs protection from mistakes, and the lightest tier gives that.'],
  dependencies: ['container', "Install scripts are strangers' code, so they get limits on memory and processes too."],
  agent: [
    'gvisor',
    'Anyone who writes a page or an issue can steer the agent, so it needs a wall that is hard to break.',
  ],
  stranger: ['microvm', 'The whole repository may be hostile, so it should get a virtual machine of its own.'],
  accidents: [
    'process',
    'On every tier, commands work on a copy, mass deletions wait for you, and undo brings files back.',
  ],
  leaks: ['process', 'On every tier, keys stay outside and nothing connects but to the sites that you allow.'],
  packages: [
    'container',
    'Installed packages stay inside the sandbox, and a hook that one plants waits for your review.',
  ],
  kernel: [
    'gvisor',
    'One flaw in Linux can let code out of Process or Container. gVisor and MicroVM add a second wall.',
  ],
};

const ADDS: Record<TierName, string> = {
  process: 'It needs only bubblewrap.',
  container: 'It adds enforced limits on memory, processors and processes.',
  gvisor: 'It is safer, since it keeps most flaws in Linux out of reach.',
  microvm: 'It is the safest: a virtual machine, which can also be on another computer.',
};

/** Each restriction that some answer adds, by its key. */
export const HARDENINGS = {
  'network.unlisted': 'block',
  'files.hold': '**',
  'alerts.stopOnSerious': true,
  'limits.memory': '4g',
  'limits.processes': 2048,
} as const;

function policyFor(
  { code, concerns, presets = [] }: Situation,
  tier: TierName | undefined,
  reasons: string[],
): PolicyDocument {
  const document: PolicyDocument = { version: 1, ...(tier && { tier }), network: { presets: [...presets] } };
  if (presets.length > 0)
    reasons.push(`Your package managers (${presets.join(', ')}) can download, but not publish or push.`);
  if (code === 'stranger') {
    document.network = { ...document.network, unlisted: HARDENINGS['network.unlisted'] };
    document.files = { hold: [HARDENINGS['files.hold']] };
    reasons.push('Other sites are blocked without asking, and every changed file waits for your review.');
  }
  if (code === 'stranger' || (code !== 'own' && concerns.includes('leaks'))) {
    document.alerts = { stopOnSerious: HARDENINGS['alerts.stopOnSerious'] };
    reasons.push('The sandbox stops at the first serious alert, such as a search for keys.');
  }
  if (tier !== 'process' && (code !== 'own' || concerns.includes('accidents'))) {
    document.limits = { memory: HARDENINGS['limits.memory'], processes: HARDENINGS['limits.processes'] };
    reasons.push('Limits on memory and processes keep a runaway command from freezing your computer.');
  }
  return document;
}

/** The lightest working tier that meets the need, else the strongest that works, with a policy to match. */
export function advise(situation: Situation): Advice {
  const needs = [situation.code, ...situation.concerns].map((id) => NEEDS[id]);
  const rank = Math.max(...needs.map(([least]) => TIER_NAMES.indexOf(least)));
  const ideal = TIER_NAMES[rank] ?? 'microvm';
  const working = TIER_NAMES.filter((name) => situation.available.includes(name));
  const enough = working.find((name) => TIER_NAMES.indexOf(name) >= rank);
  const tier = enough ?? working.at(-1);

  const reasons = needs.map(([, reason]) => reason);
  if (enough && enough !== ideal) reasons.push('A lighter tier would do, but is not set up here.');
  const document = policyFor(situation, tier, reasons);
  return { tier, ...(!enough && { better: { tier: ideal, reason: ADDS[ideal] } }), reasons, document };
}
