import { createServer, STATUS_CODES, type IncomingMessage, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { errnoOf } from '../../../base/errors';
import { refusalHeaders, type Exchange } from './exchange';
import { fromRaw, serialise, valuesOf, without, type Header } from './headers';
import { LIMITS } from '../limits';
import { refusals, type Refusal } from '../../access/refusal';
import { pump } from '../streams';

/** Not `h2c`: behind it, requests would reach the origin unread. */
const PASSED_UPGRADES = /^(websocket|spdy\/3\.1|tcp)$/i;

export interface Http1Handlers {
  request(exchange: Exchange): void;
  /** Without it, `CONNECT` is malformed. */
  connect?(authority: string, headers: Header[]): void;
  /** Gives the text to answer with. */
  malformed(refusal: Refusal): Promise<string>;
}

/** Node's own timeouts run only in a server that listens, so each connection keeps a deadline of its own. */
class Connection {
  private active = 0;
  private deadline?: NodeJS.Timeout;
  private failed = false;

  constructor(
    readonly socket: Duplex,
    readonly handlers: Http1Handlers,
  ) {
    this.deadline = setTimeout(() => refuseOn(socket, 408, 'No whole request arrived in time.\n'), LIMITS.headMs);
    socket.once('close', () => clearTimeout(this.deadline));
  }

  busy(): void {
    this.active++;
    clearTimeout(this.deadline);
  }

  /** For a request that takes the connection over, which it cannot while earlier answers are still owed. */
  takeOver(rest: Buffer): boolean {
    if (this.active > 0) this.socket.destroy();
    else this.socket.pause().unshift(rest);
    this.busy();
    return !this.socket.destroyed;
  }

  done(): void {
    if (--this.active > 0 || this.socket.destroyed) return;
    this.deadline = setTimeout(() => closeAfter(this.socket), LIMITS.idleMs);
  }

  malformed(what: string, status: number): void {
    if (this.failed) return;
    this.failed = true;
    const answering = this.active > 0;
    void this.handlers
      .malformed(refusals.malformed(what, status))
      .then((text) => (answering ? this.socket.destroy() : refuseOn(this.socket, status, text)));
  }
}

const connections = new WeakMap<Duplex, Connection>();
const server = createServer({ maxHeaderSize: LIMITS.requestHeadBytes, keepAliveTimeout: 0, insecureHTTPParser: false });
// A client that has finished sending, as `nc` does, still gets its answer.
Object.assign(server, { httpAllowHalfOpen: true, maxHeadersCount: 0 });

server.on('request', (request, response) => {
  const connection = connections.get(request.socket);
  if (!connection) return;
  connection.busy();
  response.once('close', () => connection.done());
  const coding = request.headers['transfer-encoding']?.toLowerCase() ?? 'chunked';
  if (coding === 'chunked') connection.handlers.request(plainExchange(request, response));
  else connection.malformed('a request used a transfer coding other than chunked', 400);
});

server.on('connect', (request, socket, rest) => {
  const connection = connections.get(socket);
  if (!connection?.handlers.connect) return connection?.malformed('a tunnel was asked for inside a tunnel', 400);
  if (connection.takeOver(rest)) connection.handlers.connect(request.url ?? '', fromRaw(request.rawHeaders));
});

server.on('upgrade', (request, socket, rest) => {
  const connection = connections.get(socket);
  if (!connection?.takeOver(rest)) return;
  const protocol = request.headers.upgrade ?? '';
  if (PASSED_UPGRADES.test(protocol) && !hasBody(request)) {
    return connection.handlers.request(upgradeExchange(request, { protocol, socket }));
  }
  // Node has let go of the connection, so it reads the request again, now without the offer. Each such reading leaves
  // listeners on the socket, so this request is the connection's last.
  const headers: Header[] = [...without(fromRaw(request.rawHeaders), ['upgrade']), ['Connection', 'close']];
  socket.unshift(serialise(`${request.method} ${request.url} HTTP/${request.httpVersion}`, headers));
  serveHttp1(socket, connection.handlers);
});

server.on('clientError', (error, socket) => {
  const code = errnoOf(error) ?? '';
  if (!code.startsWith('HPE_') || code === 'HPE_INVALID_EOF_STATE') socket.destroy();
  else if (code === 'HPE_HEADER_OVERFLOW') connections.get(socket)?.malformed("a request's headers are too long", 431);
  else connections.get(socket)?.malformed('a connection that must carry HTTP carried something else', 400);
});

export function serveHttp1(socket: Duplex, handlers: Http1Handlers): void {
  if (socket.destroyed) return;
  connections.set(socket, new Connection(socket, handlers));
  server.emit('connection', socket);
  socket.resume();
}

/** Answers on a connection that no parser reads any more, and closes it. */
export function refuseOn(socket: Duplex, status: number, text: string): void {
  const head = serialise(`HTTP/1.1 ${status} ${reasonPhrase(status)}`, [
    ...refusalHeaders(text),
    ['Connection', 'close'],
  ]);
  closeAfter(socket, Buffer.concat([head, Buffer.from(text)]));
}

function closeAfter(socket: Duplex, last?: Buffer): void {
  if (socket.writable) socket.end(last, () => socket.destroy());
  else socket.destroy();
}

/** Many clients show this and drop the body. */
function reasonPhrase(status: number): string {
  return status === 403 ? 'Blocked by Bulkhead' : (STATUS_CODES[status] ?? 'Refused');
}

function hasBody({ headers }: IncomingMessage): boolean {
  return headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;
}

function describe(request: IncomingMessage): Pick<Exchange, 'http2' | 'method' | 'target' | 'authorities' | 'headers'> {
  const headers = fromRaw(request.rawHeaders);
  const { method = '', url: target = '' } = request;
  return { http2: false, method, target, authorities: valuesOf(headers, 'host'), headers };
}

function plainExchange(request: IncomingMessage, response: ServerResponse): Exchange {
  const over = new AbortController();
  const { socket } = request;
  // A pipelined request that is still waiting for its turn hears nothing of a closed connection.
  const finish = (): void => {
    socket.off('close', finish);
    over.abort(null);
    request.resume();
  };
  socket.setMaxListeners(0).on('close', finish);
  response.once('close', finish).sendDate = false;
  const abort = (): void => void socket.destroy();
  return {
    ...describe(request),
    body: hasBody(request) ? request : undefined,
    over: over.signal,
    abort,
    respond({ status, statusText, headers, body, trailers }) {
      const chunked = response.useChunkedEncodingByDefault && valuesOf(headers, 'content-length').length === 0;
      response.writeHead(status, statusText, (chunked && body ? headers : without(headers, ['trailer'])).flat());
      if (!body) return void response.end();
      pump(body, response, {
        failed: abort,
        finish(last) {
          response.addTrailers(trailers());
          response.end(last);
        },
      });
      // A stream's headers must not wait for its first event.
      setImmediate(() => body.readableDidRead || response.writableEnded || response.flushHeaders());
    },
    refuse(status, text, options) {
      if (response.headersSent) return abort();
      if (options?.last) response.shouldKeepAlive = false;
      response.writeHead(status, reasonPhrase(status), refusalHeaders(text).flat()).end(text);
    },
  };
}

function upgradeExchange(request: IncomingMessage, upgrade: NonNullable<Exchange['upgrade']>): Exchange {
  const { socket } = upgrade;
  const over = new AbortController();
  socket.once('close', () => over.abort(null));
  let answered = false;
  const abort = (): void => void socket.destroy();
  return {
    ...describe(request),
    upgrade,
    over: over.signal,
    abort,
    respond({ status, statusText = '', headers, body }) {
      answered = true;
      const hop: Header[] =
        status === 101
          ? [
              ['Connection', 'Upgrade'],
              ['Upgrade', upgrade.protocol],
            ]
          : [['Connection', 'close']];
      socket.write(serialise(`HTTP/1.1 ${status} ${statusText}`, [...headers, ...hop]));
      if (status === 101) return;
      if (body) pump(body, socket, { failed: abort, finish: (last) => closeAfter(socket, last) });
      else closeAfter(socket);
    },
    refuse: (status, text) => (answered ? abort() : refuseOn(socket, status, text)),
  };
}
