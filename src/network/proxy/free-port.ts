import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Server } from 'node:net';
import { BulkheadError, errnoOf } from '../../base/errors';

const ATTEMPTS = 10;
const ANSWER_MS = 1000;

/**
 * Listens on 127.0.0.1 at the first of these ports that would not take `localhost` away from a server of the user's.
 * 0, and what comes after the list, is any port.
 */
export async function listenOnFirstFree(server: Server, ports: number[]): Promise<number> {
  for (let attempt = 0; attempt < ports.length + ATTEMPTS; attempt++) {
    const candidate = ports[attempt] || (await tryBinding(0, '127.0.0.1'));
    if (await isServed(candidate)) continue;
    try {
      await once(server.listen(candidate, '127.0.0.1'), 'listening');
      return candidate;
    } catch (error) {
      if (errnoOf(error) !== 'EADDRINUSE' && errnoOf(error) !== 'EACCES') throw error;
    }
  }
  throw new BulkheadError('No port of your computer is free.', 'Stop a server, and try again.');
}

/** Where a successful bind does not prove that the port was free. */
async function isServed(port: number): Promise<boolean> {
  // macOS lets 127.0.0.1 be bound beside another program's wildcard, and then prefers it. Only a call finds that program.
  if (process.platform !== 'linux') return (await answers(port, '127.0.0.1')) || answers(port, '::1');
  return tryBinding(port, '::1').then(
    () => false,
    (error: unknown) => errnoOf(error) === 'EADDRINUSE',
  );
}

async function tryBinding(port: number, address: string): Promise<number> {
  const trial = createServer((socket) => socket.destroy());
  await once(trial.listen(port, address), 'listening');
  const bound = (trial.address() as AddressInfo).port;
  await once(trial.close(), 'close');
  return bound;
}

function answers(port: number, host: string): Promise<boolean> {
  const socket = connect({ port, host, timeout: ANSWER_MS });
  return new Promise<boolean>((resolve) => {
    // A server whose queue is full lets the call wait.
    for (const event of ['connect', 'timeout']) socket.on(event, () => resolve(true));
    socket.on('error', () => resolve(false));
  }).finally(() => socket.destroy());
}
