import { parse } from 'tldts';
import { canonicalHost, isAddress, isLocalhost, isWildcard, splitAuthority } from './names';

export const SCHEME_PORTS = new Map(
  Object.entries({ ssh: 22, git: 9418, postgres: 5432, postgresql: 5432, mysql: 3306 }),
);

export type HostPattern = { host: string; port?: number };

/** Whether strangers can register names directly below this one, as with `com`, `co.uk` and `github.io`. */
function isPublicSuffix(name: string): boolean {
  const { publicSuffix, isIcann, isPrivate } = parse(`x.${name}`, {
    allowPrivateDomains: true,
    validateHostname: false,
  });
  return Boolean(isIcann || isPrivate) && (publicSuffix ?? '').length >= name.length;
}

/** Reads a host as a person types it: in any case, with a port, or as a pasted URL. A problem shows the right form. */
export function readHostPattern(typed: string, list: 'allow' | 'deny'): HostPattern | { problem: string } {
  const [, scheme, authority = '', rest = ''] =
    /^(?:([a-z][a-z\d+.-]*):\/\/)?([^/?#]*)(.*)$/is.exec(typed.trim()) ?? [];
  if (authority.includes('@')) {
    return { problem: 'A rule holds no user name or password. Write the site alone, and put a token under "secrets".' };
  }
  const split = splitAuthority(authority);
  if (isAddress(authority) || isAddress(split?.host ?? '')) {
    return {
      problem:
        'Rules name sites, not addresses. Write its name. For a service on your computer, add its port to "ports.host".',
    };
  }
  if (split?.host === '*')
    return {
      problem: 'There is no rule for every site. List the sites, such as "example.com", or set "network.unlisted".',
    };
  const wildcard = isWildcard(authority);
  const name = split && canonicalHost(wildcard ? split.host.slice(2) : split.host);
  if (!name)
    return { problem: 'This is not the name of a site. Write "example.com", "*.example.com" or "example.com:5432".' };
  if (list === 'allow' && isLocalhost(name)) {
    return { problem: 'That is your computer. To allow a service on it, add its port to "ports.host".' };
  }
  if (list === 'allow' && wildcard && isPublicSuffix(name)) {
    return { problem: `Anyone can get a name under ${name}. Name the site itself, such as "example.${name}".` };
  }

  const host = wildcard ? `*.${name}` : name;
  const lowered = scheme?.toLowerCase() ?? 'https';
  const port = split.port ?? SCHEME_PORTS.get(lowered);
  if (port === undefined && !/^(?:http|ws)s?$/.test(lowered))
    return { problem: `Name the port, as in "${host}:1234".` };
  if (rest !== '' && rest !== '/') {
    // Dropping the path would grant the whole host to someone who asked for one page.
    const whole = port === undefined ? host : `${host}:${port}`;
    const part = `${rest.replace(/[?#].*/s, '').replace(/[/*]+$/, '')}/**`;
    return {
      problem: `Write "${whole}" for the whole site. For a part of it, also put "${part}" in the rule's paths.`,
    };
  }
  return port === undefined ? { host } : { host, port };
}
