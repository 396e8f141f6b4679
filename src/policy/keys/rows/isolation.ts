import * as z from 'zod';
import { TIER_NAMES, type TierName } from '../../values';
import type { Given, Merged } from '../row';
import { exact, ordered } from '../singles';

export const TIER_AND_IMAGE = {
  tier: ordered({
    label: 'Tier',
    help: 'Where commands run. If that tier is not there, they do not run.',
    hover: 'Where commands run, from the lightest boundary to the strongest.',
    choices: Object.fromEntries(TIER_NAMES.map((tier) => [tier, tier])) as Record<TierName, string>,
    loosestFirst: TIER_NAMES,
    loosened: (next, now) => ['high', `Run commands on ${next ? `the weaker ${next}` : 'any'} tier instead of ${now}.`],
    restart: ({ asked }) => asked && `the ${asked} tier`,
  }),
  image: exact({
    label: 'Image',
    help: "`host` shows this machine's tools read-only. Anything else names a container image.",
    hover: '"host" shows this machine\'s tools read-only. Anything else names a container image.',
    example: 'host or node:22',
    schema: z.string().regex(/^\w[\w.:/@+-]{0,511}$/, 'Write "host", or an image such as "node:22".'),
    changed: (next) => ['medium', `Take the sandbox's tools from ${next ? `the image ${next}` : 'the default image'}.`],
    restart: 'another image',
  }),
};

const sshTarget = z
  .string()
  .regex(/^[\w[][\w.@:%/[\]+-]{0,254}$/, 'Write "user@host", a name from your SSH configuration, or "local".');

const microvmHost = exact({
  label: 'MicroVM host',
  help: 'A Linux machine with KVM, as an SSH target or `local`. Of several, the first that works is used.',
  hover: 'The Linux machine with KVM, as an SSH target or "local". With a list, the first that works.',
  example: 'user@builder',
  control: 'words',
  schema: z.union([sshTarget, z.array(sshTarget).max(64)]),
  changed: (next) => [
    'high',
    `Log in to ${String(next ?? 'your default microVM host')} with your SSH keys and copy the project there.`,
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
