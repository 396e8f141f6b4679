import { isIP } from 'node:net';
import { unescape } from 'node:querystring';
import type { Environment } from '../../base/paths';
import { isInRange } from '../access/addresses';
import { refusals } from '../access/refusal';

export interface CompanyProxy {
  host: string;
  port: number;
  tls: boolean;
  /** The value of `Proxy-Authorization`. */
  authorization?: string;
}

/** The proxy that the user's own environment names for a destination. Throws when that setting cannot be used. */
export function companyProxyFor(
  env: Environment,
  host: string,
  port: number,
  plainHttp: boolean,
): CompanyProxy | undefined {
  const read = (name: string): string | undefined => env[name] || env[name.toUpperCase()] || undefined;
  const schemes = plainHttp ? ['http', 'all', 'https'] : ['https', 'all', 'http'];
  const setting = schemes.map((scheme) => read(`${scheme}_proxy`)).find(Boolean);
  const exempt = (read('no_proxy') ?? '').toLowerCase().split(/[\s,]+/);
  if (!setting || exempt.some((entry) => exempts(entry, host, port))) return undefined;

  const url = URL.parse(setting.includes('://') ? setting : `http://${setting}`);
  // The setting may hold a password, so the refusal does not quote it.
  if (!url || !['http:', 'https:'].includes(url.protocol)) throw refusals.proxySetting();
  const tls = url.protocol === 'https:';
  const credentials = `${unescape(url.username)}:${unescape(url.password)}`;
  return {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port) || (tls ? 443 : 80),
    tls,
    authorization: url.username ? `Basic ${Buffer.from(credentials).toString('base64')}` : undefined,
  };
}

/** As curl reads `NO_PROXY`: a name covers the names below it, and a range covers addresses given as such. */
function exempts(entry: string, host: string, port: number): boolean {
  if (entry === '*' || entry === host) return true;
  if (entry.includes('/')) return isIP(host) !== 0 && isInRange(host, entry);
  const [, name = '', onlyPort] = /^(?:\*?\.)?(.*?)\.?(?::(\d+))?$/.exec(entry) ?? [];
  if (name === '' || (onlyPort && Number(onlyPort) !== port)) return false;
  return host === name || host.endsWith(`.${name}`);
}
