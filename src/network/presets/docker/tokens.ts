import { Recent } from '../../../base/recent';
import { tableOf, textOf } from '../../../policy/text/loose-data';
import type { FetchText, Registry } from '../ecosystem';

/** The shortest life that a registry may give a token is a minute. */
const KEPT_MS = 45_000;
const PULL = /^\/v2\/(?:([a-z\d][a-z\d._/-]{0,254})\/(?:manifests|blobs|tags|referrers)\/[\w.:+-]+(?:\?.*)?)?$/;

/**
 * Does a registry's sign-in for the sandbox, which then needs neither the login nor the site that issues tokens. A token
 * is good for pulling one repository, and stays outside too.
 */
export class PullTokens {
  private readonly kept = new Recent<string, { until: number; value: Promise<string | undefined> }>(256);

  /** The `Authorization` for a request that reads an image, or that asks whether this is a registry. */
  async authorization(registry: Registry, target: string, fetchText: FetchText): Promise<string | undefined> {
    const [matched, repository] = PULL.exec(target) ?? [];
    if (!matched || registry.url.protocol !== 'https:') return undefined;
    const { href } = registry.url;
    const challenge = await this.keep(`challenge ${href}`, async () => {
      const { status, headers } = await fetchText(`${href}v2/`);
      return status === 401 ? headers?.find(([name]) => name.toLowerCase() === 'www-authenticate')?.[1] : undefined;
    });
    if (!challenge) return undefined;
    const login = await this.keep(`login ${href}`, async () => registry.login?.());
    if (!/^bearer\s/i.test(challenge)) return login;
    return this.keep(`token ${href} ${repository ?? ''}`, async () => {
      const issuer = issuerOf(challenge, repository);
      if (!issuer) return undefined;
      // A login that has run out must not keep public images away.
      return (login && (await fetchToken(issuer, fetchText, login))) || fetchToken(issuer, fetchText);
    });
  }

  private keep(key: string, find: () => Promise<string | undefined>): Promise<string | undefined> {
    const known = this.kept.get(key);
    if (known && known.until > Date.now()) return known.value;
    const entry = { until: Date.now() + KEPT_MS, value: find() };
    entry.value.catch(() => (entry.until = 0));
    this.kept.set(key, entry);
    return entry.value;
  }
}

function issuerOf(challenge: string, repository?: string): URL | undefined {
  const field = (name: string): string | undefined => new RegExp(`[\\s,]${name}="([^"]*)"`, 'i').exec(challenge)?.[1];
  const [realm = '', service] = [field('realm'), field('service')];
  if (!realm.startsWith('https://') || !URL.canParse(realm)) return undefined;
  const issuer = new URL(realm);
  if (service) issuer.searchParams.set('service', service);
  if (repository) issuer.searchParams.set('scope', `repository:${repository}:pull`);
  return issuer;
}

async function fetchToken(issuer: URL, fetchText: FetchText, login?: string): Promise<string | undefined> {
  const { status, body } = await fetchText(issuer.href, login ? { authorization: login } : undefined);
  if (status !== 200) return undefined;
  try {
    const answer = tableOf(JSON.parse(body));
    const token = textOf(answer.token) || textOf(answer.access_token);
    return token && /^[\x21-\x7e]+$/.test(token) ? `Bearer ${token}` : undefined;
  } catch {
    return undefined;
  }
}
