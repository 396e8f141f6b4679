import { createServer, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { shortHash } from '../../base/paths';
import { listenOnFirstFree } from './free-port';
import { LIMITS } from './limits';
import { revealResets } from './resets';
import { cut, splice } from './streams';

/** Above the ports that development servers use, and below MongoDB's and those that the kernel hands out. */
const SPARE_PORTS = { first: 20_000, count: 5000 };

interface Publication {
  server: Server;
  sockets: Set<Socket>;
  ready: Promise<number>;
  hostPort?: number;
}

/** Makes ports of one sandbox reachable from this machine's loopback, and from nowhere else. */
export class Publisher {
  private readonly published = new Map<number, Publication>();
  private connections = 0;

  constructor(
    private readonly connectInside: (port: number) => Duplex,
    /** Picks the port to use when the same number is not free, so that an address outlasts a restart. */
    private readonly owner: string,
  ) {}

  /** Gives the port on the host: the same number, unless that is taken or needs privileges. */
  publish(port: number): Promise<number> {
    const existing = this.published.get(port);
    if (existing) return existing.ready;
    const sockets = new Set<Socket>();
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => this.carry(port, socket, sockets));
    const ready = listenOnFirstFree(server, [port, sparePort(this.owner, port)]).then(
      (hostPort) => {
        if (this.published.get(port) !== publication) server.close();
        return (publication.hostPort = hostPort);
      },
      (error: unknown) => {
        this.published.delete(port);
        throw error;
      },
    );
    const publication: Publication = { server: server.on('error', () => {}), sockets, ready };
    this.published.set(port, publication);
    return ready;
  }

  hostPortOf(port: number): number | undefined {
    return this.published.get(port)?.hostPort;
  }

  unpublish(port: number): void {
    const publication = this.published.get(port);
    this.published.delete(port);
    if (publication?.hostPort !== undefined) publication.server.close();
    for (const socket of publication?.sockets ?? []) socket.destroy();
  }

  close(): void {
    for (const port of this.published.keys()) this.unpublish(port);
  }

  private carry(port: number, socket: Socket, sockets: Set<Socket>): void {
    socket.on('error', () => {});
    if (this.connections >= LIMITS.publishedConnections) return cut(socket);
    this.connections++;
    sockets.add(socket);
    socket.once('close', () => {
      this.connections--;
      sockets.delete(socket);
    });
    try {
      splice(this.connectInside(port), revealResets(socket));
    } catch {
      // The sandbox has just ended.
      cut(socket);
    }
  }
}

function sparePort(owner: string, port: number): number {
  return SPARE_PORTS.first + (Number.parseInt(shortHash(`${owner}:${port}`).slice(0, 8), 16) % SPARE_PORTS.count);
}
