import type { Row } from './row';
import { ALERTS } from './rows/alerts';
import { FILES } from './rows/files';
import { MICROVM, TIER_AND_IMAGE } from './rows/isolation';
import { KUBERNETES } from './rows/kubernetes';
import { LIMITS } from './rows/limits';
import { NETWORK } from './rows/network';
import { PORTS } from './rows/ports';
import { SYSTEM } from './rows/system';
import { VARIABLES } from './rows/variables';

/** Every key of a policy, in the order in which a policy is printed. */
export const TABLE = {
  ...TIER_AND_IMAGE,
  ...NETWORK,
  ...FILES,
  ...VARIABLES,
  ...PORTS,
  ...SYSTEM,
  ...LIMITS,
  ...MICROVM,
  ...KUBERNETES,
  ...ALERTS,
};

export type Table = typeof TABLE;
export type Key = keyof Table;
export type SectionOf<Path> = Path extends `${infer Section}.${string}` ? Section : never;

/** The objects that a file groups its keys in, and what a text editor shows over each. */
export const SECTIONS: Record<SectionOf<Key>, string> = {
  network: 'What the sandbox may connect to. With no rule, nothing.',
  files: 'How the project reaches the sandbox, and what comes back.',
  env: "The sandbox's variables. Yours stay outside unless listed.",
  ports: 'Ports that connect the sandbox and your computer, at localhost only.',
  system: 'Root, system packages and Docker, inside the sandbox. All are off by default.',
  limits: 'An absent limit is no limit.',
  microvm: 'For the microvm tier.',
  kubernetes: 'With any of these keys, the container, gvisor and microvm tiers are pods on a cluster.',
  alerts: 'What happens when a command tries to get out.',
};

/** The headings of the policy editor, in its order. */
export const HEADINGS: { id: string; title: string; rows: Record<string, Row> }[] = [
  { id: 'network', title: 'Network', rows: NETWORK },
  { id: 'files', title: 'Files', rows: FILES },
  { id: 'secrets', title: 'Secrets and variables', rows: VARIABLES },
  { id: 'ports', title: 'Ports', rows: PORTS },
  { id: 'isolation', title: 'Isolation', rows: { ...TIER_AND_IMAGE, ...MICROVM } },
  { id: 'kubernetes', title: 'Kubernetes', rows: KUBERNETES },
  { id: 'system', title: 'System', rows: SYSTEM },
  { id: 'limits', title: 'Limits', rows: LIMITS },
  { id: 'alerts', title: 'Alerts', rows: ALERTS },
];
