import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { printable } from '../../../base/text';
import { canonicalHost, splitAuthority } from '../../../policy/rules/names';
import type { Allowed } from '../../../policy/rules/rules';
import { Broker, type Filled } from '../../secrets/broker';
import { keyAwaited, MaskedTraffic } from '../../secrets/dotenv';
import { misplacedIn } from '../../secrets/misplaced';
import { restoreLinks } from '../../secrets/urls';
import type { Client, Secret } from '../../access/client';
import { disguisesOf, type HttpRequest } from '../../access/decision';
import { connectionFailure } from '../dial';
import type { Answer, Exchange } from './exchange';
import { basicParts, endToEnd, valuesOf, without, type Header } from './headers';
import { isHostOf, LeakCheck, type Decoy } from '../../secrets/leaks';
import { LIMITS } from '../limits';
import type { Permits } from '../../access/permits';
import { Refusal, refusals } from '../../access/refusal';
import type { Routes } from '../routes';
import { splice } from '../streams';

const METHOD_OVERRIDES = ['x-http-method-override', 'x-http-method', 'x-method-override'];
const PATH_OVERRIDES = ['x-original-url', 'x-rewrite-url'];

/** Where a connection leads. `host` is as the sandbox spelt it. */
export interface Destination {
  host: string;
  port: number;
  tls: boolean;
}

