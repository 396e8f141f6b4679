import { Agent, request as requestHttp1, type IncomingMessage } from 'node:http';
import { connect, constants, type ClientHttp2Session } from 'node:http2';
import type { Socket } from 'node:net';
import type { Duplex, Readable, Writable } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { errnoOf } from '../../../base/errors';
import { connectionFailure, proxyHeaders, type Dialler, type Route } from '../dial';
import type { Answer } from './exchange';
import { fromHttp2, fromRaw, toHttp2, valuesOf, without, type Header } from './headers';
import { LIMITS } from '../limits';
import { Refusal, refusals } from '../../access/refusal';
import { pump, type Check } from '../streams';

const STREAM_WINDOW = 1024 * 1024;
const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS'];

export interface Outgoing {
  http2: boolean;
  method: string;
  path: string;
  authority: string;
  /** End-to-end headers only, and no `Host`. */
  headers: Header[];
  body?: Readable;
  upgrade?: string;
  /** Sees the body before the origin does. */
  check?: Check;
  /** There is a connection, so the request is about to leave. */
  leaving?(): void;
  /** The body was refused or broke off, perhaps after the answer began. */
  bodyFailed(error: unknown): void;
  over: AbortSignal;
}

/** A pooled connection that the origin had closed already. */
class Stale extends Error {}

interface SharedSession {
  session: ClientHttp2Session;
  streams: number;
}

/** The pooled connections of one route. A request keeps its version of HTTP wherever the origin speaks it. */
export class Upstream {
  /** Known after the first handshake that offered HTTP/2. */
  http1Only = false;
  private readonly agent = new Agent({ keepAlive: true, timeout: LIMITS.pooledMs, maxFreeSockets: 64 });
  private shared?: SharedSession;
  private negotiating?: Promise<void>;
  /** The connection on which the origin declined HTTP/2. */
  private spare?: Socket;

  constructor(
    private readonly dialler: Dialler,
    readonly route: Route,
  ) {
    const createConnection = (_options: unknown, done: (error: unknown, socket?: Socket) => void): void => {
      const { spare } = this;
      this.spare = undefined;
      const opened = spare?.writable ? Promise.resolve(spare.setTimeout(0)) : dialler.open(route);
      opened.then((socket) => done(null, socket), done);
    };
    Object.assign(this.agent, { createConnection });
  }

  /** Rejects with a `Refusal`. */
  async send(request: Outgoing, mayRepeat = !request.body && SAFE_METHODS.includes(request.method)): Promise<Answer> {
    try {
      const shared = request.http2 ? await this.session() : undefined;
      request.over.throwIfAborted();
      return await (shared ? this.sendHttp2(shared, request) : this.sendHttp1(request));
    } catch (error) {
      if (error instanceof Stale && mayRepeat && !request.over.aborted) return this.send(request, false);
      throw error instanceof Refusal ? error : connectionFailure(this.route.host, error);
    }
  }

  /** Takes one stream of a session. Undefined when the origin has no HTTP/2. */
  private async session(): Promise<SharedSession | undefined> {
    while (!this.http1Only) {
      const { shared } = this;
      const { closed, destroyed, remoteSettings } = shared?.session ?? {};
      // Long streams would otherwise keep further requests waiting for ever.
      if (shared && !closed && !destroyed && shared.streams < (remoteSettings?.maxConcurrentStreams || 100)) {
        shared.streams++;
        return shared;
      }
      await (this.negotiating ??= this.negotiate().finally(() => (this.negotiating = undefined)));
    }
    return undefined;
  }

