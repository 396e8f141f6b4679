// The CLI, the extension and its pages import this table, so it imports no backend and nothing of Node's.
import type { GuestTraits } from '../guest-link/protocol';
import { TIER_NAMES, type Policy, type TierName } from '../policy/types';

export type BackendName = 'bubblewrap' | 'docker' | 'ssh-host' | 'kubernetes';

export interface TierTraits {
  title: string;
  /** How safe it is beside the others, in a few words. */
  boundary: string;
  backend: BackendName;
  /** What answers a command's system calls. */
  kernel: 'shared' | 'gvisor' | 'own';
  /** It needs no set-up, so it may be tried when no tier is chosen. */
  automatic: boolean;
  /** It runs on a host that the policy names. Such a host can be slow to answer, and errors may quote it. */
  needsHost: boolean;
  /** It always runs on this machine, with this machine's tools, and so takes no image. */
  alwaysLocal: boolean;
  /** The runtime that a container engine must have, where its usual one will not do. */
  runtime?: string;
  /** A process can open its neighbours' descriptors, so the guest must first seal its stream. */
  exposesDescriptors: boolean;
  /** A cgroup around the sandbox counts its processes. Under gVisor it would count that kernel's own threads. */
  cgroupCountsProcesses: boolean;
  /** Its runtime keeps what is written to the system to itself, and drops it at the end. */
  dropsSystem?: boolean;
  guest: GuestTraits;
}

export const TRAITS: Record<TierName, TierTraits> = {
  process: {
    title: 'Process',
    boundary: 'The lightest. Good against mistakes',
    backend: 'bubblewrap',
    kernel: 'shared',
    automatic: true,
    needsHost: false,
    alwaysLocal: true,
    exposesDescriptors: false,
    cgroupCountsProcesses: true,
    guest: { tracesCalls: false, flushesCopy: false, guessesHoles: false },
  },
  container: {
    title: 'Container',
    boundary: 'A little safer: the walls of a Docker container',
    backend: 'docker',
    kernel: 'shared',
    automatic: true,
    needsHost: false,
    alwaysLocal: false,
    exposesDescriptors: false,
    cgroupCountsProcesses: true,
    guest: { tracesCalls: false, flushesCopy: false, guessesHoles: false },
  },
  gvisor: {
    title: 'gVisor',
    boundary: 'Much safer: commands never talk to your kernel',
    backend: 'docker',
    kernel: 'gvisor',
    automatic: false,
    needsHost: false,
    alwaysLocal: false,
    runtime: 'runsc',
    exposesDescriptors: true,
    dropsSystem: true,
    cgroupCountsProcesses: false,
    guest: { tracesCalls: true, flushesCopy: false, guessesHoles: true, sparesFileCalls: true },
  },
  microvm: {
    title: 'MicroVM',
    boundary: 'The safest: a virtual machine of its own',
    backend: 'ssh-host',
    kernel: 'own',
    automatic: false,
    needsHost: true,
    alwaysLocal: false,
    exposesDescriptors: false,
    cgroupCountsProcesses: false,
    guest: { tracesCalls: false, flushesCopy: true, guessesHoles: false },
  },
};

type Placing = Pick<Policy, 'kubernetes'>;

/** Any key of `kubernetes` moves every tier that can move. */
export function isOnCluster(tier: TierName, policy: Placing | undefined): boolean {
  const { runtimeClasses = {}, ...rest } = policy?.kubernetes ?? {};
  return !TRAITS[tier].alwaysLocal && Object.values({ ...runtimeClasses, ...rest }).some(Boolean);
}

/** A tier's row, for where this policy runs it. */
export function traitsOf(tier: TierName, policy: Placing | undefined): TierTraits {
  const own = TRAITS[tier];
  if (!isOnCluster(tier, policy)) return own;
  // A node can go at any moment, and its page cache with it.
  return { ...own, backend: 'kubernetes', needsHost: true, guest: { ...own.guest, flushesCopy: true } };
}

/** Where a tier runs, in words that follow "Runs". They may quote the policy. */
export function placeOfTier(tier: TierName, policy: Pick<Policy, 'kubernetes' | 'microvm'>): string {
  const { context, namespace } = policy.kubernetes;
  const [host = 'a machine that you name'] = policy.microvm.hosts;
  return {
    bubblewrap: 'on your computer',
    docker: 'in your Docker engine',
    'ssh-host': `on ${host === 'local' ? 'your computer' : host}`,
    kubernetes: `on ${context ? `the cluster ${context}` : 'your current cluster'}${namespace ? `, in ${namespace}` : ''}`,
  }[traitsOf(tier, policy).backend];
}

/** In the order in which they are tried: the lightest first. Whoever names a cluster means it to be used. */
export function automaticTiers(policy: Placing): TierName[] {
  const all = TIER_NAMES.filter((name) => TRAITS[name].automatic);
  const moved = all.filter((name) => isOnCluster(name, policy));
  return moved.length > 0 ? moved : all;
}

/** The chosen tier, or else the first that is tried. */
export function firstTier(policy: Placing & Pick<Policy, 'tier'>): TierName {
  return policy.tier ?? automaticTiers(policy)[0]!;
}

/** Where a workspace's sandbox may have left something: in a tier's usual backend, or on a cluster. */
export type Site = TierName | 'kubernetes';

export function siteOf(tier: TierName, policy: Placing): Site {
  return isOnCluster(tier, policy) ? 'kubernetes' : tier;
}
