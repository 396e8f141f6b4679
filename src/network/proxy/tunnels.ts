import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { errnoOf } from '../../base/errors';
import { canonicalHost } from '../../policy/rules/names';
import type { Allowed, Attempt } from '../../policy/rules/rules';
import type { Authority } from './tls/authority';
import { Malformed } from './byte-reader';
import type { Client } from '../access/client';
import { readOpening, type Opening } from './tls/client-hello';
import type { Dialler } from './dial';
import type { Exchange } from './http/exchange';
import { keyAwaited } from '../secrets/dotenv';
import { LeakCheck, type Decoy } from '../secrets/leaks';
import { LIMITS } from './limits';
import type { Permits } from '../access/permits';
import { Refusal, refusals } from '../access/refusal';
import type { Requests } from './http/requests';
import type { Routes } from './routes';
import { serveHttp1 } from './http/serve-http1';
import { serveHttp2 } from './http/serve-http2';
import { peek, splice, type Check } from './streams';

const DISTRUST_ALERT = /ALERT_(UNKNOWN_CA|BAD_CERTIFICATE|CERTIFICATE_UNKNOWN)/;

export interface TunnelParts {
  authority: Authority;
  dialler: Dialler;
  routes: Routes;
  permits: Permits;
  requests: Requests;
  decoys(): Decoy[];
}

/** One connection from the sandbox to a named host. */
export class Tunnel {
  constructor(
    private readonly parts: TunnelParts,
    private readonly client: Client,
    private readonly socket: Duplex,
    private readonly attempt: Attempt,
  ) {}

  /** Rejects with a `Refusal`. `established` is called when the client may start to talk. */
  async open(established: () => void): Promise<void> {
    const { client, attempt, socket } = this;
    const name = canonicalHost(attempt.host);
    if (name) new LeakCheck(name, false, this.parts.decoys(), client.secrets()).text(attempt.host);
    const decision = await client.judge(attempt);
    if (!decision.allowed) throw refusals.byRule(decision);
    if (socket.destroyed) return;
    if (decision.transport === 'tcp') return this.passBytes(decision, established);

    established();
    const { host, port } = decision;
    const opening = await this.opening();
    if (!opening) return void socket.destroy();
    if (!opening.tls && port === 443) throw refusals.notTls(host);
    checkServerName(host, opening);
    if (decision.transport === 'tls') {
      // Unread, a connection without a name would reach whichever site is the default at that address.
      if (opening.tls && opening.serverName === undefined) throw refusals.noServerName(host);
      // The rules may have changed while the hello was on its way.
      const now = client.decide(attempt);
      if (!now.allowed || now.transport !== 'tls') throw refusals.ruleRemoved(host);
      return this.passBytes(now, () => {});
    }
    const { routes, requests } = this.parts;
    const http1Only = routes.isHttp1Only(decision);
    const destination = { host, port, tls: opening.tls };
    await this.serveHttp(host, opening, http1Only, (exchange) => requests.serve(client, destination, exchange));
  }

  /**
   * For a client that knows of no proxy, and so hears of a block only in the answer to its request. If that request has a
   * key from a .env file, one question covers the site and the key. Nothing is dialled before a request is allowed.
   */
  async openAfterRequest(host: string): Promise<void> {
    const { client, attempt, socket, parts } = this;
    new LeakCheck(host, false, parts.decoys(), client.secrets()).text(attempt.host);
    let requested = false;
    socket.once('close', () => {
      const decision = client.decide(attempt);
      if (!requested && !decision.allowed) void client.refused(refusals.byRule(decision), attempt);
    });
    const opening = await this.opening();
    if (!opening?.tls) return void socket.destroy();
    checkServerName(host, opening);
    const serve = async (exchange: Exchange): Promise<void> => {
      requested = true;
      const decision = keyAwaited(client, host, exchange.headers) ? undefined : await client.judge(attempt);
      if (!decision || decision.allowed)
        return parts.requests.serve(client, { host, port: attempt.port, tls: true }, exchange);
      exchange.refuse(403, await client.refused(refusals.byRule(decision), attempt), { last: true });
    };
    await this.serveHttp(host, opening, true, (exchange) => void serve(exchange).catch(() => socket.destroy()));
  }