  private async negotiate(): Promise<void> {
    const socket = await this.dialler.open(this.route, ['h2', 'http/1.1']);
    if ((socket as TLSSocket).alpnProtocol !== 'h2') {
      this.http1Only = true;
      this.spare = socket.setTimeout(LIMITS.pooledMs, () => this.spare === socket && socket.destroy());
      return;
    }
    const session = connect(`https://${this.route.host}:${this.route.port}`, {
      createConnection: () => socket,
      maxSessionMemory: 512,
      maxHeaderListPairs: 1024,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW, maxHeaderListSize: LIMITS.responseHeadBytes },
    });
    // Each stream reports the failure to its own request.
    session.on('error', () => {}).setTimeout(LIMITS.pooledMs, () => session.close());
    session.setLocalWindowSize(2 ** 30);
    this.shared = { session, streams: 0 };
  }

  private sendHttp2(shared: SharedSession, request: Outgoing): Promise<Answer> {
    const { method, path, authority, headers, body, over } = request;
    const reused = !shared.session.pendingSettingsAck;
    const stream = shared.session.request(
      { ...toHttp2(headers), ':method': method, ':path': path, ':authority': authority },
      { endStream: !body },
    );
    request.leaving?.();
    stream.once('close', () => shared.streams--);
    over.addEventListener('abort', () => stream.destroy(stream.closed ? undefined : new Error('cancelled')));
    sendBody(request, stream);
    let trailers: Header[] = [];
    stream.once('trailers', (received) => (trailers = fromHttp2(received)));
    return new Promise((resolve, reject) => {
      const failed = (): void => reject(new (reused ? Stale : Error)('the origin reset it'));
      stream.on('error', failed).once('close', failed);
      stream.once('response', (received, flags) => {
        const body = flags & constants.NGHTTP2_FLAG_END_STREAM ? undefined : stream;
        resolve({ status: Number(received[':status']), headers: fromHttp2(received), body, trailers: () => trailers });
      });
    });
  }

  private sendHttp1(request: Outgoing): Promise<Answer> {
    const { host, port, carries } = this.route;
    const proxy = carries === 'http' ? this.route.proxy : undefined;
    const outgoing = requestHttp1({
      agent: this.agent,
      host,
      port,
      method: request.method,
      path: proxy ? `http://${host}${port === 80 ? '' : `:${port}`}${request.path}` : request.path,
      headers: [...http1Headers(request), ...(proxy ? proxyHeaders(proxy) : [])].flat(),
      maxHeaderSize: LIMITS.responseHeadBytes,
      insecureHTTPParser: false,
    });
    outgoing.once('socket', () => request.leaving?.());
    let response: IncomingMessage | undefined;
    let switched: Duplex | undefined;
    request.over.addEventListener('abort', () => {
      // A whole exchange leaves its connection to the pool.
      if (response?.complete && outgoing.writableEnded) response.resume();
      else outgoing.destroy();
      switched?.end(() => switched?.destroy());
    });
    if (request.body) outgoing.flushHeaders();
    else outgoing.end();
    sendBody(request, outgoing);
    return new Promise((resolve, reject) => {
      outgoing.on('error', (error) => {
        // Node is about to end a body with no length as if it were whole.
        if (response && !response.complete) response.destroy(error);
        const stale = outgoing.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(errnoOf(error) ?? '');
        reject(stale ? new Stale('the origin reset it') : error);
      });
      outgoing.once('response', (received) => {
        response = received.on('error', () => {});
        if (proxy && received.statusCode === 407) reject(refusals.proxyRefused(host, 407));
        else if (received.statusCode === 101) reject(new Error('the origin switched to no protocol'));
        else resolve(answerOf(received, received));
      });
      outgoing.once('upgrade', (received, socket, rest) => {
        switched = socket;
        socket.unshift(rest);
        if (request.upgrade) resolve(answerOf(received, socket));
        else reject(new Error('the origin switched protocols unasked'));
      });
    });
  }
}

function answerOf(received: IncomingMessage, body: Readable): Answer {
  const { statusCode: status = 502, statusMessage: statusText } = received;
  return {
    status,
    statusText,
    headers: fromRaw(received.rawHeaders),
    body,
    trailers: () => fromRaw(received.rawTrailers),
  };
}

/** The gateway frames each body itself. One sent unframed would be read by the origin as a further request. */
function http1Headers({ method, authority, headers, body, upgrade }: Outgoing): Header[] {
  const all: Header[] = [['Host', authority], ...without(headers, ['trailer', 'te'])];
  if (upgrade) all.push(['Connection', 'Upgrade'], ['Upgrade', upgrade]);
  if (valuesOf(headers, 'content-length').length > 0) return all;
  if (body) all.push(['Transfer-Encoding', 'chunked']);
  else if (!SAFE_METHODS.includes(method) && method !== 'DELETE') all.push(['Content-Length', '0']);
  return all;
}

function sendBody({ body, check, bodyFailed, http2, over }: Outgoing, sink: Writable): void {
  if (!body) return;
  // A quiet HTTP/2 stream is normal, as in gRPC.
  const stalled = (): void => {
    if (body.isPaused()) timer?.refresh();
    else bodyFailed(refusals.malformed("a request's body stopped arriving", 408));
  };
  const timer = http2 ? undefined : setTimeout(stalled, LIMITS.idleMs);
  // An origin may answer without reading it all.
  sink.once('close', () => body.resume());
  body.once('end', () => clearTimeout(timer));
  over.addEventListener('abort', () => clearTimeout(timer));
  pump(body, sink, {
    failed: bodyFailed,
    check(chunk) {
      timer?.refresh();
      check?.(chunk);
    },
  });
}
