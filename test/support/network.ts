import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer, type IncomingHttpHeaders, type RequestListener } from 'node:http';
import { createSecureServer } from 'node:http2';
import { createServer as createHttpsServer } from 'node:https';
import { createServer as createTcpServer, isIPv6, type AddressInfo, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import dnsPacket, { type Answer } from 'dns-packet';
import { Authority } from '../../src/network/proxy/tls/authority';

/** Where a lane's resolv.conf points. */
const RESOLVER = '203.0.113.53';
const NAME_ERROR = 3;

type Names = [string, ...string[]];

interface OriginOptions {
  address?: string;
  http1Only?: boolean;
  /** These two make a bad certificate. */
  signedBy?: Authority;
  certificateNames?: Names;
}

interface Received {
  method?: string;
  url?: string;
  host: string;
  headers: IncomingHttpHeaders;
  httpVersion: string;
  tls: boolean;
}

const hostOf = (headers: IncomingHttpHeaders): string => String(headers[':authority'] ?? headers.host);
const sayHello: RequestListener = ({ headers }, response) => response.end(`hello from ${hostOf(headers)}\n`);

/** Servers that are closed together, open connections and all. */
export class Servers {
  readonly closers: (() => unknown)[] = [];

  async listen(server: Server, port: number, address: string): Promise<number> {
    const sockets = new Set<Socket>();
    server.on('connection', (socket) => {
      sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
    });
    await once(server.listen({ port, host: address, backlog: 2048 }), 'listening');
    this.closers.push(() => {
      for (const socket of sockets) socket.destroy();
      return new Promise((resolve) => server.close(resolve));
    });
    return (server.address() as AddressInfo).port;
  }

  async close(): Promise<void> {
    await Promise.all(this.closers.splice(0).map((close) => close()));
  }
}

/** An authority for mock origins. `env` makes the host, and so the gateway, trust it. */
export async function createTestAuthority(servers: Servers) {
  const authority = await Authority.create();
  const folder = mkdtempSync(join(tmpdir(), 'bulkhead-ca-'));
  const caFile = join(folder, 'ca.pem');
  chmodSync(folder, 0o755);
  writeFileSync(caFile, authority.certificate, { mode: 0o644 });
  servers.closers.push(() => rmSync(folder, { recursive: true }));
  return { authority, caFile, env: { NODE_EXTRA_CA_CERTS: caFile } };
}

/** Makes an HTTPS and an HTTP server that share a handler, and record what reaches them. Neither listens yet. */
export async function createOrigin(authority: Authority, names: Names, handle = sayHello, options: OriginOptions = {}) {
  const credentials = await (options.signedBy ?? authority).issue(...(options.certificateNames ?? names));
  const origin = { requests: [] as Received[], connections: 0 };
  const serve: RequestListener = (request, response) => {
    const { method, url, headers, httpVersion, socket } = request;
    origin.requests.push({
      method,
      url,
      headers,
      host: hostOf(headers),
      httpVersion,
      tls: Boolean((socket as TLSSocket).encrypted),
    });
    request.on('error', () => {});
    handle(request, response);
  };
  const https: Server = options.http1Only
    ? createHttpsServer(credentials)
    : createSecureServer({ ...credentials, allowHTTP1: true });
  const http: Server = createHttpServer();
  for (const server of [https, http]) server.on('request', serve).on('connection', () => origin.connections++);
  return Object.assign(origin, { https, http });
}

async function startResolver(servers: Servers) {
  /** Each name's addresses. */
  const records = new Map<string, string[]>();
  /** Every name that the host's resolver was asked for. */
  const queries: string[] = [];
  const resolver = createSocket('udp4', (bytes, client) => {
    const { id, questions = [] } = dnsPacket.decode(bytes);
    const { name = '', type } = questions[0] ?? {};
    queries.push(name);
    const addresses = records.get(name.toLowerCase());
    const answers = (addresses ?? [])
      .map((data): Answer => ({ name, type: isIPv6(data) ? 'AAAA' : 'A', data, ttl: 0 }))
      .filter((answer) => answer.type === type);
    const flags = dnsPacket.RECURSION_AVAILABLE | (addresses ? 0 : NAME_ERROR);
    resolver.send(dnsPacket.encode({ id, type: 'response', flags, questions, answers }), client.port, client.address);
  });
  await once(resolver.bind(53, RESOLVER), 'listening');
  servers.closers.push(() => once(resolver.close(), 'close'));
  return { records, queries };
}

/**
 * A mock internet for a lane: DNS, a test authority, and origins on 203.0.113.0/24.
 *
 *     const network = await startNetwork();
 *     const origin = await network.origin('api.test', (request, response) => response.end('hi'));
 *     const box = await createFixture({ env: network.env, policy: { network: { allow: ['api.test'] } } });
 *     ...
 *     await network.close();
 */
export async function startNetwork() {
  const servers = new Servers();
  const trust = await createTestAuthority(servers);
  const { records, queries } = await startResolver(servers);
  let lastHost = 99;
  const place = (names: string[], address = `203.0.113.${++lastHost}`): string => {
    for (const name of names) records.set(name, [address]);
    return address;
  };

  return {
    ...trust,
    records,
    queries,
    /** For a server of the test's own making, which is then closed with the rest. */
    listen: (server: Server, port: number, address: string) => servers.listen(server, port, address),

    /** HTTPS (HTTP/2 and HTTP/1.1) on 443 and HTTP on 80, for one name or several on one address. */
    async origin(nameOrNames: string | Names, handle?: RequestListener, options: OriginOptions = {}) {
      const names: Names = typeof nameOrNames === 'string' ? [nameOrNames] : nameOrNames;
      const address = place(names, options.address);
      const origin = await createOrigin(trust.authority, names, handle, options);
      await servers.listen(origin.https, 443, address);
      await servers.listen(origin.http, 80, address);
      return Object.assign(origin, { address });
    },

    /** A plain TCP server, which echoes by default. A name that has an address keeps it. */
    async tcp(
      name: string,
      port: number,
      handle = (socket: Socket): unknown => socket.pipe(socket),
      options: OriginOptions = {},
    ) {
      const service = { connections: 0, address: place([name], options.address ?? records.get(name)?.[0]) };
      const server = createTcpServer({ allowHalfOpen: true }, handle).on('connection', () => service.connections++);
      await servers.listen(server, port, service.address);
      return service;
    },

    close: () => servers.close(),
  };
}