  /** For a client that knows of no proxy, the only place for an explanation is the answer to its request. */
  async explain(host: string, status: number, text: string): Promise<void> {
    const opening = await this.opening();
    if (!opening) return void this.socket.destroy();
    await this.serveHttp(host, opening, true, (exchange) => {
      // Its next request must be judged afresh, since the user may have allowed the host by then.
      exchange.refuse(status, text, { last: true });
    });
  }

  private async opening(): Promise<Opening | undefined> {
    const deadline = setTimeout(() => this.socket.destroy(), LIMITS.headMs);
    try {
      return await peek(this.socket, openingOrRefusal);
    } finally {
      clearTimeout(deadline);
    }
  }

  private async passBytes(decision: Allowed, established: () => void): Promise<void> {
    const { client, attempt, socket } = this;
    const { dialler, routes, permits, decoys } = this.parts;
    socket.once(
      'close',
      permits.hold(client, attempt, decision, () => socket.destroy()),
    );
    const origin = await dialler.open(routes.to(client.env(), decision, 'bytes'));
    if (socket.destroyed) return void origin.destroy();
    permits.journal(client, attempt, decision);
    established();
    const checks = [
      serverNameCheck(decision.host),
      new LeakCheck(decision.host, false, decoys(), client.secrets()).stream(),
    ];
    splice(socket, origin, {
      check: (chunk) => checks.forEach((check) => check(chunk)),
      stopped: (refusal) => client.refused(refusal, attempt),
    });
  }

  private async serveHttp(
    host: string,
    { tls }: Opening,
    preferHttp1: boolean,
    request: (exchange: Exchange) => void,
  ): Promise<void> {
    const malformed = (refusal: Refusal): Promise<string> => this.client.refused(refusal, this.attempt);
    if (!tls) return serveHttp1(this.socket, { request, malformed });
    const secureContext = await this.parts.authority.contextFor(host);
    if (this.socket.destroyed) return;
    const ALPNProtocols = preferHttp1 ? ['http/1.1', 'h2', 'http/1.0'] : ['h2', 'http/1.1', 'http/1.0'];
    const secured = new TLSSocket(this.socket, { isServer: true, secureContext, ALPNProtocols });
    const deadline = setTimeout(() => secured.destroy(), LIMITS.headMs);
    const failed = (error: Error): void => {
      if (DISTRUST_ALERT.test(errnoOf(error) ?? '')) void malformed(refusals.distrusted(host));
      secured.destroy();
    };
    // Only a listening `tls.Server` turns `_tlsError` into `error`, and clears `secureConnecting`.
    secured.on('error', failed).once('_tlsError', failed);
    secured.once('close', () => {
      clearTimeout(deadline);
      this.socket.destroy();
    });
    secured.once('secure', () => {
      clearTimeout(deadline);
      Object.assign(secured, { secureConnecting: false });
      if (secured.alpnProtocol === 'h2') serveHttp2(secured, request);
      else serveHttp1(secured, { request, malformed });
    });
  }
}

function openingOrRefusal(bytes: Buffer): Opening | undefined {
  try {
    return readOpening(bytes);
  } catch (error) {
    throw error instanceof Malformed ? refusals.malformed(`a TLS hello was refused because ${error.message}`) : error;
  }
}

function checkServerName(host: string, opening: Opening): void {
  if (opening.tls && opening.serverName !== undefined && canonicalHost(opening.serverName) !== host) {
    throw refusals.mismatch(host, 'TLS hello', opening.serverName);
  }
}

/**
 * On a plain TCP port the server may speak first, so the client's opening cannot be waited for. If it turns out to be
 * a TLS hello with another name, its last piece is never passed on.
 */
function serverNameCheck(host: string): Check {
  let seen: Buffer | undefined = Buffer.alloc(0);
  return (chunk) => {
    if (!seen) return;
    seen = Buffer.concat([seen, chunk]);
    // Other protocols may start with the byte that starts a hello, but not with its version too.
    const opening = seen.length > 1 && seen[1] !== 3 ? ({ tls: false } as const) : openingOrRefusal(seen);
    if (!opening) return;
    seen = undefined;
    checkServerName(host, opening);
  };
}
