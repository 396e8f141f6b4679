// The CLI, the extension and its pages import this table, so it imports no backend and nothing of Node's.
import type { GuestTraits } from '../guest-link/protocol';
import { TIER_NAMES, type TierName } from '../policy/types';

export type BackendName = 'bubblewrap' | 'docker' | 'ssh-host';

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
    guest: { tracesCalls: true, flushesCopy: false, guessesHoles: true },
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

/** In the order in which they are tried: the lightest first. */
export const AUTOMATIC_TIERS = TIER_NAMES.filter((name) => TRAITS[name].automatic);
