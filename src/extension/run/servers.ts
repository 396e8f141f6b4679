import { BulkheadError } from '../../base/errors';

/** The kernel picks these, mostly for test suites. */
const FIRST_EPHEMERAL_PORT = 32768;
/** A server that is back sooner was only reloaded, as by a watcher at each save. */
const RELOAD_MS = 10_000;

/** Which of one sandbox's servers the user has been told of. */
export class Offers {
  /** With the time at which the server ended, if it has. */
  private readonly offered = new Map<number, number | undefined>();

  /** Takes every port that listens now, and gives those that are worth an offer. */
  notOffered(listening: number[], now = Date.now()): number[] {
    for (const [port, endedAt] of this.offered) {
      if (endedAt !== undefined && now - endedAt > RELOAD_MS) this.offered.delete(port);
      else this.offered.set(port, listening.includes(port) ? undefined : (endedAt ?? now));
    }
    return listening.filter((port) => port < FIRST_EPHEMERAL_PORT && !this.offered.has(port));
  }

  /** False if it was offered already. */
  take(port: number): boolean {
    return !this.offered.has(port) && Boolean(this.offered.set(port, undefined));
  }

  clear(): void {
    this.offered.clear();
  }
}

/**
 * An editor in a browser may forward a port as a path of its own origin, where the sandbox's scripts could drive the
 * editor. Another port of the editor's name would still be sent its cookies. Gives the address to open in place of
 * `forwarded`, or nothing if that has a name of its own.
 */
export function addressApartFromEditor(forwarded: URL, port: number): string | undefined {
  const { hostname, pathname } = forwarded;
  const isLoopback = ['127.0.0.1', '[::1]', 'localhost'].includes(hostname);
  if (!isLoopback && pathname === '/' && forwarded.port !== String(port)) return undefined;
  if (isLoopback || hostname.endsWith('.localhost')) return `http://sandbox.localhost:${port}/`;
  throw new BulkheadError(
    "This editor would show the sandbox's page at its own address, where that page could control the editor.",
    `Forward the port with \`ssh -L ${port}:127.0.0.1:${port}\` and open http://sandbox.localhost:${port}/, ` +
      'or start code-server with --proxy-domain.',
  );
}
