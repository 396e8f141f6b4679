import { createHmac } from 'node:crypto';
import type { NetworkRule } from '../policy/types';

/** The lines of a `known_hosts` file for the hosts that rules name, without the other hosts that share those lines. */
export function knownHostsFor(text: string, rules: NetworkRule[]): string {
  const names = rules.flatMap(({ host, port }) => (port === undefined ? [] : port === 22 ? host : `[${host}]:${port}`));
  const lines = text.split('\n').flatMap((line) => {
    const [, marker = '', hosts = '', key] = /^(@\S+\s+)?([^#\s]\S*)\s+(\S+\s+\S+)/.exec(line) ?? [];
    const named = names.filter((name) => hosts.split(',').some((entry) => isEntryFor(entry, name)));
    return named.map((name) => `${marker}${name} ${key}\n`);
  });
  return [...new Set(lines)].join('');
}

function isEntryFor(entry: string, name: string): boolean {
  const [, salt, hash] = /^\|1\|([^|]+)\|(.+)$/.exec(entry) ?? [];
  if (salt === undefined) return entry.toLowerCase() === name;
  return createHmac('sha1', Buffer.from(salt, 'base64')).update(name).digest('base64') === hash;
}
