// The way from a lane to the cluster of scripts/testbed/cluster.ts.
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';

export const LANE_IMAGE = 'images.test/tools:1';
export const LANE_SETTINGS = { namespace: 'agents', runtimeClasses: { gvisor: 'gvisor' } };

/** The namespace with its role, and the admission policy. */
export function documentedSetUp(): string[] {
  const page = readFileSync(join(__dirname, '../../../docs/kubernetes.md'), 'utf8');
  return [...page.matchAll(/^```yaml\n([^`]*)^```/gm)].map(([, text]) => text!);
}

export function kubeconfigFor(folder: string, port: number, user: object, route: object = {}): string {
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    'certificate-authority': join(folder, 'server.crt'),
    ...route,
  };
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  });
}

export type ClusterLink = Awaited<ReturnType<typeof reachCluster>>;

/** Relays a port of this network to the API server. Each link has its own, so a test can cut it. */
export async function reachCluster(folder = process.env.BULKHEAD_TEST_CLUSTER!) {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect(join(folder, 'api.sock'));
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      sockets.add(from);
      from.on('error', () => {}).on('close', () => sockets.delete(from) && sockets.has(to) && to.end());
      from.pipe(to);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const tokens = JSON.parse(readFileSync(join(folder, 'tokens.json'), 'utf8')) as { admin: string; developer: string };
  const own = mkdtempSync('/tmp/bh-kube-');
  const [kubeconfig, adminConfig] = [join(own, 'developer.json'), join(own, 'admin.json')];
  const signIn = (user: object = { token: tokens.developer }, route?: object): void =>
    writeFileSync(kubeconfig, kubeconfigFor(folder, port, user, route));
  signIn();
  writeFileSync(adminConfig, kubeconfigFor(folder, port, { token: tokens.admin }));
  symlinkSync(join(folder, 'kubectl'), join(own, 'kubectl'));
  const silenced: Socket[] = [];
  const cut = (): void => [...sockets, ...silenced].forEach((socket) => socket.destroy());
  return {
    folder,
    port,
    token: tokens.developer,
    /** A developer's, who has the documented role and no more. */
    env: { KUBECONFIG: kubeconfig, KUBECACHEDIR: join(own, 'cache'), PATH: `${own}:${process.env.PATH}` },
    signIn,
    async admin(args: string[], input?: string): Promise<string> {
      const flags = ['--kubeconfig', adminConfig, '--cache-dir', join(own, 'cache')];
      return (await execa(join(folder, 'kubectl'), [...flags, ...args], { input })).stdout;
    },
    restartApiServer: (): void => writeFileSync(join(folder, 'restart'), '\n'),
    cut,
    /** What is open carries nothing more, and neither end is told. */
    silence(): void {
      for (const socket of sockets) silenced.push(socket.unpipe());
      sockets.clear();
    },
    close(): void {
      server.close();
      cut();
      rmSync(own, { recursive: true, force: true });
    },
  };
}
