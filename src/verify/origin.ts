import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { Authority } from '../network/proxy/tls/authority';

/** The one host whose certificate comes from an authority that nobody trusts. */
export const FORGED_HOST = 'forged.verify.test';

const TLS_HANDSHAKE = 0x16;

/**
 * Stands in for the whole internet. The gateway takes it for a company proxy, so whatever the gateway lets through ends
 * here: no name is looked up and no packet leaves the machine. It answers a request with that request.
 */
export async function createOrigin(hear: (text: string) => void): Promise<{ server: Server; certificate: string }> {
  const [trusted, stranger] = await Promise.all([Authority.create(), Authority.create()]);
  const describe = ({ method, url, rawHeaders }: IncomingMessage): string =>
    [`${method} ${url}`, ...rawHeaders].join('\n');

  const server = createServer((request: IncomingMessage, response: ServerResponse) => {
    let text = `${describe(request)}\n`;
    hear(text);
    request.on('data', (chunk: Buffer) => hear((text += chunk.toString())));
    request.on('end', () => response.end(text));
  });
  server.on('clientError', (error: Error & { rawPacket?: Buffer }, socket: Duplex) => {
    hear(error.rawPacket?.toString('latin1') ?? '');
    socket.destroy();
  });
  server.on('connect', (request: IncomingMessage, socket: Duplex) => {
    const host = request.url?.replace(/:\d+$/, '') ?? '';
    const context = (host === FORGED_HOST ? stranger : trusted).contextFor(host);
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.once('data', (first: Buffer) => {
      socket.pause().unshift(first);
      if (first[0] !== TLS_HANDSHAKE) {
        hear(first.toString('latin1'));
        return void socket.end('HTTP/1.1 204 No Content\r\n\r\n');
      }
      context.then(
        (secureContext) => server.emit('connection', new TLSSocket(socket, { isServer: true, secureContext })),
        () => socket.destroy(),
      );
    });
  });
  return { server, certificate: trusted.certificate };
}
