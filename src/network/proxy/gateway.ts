import type { Duplex } from 'node:stream';
import type { Environment } from '../../base/paths';
import { canonicalHost, splitAuthority } from '../../policy/rules/names';
import { WEB_PORTS, type Attempt } from '../../policy/rules/rules';
import type { Authority } from './tls/authority';
import type { Client } from '../access/client';
import { connectionFailure, Dialler, systemNetwork, type Network } from './dial';
import type { Incoming } from './guest';
import { basicParts, valuesOf, type Header } from './http/headers';
import type { Decoy } from '../secrets/leaks';
import { Permits } from '../access/permits';
import { Refusal, refusals } from '../access/refusal';
import { Requests, splitUrl } from './http/requests';
import { Routes, type Fetched } from './routes';
import { refuseOn, serveHttp1 } from './http/serve-http1';
import { serveAgent } from '../secrets/ssh-agent';
import { splice } from './streams';
import { Tunnel, type TunnelParts } from './tunnels';

export interface GatewayOptions {
  authority: Authority;
  /** `exec` is what the client gave as its proxy user name. It serves attribution only. */
  identify(incoming: Incoming, exec?: string): Promise<Client>;
  /** Whether the policy grants the user's SSH agent, right now. */
  sshAgent(): boolean;
  decoys(): Decoy[];
  network?: Network;
}

/** One sandbox's only way out. */
export class Gateway {
  private readonly parts: TunnelParts;
  /** Connections to the user's own machine, each with its test of whether it is granted. */
  private readonly toHost = new Map<Duplex, () => boolean>();

  constructor(private readonly options: GatewayOptions) {
    const { authority, decoys, network = systemNetwork } = options;
    const dialler = new Dialler(network);
    const [routes, permits] = [new Routes(dialler), new Permits()];
    this.parts = { authority, dialler, routes, permits, decoys, requests: new Requests(routes, permits, decoys) };
  }

  serve(incoming: Incoming): void {
    if (incoming.kind === 'proxy') return this.serveProxy(incoming);
    const served = incoming.kind === 'name' ? this.serveName(incoming) : this.serveHost(incoming);
    served.catch(() => incoming.socket.destroy());
  }

  /** Call when a rule may have ended. Closes what it allowed. */
  review(): void {
    this.parts.permits.review();
    for (const [socket, isGranted] of this.toHost) if (!isGranted()) socket.destroy();
  }

  /** See `Routes.fetchText`. */
  fetchText(env: Environment, url: URL, headers: Header[]): Promise<Fetched> {
    return this.parts.routes.fetchText(env, url, headers);
  }

  close(): void {
    this.parts.dialler.close();
  }

  private serveProxy(incoming: Incoming): void {
    const { socket } = incoming;
    const identify = (headers: Header[]): Promise<Client> =>
      this.options.identify(incoming, basicParts(valuesOf(headers, 'proxy-authorization')[0] ?? '')?.[0]);
    const malformed = async (refusal: Refusal): Promise<string> => (await identify([])).refused(refusal);
    serveHttp1(socket, {
      malformed,
      request: (exchange) => {
        const destination = splitUrl(exchange.target);
        if (destination) {
          void identify(exchange.headers).then((client) => this.parts.requests.serve(client, destination, exchange));
        } else {
          const refusal = refusals.malformed('a request to the proxy did not name an http or https URL');
          void malformed(refusal).then((text) => exchange.refuse(400, text));
        }
      },
      connect: (authority, headers) => {
        const { host, port = 0 } = splitAuthority(authority) ?? { host: authority };
        void identify(headers).then((client) => this.serveConnect(client, socket, { host, port }));
      },
    });
  }

  private async serveConnect(client: Client, socket: Duplex, attempt: Attempt): Promise<void> {
    let established = false;
    try {
      await new Tunnel(this.parts, client, socket, attempt).open(() => {
        established = true;
        socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
      });
    } catch (error) {
      const refusal = asRefusal(attempt, error);
      const text = await client.refused(refusal, attempt);
      if (established) socket.destroy();
      else refuseOn(socket, refusal.traits.status, text);
    }
  }

  private async serveName(incoming: Incoming): Promise<void> {
    const { socket, host, port } = incoming;
    const client = await this.options.identify(incoming);
    const tunnel = new Tunnel(this.parts, client, socket, { host, port });
    try {
      const first = port === 443 && client.maskedKeys().length > 0 ? client.decide({ host, port }) : undefined;
      await (first?.code === 'unlisted' && !first.allowed
        ? tunnel.openAfterRequest(first.host)
        : tunnel.open(() => {}));
    } catch (error) {
      const refusal = asRefusal(incoming, error);
      const text = await client.refused(refusal, { host, port });
      const name = canonicalHost(host);
      if (name && refusal.traits.decision && WEB_PORTS.includes(port)) await tunnel.explain(name, 403, text);
      else socket.destroy();
    }
  }

  private async serveHost(incoming: Incoming): Promise<void> {
    const { socket, kind, port } = incoming;
    const client = await this.options.identify(incoming);
    if (socket.destroyed) return;
    socket.once('close', () => this.toHost.delete(socket));
    const attempt = kind === 'host' ? { host: 'localhost', port } : undefined;
    try {
      await (attempt ? this.serveHostPort(client, socket, attempt) : this.serveSshAgent(client, socket));
    } catch (error) {
      await client.refused(asRefusal(attempt ?? { host: 'your SSH agent', port }, error), attempt);
      socket.destroy();
    }
  }

  private async serveHostPort(client: Client, socket: Duplex, attempt: Attempt): Promise<void> {
    const request = { ...attempt, loopback: true } as const;
    const { allowed, code, reason } = client.decideLoopback(request);
    if (!allowed) throw refusals.hostPort(attempt.port);
    this.toHost.set(socket, () => client.decideLoopback(request).allowed);
    const service = await this.parts.dialler.openLoopback(attempt.port);
    if (socket.destroyed) return void service.destroy();
    client.record({ kind: 'network', verdict: 'allowed', code, reason, ...attempt }, true);
    splice(socket, service);
  }

  private async serveSshAgent(client: Client, socket: Duplex): Promise<void> {
    if (!this.options.sshAgent()) throw refusals.sshAgent('your SSH agent is not granted');
    this.toHost.set(socket, () => this.options.sshAgent());
    await serveAgent(client, socket);
  }
}

function asRefusal({ host }: Attempt, error: unknown): Refusal {
  return error instanceof Refusal ? error : connectionFailure(host, error);
}
