import { constants, performServerHandshake, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import type { Duplex } from 'node:stream';
import { refusalHeaders, type Exchange } from './exchange';
import { fromHttp2, toHttp2, valuesOf } from './headers';
import { LIMITS } from '../limits';
import { pump } from '../streams';

const STREAM_WINDOW = 512 * 1024;

export function serveHttp2(socket: Duplex, handle: (exchange: Exchange) => void): void {
  const session = performServerHandshake(socket, {
    maxSessionMemory: 128,
    maxHeaderListPairs: 1024,
    maxSendHeaderBlockLength: LIMITS.responseHeadBytes,
    settings: {
      maxConcurrentStreams: LIMITS.streamsPerConnection,
      maxHeaderListSize: LIMITS.requestHeadBytes,
      initialWindowSize: STREAM_WINDOW,
    },
  });
  session.setLocalWindowSize(STREAM_WINDOW * LIMITS.streamsPerConnection);
  let active = 0;
  const closeIn = (ms: number): NodeJS.Timeout => setTimeout(() => session.destroy(), ms);
  let deadline = closeIn(LIMITS.headMs);
  session.on('error', () => socket.destroy());
  session.on('close', () => {
    clearTimeout(deadline);
    socket.end(() => socket.destroy());
  });
  session.on('stream', (stream, headers) => {
    active++;
    clearTimeout(deadline);
    stream.on('error', () => {});
    stream.once('close', () => {
      if (--active === 0 && !session.destroyed) deadline = closeIn(LIMITS.idleMs);
    });
    handle(exchangeOf(stream, headers));
  });
}

function exchangeOf(stream: ServerHttp2Stream, received: IncomingHttpHeaders): Exchange {
  const over = new AbortController();
  stream.once('close', () => over.abort(null));
  const headers = fromHttp2(received);
  // `close` would end the body first, and the client would take half an answer for a whole one.
  const abort = (): void => void stream.destroy(new Error('the answer broke off'));
  const gone = (): boolean => stream.destroyed || stream.closed;
  return {
    http2: true,
    method: received[':method'] ?? '',
    target: received[':path'] ?? '',
    authorities: [received[':authority'] ?? [], valuesOf(headers, 'host')].flat(),
    headers,
    body: stream.endAfterHeaders ? undefined : stream,
    over: over.signal,
    abort,
    respond({ status, headers, body, trailers }) {
      if (gone()) return;
      stream.respond({ ...toHttp2(headers), ':status': status }, { endStream: !body, waitForTrailers: Boolean(body) });
      if (!body) return;
      stream.once('wantTrailers', () => {
        try {
          stream.sendTrailers(toHttp2(trailers()));
        } catch {
          abort();
        }
      });
      pump(body, stream, { failed: abort });
    },
    refuse(status, text, options) {
      if (gone() || stream.headersSent) return abort();
      stream.respond({ ...toHttp2(refusalHeaders(text)), [constants.HTTP2_HEADER_STATUS]: status });
      // The answer to HEAD has ended already.
      if (stream.writable) stream.end(text);
      stream.resume();
      if (options?.last) stream.session?.close();
    },
  };
}
