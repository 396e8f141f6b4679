import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP, type Socket } from 'node:net';
import * as tls from 'node:tls';
import { errnoOf, messageOf } from '../../base/errors';
import { classifyAddress, ownAddresses, type AddressClass } from '../access/addresses';
import type { CompanyProxy } from './company-proxy';
import { serialise, type Header } from './http/headers';
import { LIMITS } from './limits';
import { Recent } from '../../base/recent';
import { Refusal, refusals } from '../access/refusal';
import { revealResets } from './resets';
import { peek } from './streams';
import { hasKeychainAnswered } from './tls/keychain';
import { hostRoots, toPem } from './tls/trust';

const NEXT_ADDRESS_MS = 250;
const MAX_ADDRESSES = 8;
const MAX_PROXY_ANSWER = 16 * 1024;

/** Where to connect, and on what terms. Connections are shared only between equal routes. */
export interface Route {
  host: string;
  port: number;
  /** `tls` is verified by the gateway. `http` is plain HTTP, which a company proxy takes without a tunnel. */
  carries: 'tls' | 'http' | 'bytes';
  allowPrivate: boolean;
  /** No rule names the site, so the sandbox chose it freely. */
  unlisted?: boolean;
  proxy?: CompanyProxy;
  extraRoots: string[];
}

/** All that the gateway asks of the machine's network. */
export interface Network {
  resolve(host: string): Promise<string[]>;
  connect(address: string, port: number): Socket;
  ownAddresses(): string[];
}

export const systemNetwork: Network = {
  resolve: async (host) => (await lookup(host, { all: true })).map(({ address }) => address),
  connect: (host, port) => connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 60_000 }),
  ownAddresses,
};

export class Dialler {
  private readonly sockets = new Set<Socket>();
  private readonly roots = new Recent<string, Promise<tls.SecureContext>>(4);
  /** Look-ups share four threads with file access, so those for one name are joined. */
  private readonly resolving = new Map<string, Promise<string[]>>();
  private dialling = 0;
  private closed = false;

  constructor(private readonly network: Network) {}

  /** Rejects with a `Refusal`. `protocols` are offered in the TLS handshake. */
  open(route: Route, protocols: string[] = ['http/1.1']): Promise<Socket> {
    return this.bounded(route.host, async (signal) => {
      const { host, port, proxy } = route;
      const socket = proxy
        ? await this.throughProxy(route, proxy, signal)
        : await this.connectToAny(await this.checkedAddresses(route), port, signal);
      return route.carries === 'tls' ? this.secure(socket, host, route.extraRoots, protocols, signal) : socket;
    });
  }

  /** For `ports.host`, which the caller has checked. */
  openLoopback(port: number): Promise<Socket> {
    return this.bounded(`your computer's port ${port}`, (signal) =>
      this.connectToAny(['127.0.0.1', '::1'], port, signal),
    );
  }

  close(): void {
    this.closed = true;
    for (const socket of this.sockets) socket.destroy();
  }

  private async bounded(what: string, dial: (signal: AbortSignal) => Promise<Socket>): Promise<Socket> {
    // A dial outlasts a client that leaves, and a look-up outlasts its dial: neither can be called back.
    if (Math.max(this.dialling, this.resolving.size) >= LIMITS.dials) throw refusals.busy();
    this.dialling++;
    const expiry = new AbortController();
    const timer = setTimeout(() => expiry.abort(), LIMITS.dialMs);
    const expired = once(expiry.signal, 'abort').then(() => {
      throw refusals.unreachable(what, 'it did not answer in time');
    });
    try {
      return await Promise.race([expired, dial(expiry.signal)]);
    } catch (error) {
      throw error instanceof Refusal ? error : connectionFailure(what, error);
    } finally {
      this.dialling--;
      clearTimeout(timer);
    }
  }

  /** The name is resolved once, and only what passed the check here is ever dialled. */
  private async checkedAddresses(route: Route): Promise<string[]> {
    const { host, allowPrivate } = route;
    const addresses = await this.resolve(host).catch((error: unknown) => {
      throw refusals.unreachable(host, `its name does not resolve (${errnoOf(error)})`);
    });
    const own = this.network.ownAddresses();
    const classes = addresses.map((address) => classifyAddress(address, own));
    const permitted = addresses.filter(
      (_, at) => classes[at] === 'public' || (allowPrivate && classes[at] === 'private'),
    );
    if (permitted.length > 0) return permitted;
    throw addressRefusal(route, classes);
  }

  /** A proxy may take any of a name's addresses. Behind many, no public name resolves, so that is no reason to refuse. */
  private async refuseUnlessPublic(route: Route): Promise<void> {
    const own = this.network.ownAddresses();
    const addresses = await this.resolve(route.host).catch(() => []);
    const classes = addresses.map((address) => classifyAddress(address, own));
    if (classes.some((each) => each !== 'public')) throw addressRefusal(route, classes);
  }

  private resolve(host: string): Promise<string[]> {
    const pending = this.resolving.get(host) ?? this.network.resolve(host).finally(() => this.resolving.delete(host));
    this.resolving.set(host, pending);
    return pending;
  }

