import * as z from 'zod';
import { TIER_NAMES, type TierName } from '../../values';
import type { Given, Merged } from '../row';
import { exact, ordered } from '../singles';

export const TIER_AND_IMAGE = {
  tier: ordered({
    label: 'Tier',
    help: 'How strongly commands are kept from your computer. MicroVM is the safest, and Process the fastest. If the tier is not set up, no command runs.',
    hover: 'Where commands run, from the lightest boundary to the strongest.',
    choices: Object.fromEntries(TIER_NAMES.map((tier) => [tier, tier])) as Record<TierName, string>,
    loosestFirst: TIER_NAMES,
    alwaysLocked: true,
    loosened: (next, now) => [
      'high',
      `Run commands on ${next ? `the less safe ${next}` : 'any'} tier instead of ${now}.`,
    ],
    restart: ({ asked }) => asked && `the ${asked} tier`,
  }),
  image: exact({
    label: 'Image',
    help: 'Where the sandbox gets its tools: a container image, or the word `host` for those on your computer.',
    hover: '"host" shows your computer\'s tools read-only. Anything else names a container image.',
    example: 'host or node:22',
    schema: z.string().regex(/^\w[\w.:/@+-]{0,511}$/, 'Write "host", or an image such as "node:22".'),
    changed: (next) => [
      'medium',
      `Take the sandbox's tools from ${next === 'host' ? 'your computer' : next ? `the image ${next}` : 'the default image'}.`,
    ],
    restart: 'another image',
  }),
};

const sshTarget = z
  .string()
  .regex(/^[\w[][\w.@:%/[\]+-]{0,254}$/, 'Write "user@host", a name from your SSH configuration, or "local".');

const microvmHost = exact({
  label: 'MicroVM machine',
  help: 'The Linux machine with KVM that runs the microVM: an SSH login, or `local` for your computer. Of several, the first that works is used.',
  hover: 'The Linux machine with KVM, as an SSH target or "local". With a list, the first that works.',
  example: 'user@builder',
  control: 'words',
  schema: z.union([sshTarget, z.array(sshTarget).max(64)]),
  changed: (next) => [
    'high',
    `Log in to ${String(next ?? 'your default microVM machine')} with your SSH keys and copy the project there.`,
  ],
  restart: ({ running }) => (running === 'microvm' ? 'another host' : undefined),
});

export const MICROVM = {
  // A file holds one host or a list, and the merged policy always a list.
  'microvm.host': {
    ...microvmHost,
    inPolicy: 'microvm.hosts' as const,
    merge(given: Given<string | string[]>[], userHome: string): Merged<string[]> {
      const { value = [], origins } = microvmHost.merge(given, userHome);
      return { value: [value].flat(), origins };
    },
    asWritten: (hosts: string[]): unknown => (hosts.length > 1 ? hosts : hosts[0]),
  },
};
