const MAX_NAME = 253;
const LABEL = /^[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?$/;
/** ASCII that no name holds. The URL parser would decode `%2e`, drop a tab, or read `@` and `/` as the name's end. */
const FOREIGN_ASCII = /[^a-zA-Z0-9._\-\u{a1}-\u{10ffff}]/u;

function parsedHost(text: string): string | undefined {
  try {
    return new URL(`http://${text}/`).hostname;
  } catch {
    return undefined;
  }
}

/** Whether a resolver could read the text as an address: IPv6, or IPv4 in any spelling, such as `0x7f.1` or `2130706433`. */
export function isAddress(text: string): boolean {
  if (text.includes(':')) {
    const bare = text.replace(/^\[(.*)\]$/, '$1').replace(/%[\w.-]+$/, '');
    return /^[\da-f:.]+$/i.test(bare) && parsedHost(`[${bare}]`) !== undefined;
  }
  return !FOREIGN_ASCII.test(text) && /^\d+\.\d+\.\d+\.\d+$/.test(parsedHost(text) ?? '');
}

/**
 * The one spelling of a host name that is matched, logged and dialled: lower case, Punycode, no trailing dot.
 * Undefined for anything that is not a name, addresses included.
 */
export function canonicalHost(text: string): string | undefined {
  if (text.length > 4 * MAX_NAME || FOREIGN_ASCII.test(text)) return undefined;
  const name = parsedHost(text)?.replace(/\.$/, '');
  if (!name || name.length > MAX_NAME || /(?:^|\.)\d+$/.test(name)) return undefined;
  return name.split('.').every((label) => LABEL.test(label)) ? name : undefined;
}

/** `name` is canonical. */
export function isLocalhost(name: string): boolean {
  return name === 'localhost' || name.endsWith('.localhost');
}

export function isWildcard(pattern: string): boolean {
  return pattern.startsWith('*.');
}

/** Both are canonical. `*` is one or more labels. `host` may itself be a pattern, to ask whether `pattern` covers it. */
export function hostMatches(pattern: string, host: string): boolean {
  return pattern === host || (isWildcard(pattern) && host.endsWith(pattern.slice(1)));
}

/** Whether some name fits both of these canonical names or patterns. */
export function hostsOverlap(a: string, b: string): boolean {
  return hostMatches(a, b) || hostMatches(b, a);
}

export function isPort(port: number): boolean {
  return Number.isInteger(port) && port >= 1 && port <= 65535;
}

/** Splits `name`, `name:port` or `[address]:port`, as in a CONNECT line or a Host header. The host is left as written. */
export function splitAuthority(text: string): { host: string; port?: number } | undefined {
  const [, host, port] = /^(\[[^\]]*\]|[^:[\]]+)(?::(\d{1,5}))?$/.exec(text) ?? [];
  if (host === undefined) return undefined;
  if (port === undefined) return { host };
  return isPort(Number(port)) ? { host, port: Number(port) } : undefined;
}