  /** Tries the next address when one fails or is slow, alternating the families, and keeps the first to answer. */
  private connectToAny(addresses: string[], port: number, signal: AbortSignal): Promise<Socket> {
    const waiting = alternateFamilies(addresses).slice(0, MAX_ADDRESSES);
    const trying = new Set<Socket>();
    let timer: NodeJS.Timeout | undefined;
    return new Promise((resolve, reject) => {
      const tryNext = (): void => {
        clearTimeout(timer);
        if (signal.aborted || this.closed) return reject(new Error('cancelled'));
        const address = waiting.shift();
        if (address === undefined) return;
        const socket = this.track(this.network.connect(address, port), signal);
        trying.add(socket);
        timer = setTimeout(tryNext, NEXT_ADDRESS_MS);
        const failed = (error: Error): void => {
          trying.delete(socket);
          if (waiting.length === 0 && trying.size === 0) reject(error);
          tryNext();
        };
        socket.once('error', failed).once('connect', () => {
          clearTimeout(timer);
          trying.delete(socket.off('error', failed));
          for (const slower of trying) slower.destroy();
          resolve(socket);
        });
      };
      tryNext();
    });
  }

  private async throughProxy(route: Route, proxy: CompanyProxy, signal: AbortSignal): Promise<Socket> {
    const { host, port } = route;
    // The address is the proxy's to check, but these names would lead it to its own cloud's keys.
    if (/^(metadata(\.google\.internal|\.goog)?|instance-data(\.ec2\.internal)?)$/.test(host)) {
      throw refusals.forbiddenAddress(host);
    }
    if (route.unlisted) await this.refuseUnlessPublic(route);
    let socket = await this.resolve(proxy.host)
      .then((addresses) => this.connectToAny(addresses, proxy.port, signal))
      .catch((error: unknown) => {
        throw refusals.unreachable(host, `the company proxy does not answer (${errnoOf(error)})`);
      });
    if (proxy.tls) socket = await this.secure(socket, proxy.host, route.extraRoots, ['http/1.1'], signal);
    if (route.carries === 'http') return socket;

    socket.write(serialise(`CONNECT ${host}:${port} HTTP/1.1`, [['Host', `${host}:${port}`], ...proxyHeaders(proxy)]));
    const head = await peek(socket, (bytes) => {
      const end = bytes.indexOf('\r\n\r\n');
      return end >= 0 ? bytes.toString('latin1', 0, end + 4) : bytes.length > MAX_PROXY_ANSWER ? '' : undefined;
    });
    const status = Number(/^HTTP\/1\.[01] (\d{3})/.exec(head ?? '')?.[1] ?? 502);
    if (!head || status !== 200) {
      socket.destroy();
      throw refusals.proxyRefused(host, status);
    }
    socket.read(head.length);
    return socket;
  }

  private async secure(
    socket: Socket,
    host: string,
    roots: string[],
    protocols: string[],
    signal: AbortSignal,
  ): Promise<Socket> {
    const secureContext = await this.roots.obtain([hasKeychainAnswered(), ...roots].join('\0'), async () =>
      tls.createSecureContext({ ca: (await hostRoots(roots)).map(toPem) }),
    );
    signal.throwIfAborted();
    const servername = isIP(host) ? undefined : host;
    // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED in the user's environment cannot turn the check off.
    const options = { socket, host, servername, secureContext, ALPNProtocols: protocols, rejectUnauthorized: true };
    const secured = this.track(tls.connect(options), signal);
    return new Promise((resolve, reject) => {
      secured.once('secureConnect', () => resolve(secured));
      secured.once('error', (error) =>
        reject(secured.authorizationError ? refusals.badCertificate(host, error.message) : error),
      );
    });
  }

  private track<T extends Socket>(socket: T, signal: AbortSignal): T {
    this.sockets.add(socket);
    signal.addEventListener('abort', () => socket.destroy());
    // Whoever uses the socket hears of its errors too. Between two users, they must not end the supervisor.
    return revealResets(socket)
      .on('error', () => {})
      .once('close', () => this.sockets.delete(socket));
  }
}

function addressRefusal({ host, unlisted }: Route, classes: AddressClass[]): Refusal {
  if (classes.includes('forbidden')) return refusals.forbiddenAddress(host);
  return classes.includes('host') ? refusals.hostAddress(host) : refusals.privateAddress(host, unlisted);
}

export function proxyHeaders(proxy: CompanyProxy): Header[] {
  return proxy.authorization ? [['Proxy-Authorization', proxy.authorization]] : [];
}

export function connectionFailure(host: string, error: unknown): Refusal {
  return refusals.unreachable(host, `the connection failed (${errnoOf(error) ?? messageOf(error)})`);
}

function alternateFamilies(addresses: string[]): string[] {
  const first = addresses.filter((address) => isIP(address) === isIP(addresses[0] ?? ''));
  const second = addresses.filter((address) => !first.includes(address));
  return addresses.flatMap((_, at) => [first[at] ?? [], second[at] ?? []].flat());
}
