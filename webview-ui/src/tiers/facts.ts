import type { TierName } from '../../../src/policy/types';

export interface Layer {
  name: string;
  /** A `shared` layer is enforced by your computer's kernel. An `own` one stands in front of it. */
  kind: 'shared' | 'own';
}

export interface TierFacts {
  icon: string;
  /** How it ranks. It comes first. */
  safety: string;
  summary: string;
  /** Between the code and your computer's kernel, nearest to the code first. */
  layers: Layer[];
  stops: string[];
  leaves: string[];
  cost: string;
}

export const EVERY_TIER =
  'Every tier keeps your keys outside, checks all traffic and has undo. Each is harder to break out of than the one before.';

export const TIER_FACTS: Record<TierName, TierFacts> = {
  process: {
    icon: 'terminal',
    safety: 'Basic safety.',
    summary: 'The fastest, and enough for your own code.',
    layers: [
      { name: 'System call filter', kind: 'shared' },
      { name: 'Separate view', kind: 'shared' },
    ],
    stops: ['Accidents and leaked keys', 'Planted commands and install scripts'],
    leaves: ['Attacks on a flaw in Linux', 'Spying through the processor', 'Runaway memory use, on some systems'],
    cost: 'Native speed. Needs bubblewrap, on Linux or WSL.',
  },
  container: {
    icon: 'package',
    safety: 'A little safer.',
    summary: 'Adds firm limits, and runs any image.',
    layers: [
      { name: 'System call filter', kind: 'shared' },
      { name: 'Separate view', kind: 'shared' },
      { name: 'Resource limits', kind: 'shared' },
    ],
    stops: ['All that Process stops', 'Runaway use of memory, processors and processes'],
    leaves: ['Attacks on a flaw in Linux', 'Spying through the processor'],
    cost: 'Close to native speed. Needs Docker.',
  },
  gvisor: {
    icon: 'shield',
    safety: 'Much safer.',
    summary: 'A second wall, for agents that read the web.',
    layers: [
      { name: 'gVisor kernel', kind: 'own' },
      { name: 'System call filter', kind: 'shared' },
      { name: 'Separate view, limits', kind: 'shared' },
    ],
    stops: ['All that Container stops', 'Most attacks on a flaw in Linux'],
    leaves: ['A flaw in gVisor together with one in Linux', 'Spying through the processor'],
    cost: 'Work on many small files is several times slower. Needs Docker and runsc.',
  },
  microvm: {
    icon: 'vm',
    safety: 'The safest.',
    summary: 'A virtual machine, for code that may be hostile.',
    layers: [
      { name: 'Its own Linux kernel', kind: 'own' },
      { name: 'Virtual machine', kind: 'own' },
      { name: 'System call filter', kind: 'shared' },
    ],
    stops: ['All that Container stops', 'Attacks on a flaw in Linux'],
    leaves: ['A flaw in KVM or Firecracker', 'Spying through the processor'],
    cost: 'Reserves its memory and uses its own tools. Needs a Linux machine with KVM.',
  },
};

/** What differs when the tier is a pod. */
export const ON_CLUSTER: Partial<Record<TierName, Partial<TierFacts>>> = {
  container: {
    stops: ['All that Process stops', 'Runaway use of memory and processors'],
    cost: 'Each command crosses the network. Needs kubectl.',
  },
  gvisor: { cost: "Work on many small files is several times slower. Needs gVisor's RuntimeClass." },
  microvm: { cost: 'Slower to start. Needs a RuntimeClass of virtual machines, such as Kata.' },
};
