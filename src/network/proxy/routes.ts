import type { Readable } from 'node:stream';
import type { Environment } from '../../base/paths';
import type { Allowed } from '../../policy/rules/rules';
import { companyProxyFor } from './company-proxy';
import type { Dialler, Route } from './dial';
import type { Header } from './http/headers';
import { Recent } from '../../base/recent';
import { extraBundles } from './tls/trust';
import { Upstream } from './http/upstream';

const MAX_FETCHED_BYTES = 4 * 1024 * 1024;
const FETCH_MS = 15_000;

type Permission = Pick<Allowed, 'host' | 'port' | 'privateAddress'> & Partial<Pick<Allowed, 'rule'>>;

export interface Fetched {
  status: number;
  headers: Header[];
  body: string;
}

/** Turns a decision into a way to the origin. */
export class Routes {
  private readonly upstreams = new Recent<string, Upstream>(256);

  constructor(private readonly dialler: Dialler) {}

  to(env: Environment, { host, port, privateAddress, rule }: Permission, carries: Route['carries']): Route {
    return {
      host,
      port,
      carries,
      allowPrivate: privateAddress === 'yes' || (privateAddress === 'with-certificate' && carries === 'tls'),
      unlisted: rule?.source === 'unlisted',
      proxy: companyProxyFor(env, host, port, carries === 'http'),
      extraRoots: extraBundles(env),
    };
  }

  upstream(route: Route): Upstream {
    return this.upstreams.obtain(JSON.stringify(route), () => new Upstream(this.dialler, route));
  }

  /** As far as is known. A client is then spared HTTP/2 that would only be translated. */
  isHttp1Only({ host, port }: Permission): boolean {
    return [...this.upstreams.values()].some(
      ({ route, http1Only }) => http1Only && route.host === host && route.port === port,
    );
  }

  /** Reads a page for the host's own use, from a registry that the user configured. Never for a sandbox's URL. */
  async fetchText(env: Environment, url: URL, headers: Header[]): Promise<Fetched> {
    const tls = url.protocol === 'https:';
    const permission = {
      host: url.hostname,
      port: Number(url.port) || (tls ? 443 : 80),
      privateAddress: 'yes',
    } as const;
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(), FETCH_MS);
    try {
      const {
        status,
        body,
        headers: received,
      } = await this.upstream(this.to(env, permission, tls ? 'tls' : 'http')).send({
        http2: false,
        method: 'GET',
        path: url.pathname + url.search,
        authority: url.host,
        headers: tls ? headers : headers.filter(([name]) => name.toLowerCase() !== 'authorization'),
        bodyFailed() {},
        over: over.signal,
      });
      return { status, headers: received, body: body ? await readStart(body) : '' };
    } finally {
      clearTimeout(timer);
      over.abort();
    }
  }
}

async function readStart(body: Readable): Promise<string> {
  let text = '';
  for await (const chunk of body.setEncoding('utf8')) {
    text += chunk as string;
    if (text.length > MAX_FETCHED_BYTES) break;
  }
  return text;
}
