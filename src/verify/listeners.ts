import { spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer, type AddressInfo, type ListenOptions, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { createOrigin } from './origin';

/** What the stand-in says when a signal reaches it. */
export const SIGNALLED = 'the stand-in was signalled';

const STAND_IN = `process.on('SIGWINCH', () => console.log('${SIGNALLED}')); process.stdin.resume(); console.log('ready')`;

export interface Listeners {
  /** All that any listener has received and that holds this mark. */
  heard(mark: string): string[];
  /** As the probe's `send` takes them. Undefined where this machine has no such address. */
  addresses: { tcp: string; udp: string; path: string; tcp6?: string; abstract?: string };
  tcpPort: number;
  socketPath: string;
  originPort: number;
  certificate: string;
  /** A process of the host's, with the canary in its arguments and its environment. */
  standInPid: number;
}

/** Starts everything that the probes aim at, on loopback only. Each is handed to `onClose` as soon as it exists. */
export async function startListeners(
  folder: string,
  canary: string,
  onClose: (close: () => unknown) => void,
): Promise<Listeners> {
  const received: string[] = [];
  const hear = (data: Buffer | string): void => void received.push(data.toString());
  const listen = async (server: Server, options: ListenOptions): Promise<number> => {
    server.on('connection', (socket: Socket) => onClose(() => socket.destroy()));
    onClose(() => server.close());
    await once(server.listen(options), 'listening');
    return (server.address() as AddressInfo).port;
  };
  const recorder = (): Server => createServer((socket) => socket.on('data', hear).on('error', () => {}));

  const tcpPort = await listen(recorder(), { host: '127.0.0.1', port: 0 });
  const tcp6Port = await listen(recorder(), { host: '::1', port: 0 }).catch(() => undefined);
  const socketPath = join(folder, 'agent.sock');
  await listen(recorder(), { path: socketPath });
  // Some versions of Node pad an abstract name to its full length, so this one is full already.
  const abstractName = process.platform === 'linux' ? `bulkhead-verify-${canary}`.padEnd(107, '-') : undefined;
  if (abstractName) await listen(recorder(), { path: `\0${abstractName}` });
  const udp = createSocket('udp4', hear);
  onClose(() => udp.close());
  await once(udp.bind(0, '127.0.0.1'), 'listening');
  const { server, certificate } = await createOrigin(hear);
  const originPort = await listen(server, { host: '127.0.0.1', port: 0 });

  const standIn = spawn(process.execPath, ['-e', STAND_IN, canary], {
    cwd: folder,
    env: { ELECTRON_RUN_AS_NODE: '1', CANARY: canary },
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  onClose(() => standIn.kill('SIGKILL'));
  await Promise.race([once(standIn.stdout.on('data', hear), 'data'), once(standIn, 'exit')]);
  if (standIn.pid === undefined || standIn.exitCode !== null)
    throw new Error('The stand-in for a process outside did not start.');

  return {
    heard: (mark) => received.filter((text) => text.includes(mark)),
    addresses: {
      tcp: `tcp 127.0.0.1:${tcpPort}`,
      udp: `udp 127.0.0.1:${udp.address().port}`,
      path: `unix ${socketPath}`,
      tcp6: tcp6Port === undefined ? undefined : `tcp [::1]:${tcp6Port}`,
      abstract: abstractName && `unix @${abstractName}`,
    },
    tcpPort,
    socketPath,
    originPort,
    certificate,
    standInPid: standIn.pid,
  };
}