/** Splits a whole URL without normalising it, so that the path that is judged is the path that is sent. */
export function splitUrl(target: string): (Destination & { authority: string; path: string }) | undefined {
  const [, scheme, authority = '', rest = ''] = /^(https?):\/\/([^/?#]*)(.*)$/is.exec(target) ?? [];
  const parts = splitAuthority(authority);
  if (!scheme || !parts) return undefined;
  const tls = scheme.toLowerCase() === 'https';
  const path = rest.startsWith('/') ? rest : `/${rest}`;
  return { host: parts.host, port: parts.port ?? (tls ? 443 : 80), tls, authority, path };
}

/** Judges each HTTP request, and carries the allowed ones to their origin. */
export class Requests {
  private readonly broker = new Broker();
  private underWay = 0;

  constructor(
    private readonly routes: Routes,
    private readonly permits: Permits,
    private readonly decoys: () => Decoy[],
  ) {}

  serve(client: Client, destination: Destination, exchange: Exchange): void {
    const { host, port } = destination;
    const attempt = {
      host,
      port,
      method: exchange.method,
      path: splitUrl(exchange.target)?.path ?? exchange.target,
      plain: !destination.tls,
      upgrade: exchange.upgrade !== undefined,
      overrides: METHOD_OVERRIDES.flatMap((name) => valuesOf(exchange.headers, name)),
    };
    let failed = false;
    const fail = (error: unknown): void => {
      const refusal = error instanceof Refusal ? error : connectionFailure(printable(host, 255), error);
      // A client that hung up is owed nothing, but what it tried is still journalled.
      if (failed || (exchange.over.aborted && !refusal.traits.severity)) return;
      failed = true;
      void client.refused(refusal, attempt).then((text) => exchange.refuse(refusal.traits.status, text));
    };
    if (exchange.over.aborted) return;
    if (this.underWay >= LIMITS.requests) return fail(refusals.busy());
    this.underWay++;
    // A request that its client gave up may still be waiting for the user, a secret or a dial.
    const over = once(exchange.over, 'abort');
    void this.carry(client, destination, attempt, exchange, fail)
      .catch(fail)
      .then(() => over)
      .finally(() => this.underWay--);
  }

  private async carry(
    client: Client,
    { tls }: Destination,
    attempt: HttpRequest,
    exchange: Exchange,
    fail: (error: unknown) => void,
  ): Promise<void> {
    const { method, path } = attempt;
    const name = canonicalHost(attempt.host) ?? printable(attempt.host, 255);
    // Before the rules, so that a theft is reported as one even when its destination is not allowed.
    const leaks = new LeakCheck(name, tls, this.decoys(), client.secrets());
    leaks.text([attempt.host, path, ...exchange.headers.flat().map(withBasicDecoded)].join('\n'));
    if (!/^\/[\x21-\x7e\x80-\xff]*$/.test(path) || path.includes('#') || method === 'CONNECT') {
      throw refusals.malformed("a request's target is not a path");
    }
    if (method.length > LIMITS.methodLength) throw refusals.malformed("a request's method is too long");

    const carried = tls && attempt.port === 443 ? keyAwaited(client, name, exchange.headers) : undefined;
    const decision = await client.judge(attempt, carried);
    if (!decision.allowed) throw refusals.byRule(decision, carried);
    const { host, port } = decision;
    const authority = agreedAuthority(decision, tls, exchange);
    const masked = new MaskedTraffic(client, { ...attempt, host });
    if (exchange.over.aborted) return;
    const release = this.permits.hold(client, attempt, decision, exchange.abort);
    exchange.over.addEventListener('abort', release);

    await masked.clear(exchange.headers);
    const isPlainPull = tls && disguisesOf(attempt).length === 0;
    const token = isPlainPull ? await client.pullToken(decision, method, path) : undefined;
    if (exchange.over.aborted) return;

    const onlyReads = disguisesOf(attempt).every((other) => client.registryCredential(decision, other, path));
    const registry = token ?? (tls && onlyReads ? client.registryCredential(decision, method, path) : undefined);
    const dropped = ['host', 'expect', ...(decision.narrowed || registry ? PATH_OVERRIDES : [])];
    const own = client.secrets().filter((secret) => isHostOf(secret, host));
    const filled = await this.fill(client, { ...attempt, host }, without(endToEnd(exchange.headers), dropped), own);
    let { headers } = filled;
    const sent = [...filled.used];
    if (registry) {
      const authorization = token ? this.broker.sendingIssued(token) : this.broker.sending(registry);
      headers = [...without(headers, ['authorization']), ['Authorization', authorization]];
      sent.push('your registry credential');
    }
    const route = this.routes.to(client.env(), decision, tls ? 'tls' : 'http');
    // Without a tunnel, the company proxy's password is part of the request, which a proxy may quote.
    const proxyPassword = !tls && route.proxy?.authorization && this.broker.sending(route.proxy.authorization);
    const scrubbed = own.length > 0 || Boolean(registry) || Boolean(proxyPassword);
    // An agent inside quotes placeholders to its model, and would do so in every later request.
    const bodyLeaks = tls && own.length > 0 ? new LeakCheck(host, tls, this.decoys(), []) : leaks;

    const received = await this.routes.upstream(route).send({
      http2: exchange.http2,
      method,
      path: filled.target,
      authority,
      headers: scrubbed ? this.broker.readable(headers) : headers,
      body: exchange.body,
      upgrade: exchange.upgrade?.protocol,
      check: exchange.body && masked.watching(bodyLeaks.stream()),
      leaving: () => {
        this.permits.journal(client, attempt, decision);
        const event = { kind: 'secret', verdict: 'allowed', code: 'secret-used', host, port, method } as const;
        for (const secret of sent) client.record({ ...event, reason: `${secret} was sent to ${host}` }, true);
      },
      bodyFailed: (error) => (error instanceof Refusal ? fail(error) : exchange.abort()),
      over: exchange.over,
    });
    const misplaced = received.status >= 400 && received.status < 500 && misplacedIn(filled, own, host);
    if (misplaced) client.tell(misplaced);
    else masked.answered(received.status, filled.target);
    const origin = `${tls ? 'https' : 'http'}://${authority}`;
    noteRedirect(client, decision, origin + path, received);
    const linked = { ...received, headers: restoreLinks(received.headers, filled.inUrl, origin) };
    // Other pulls may have pushed it out of the broker's memory meanwhile.
    if (token) this.broker.sendingIssued(token);
    const answer = scrubbed ? this.broker.scrub(linked, own) : received;
    const bodiless = method === 'HEAD' || answer.status === 204 || answer.status === 304;
    exchange.respond({ ...answer, headers: endToEnd(answer.headers), body: bodiless ? undefined : answer.body });
    if (answer.status === 101 && exchange.upgrade) {
      splice(exchange.upgrade.socket, received.body as Duplex, {
        filter: scrubbed ? this.broker.scrubber() : undefined,
      });
    }
  }

  /** `own` are the secrets of the request's site. */
  private async fill(client: Client, request: HttpRequest, headers: Header[], own: Secret[]): Promise<Filled> {
    this.broker.refuseForeign(request.host, request.path, headers, own);
    const filled = await this.broker.substitute(request.path, headers, request.plain ? [] : own);
    if (filled.used.length === 0) return filled;
    const decision = client.decide({ ...request, withSecret: true });
    if (!decision.allowed) throw refusals.byRule(decision);
    return filled;
  }
}

/** Sites that share an address are told apart by `Host` alone, so it must name the host that was judged. */
function agreedAuthority({ host, port }: Allowed, tls: boolean, { target, authorities }: Exchange): string {
  const url = splitUrl(target);
  if (url && (url.tls !== tls || url.port !== port)) throw refusals.mismatch(host, 'URL', url.authority);
  let portGiven = false;
  for (const authority of url ? [url.authority, ...authorities] : authorities) {
    const named = splitAuthority(authority);
    if (!named || canonicalHost(named.host) !== host || (named.port ?? port) !== port) {
      throw refusals.mismatch(host, 'Host header', authority);
    }
    // A signature over the header covers the port as the client wrote it.
    portGiven = named.port !== undefined;
  }
  return portGiven || port !== (tls ? 443 : 80) ? `${host}:${port}` : host;
}

function noteRedirect(client: Client, decision: Allowed, url: string, { status, headers }: Answer): void {
  const [location] = status >= 301 && status <= 308 ? valuesOf(headers, 'location') : [];
  if (location !== undefined && URL.canParse(location, url)) client.redirected(decision, new URL(location, url));
}

function withBasicDecoded(text: Header[1]): string {
  return basicParts(text)?.join(':') ?? text;
}
