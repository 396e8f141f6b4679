import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { listenOnFirstFree } from '../../../src/network/proxy/free-port';
import { pretend } from './support';

function newServer() {
  const server = createServer((socket) => socket.destroy());
  onTestFinished(() => void server.close());
  return server;
}

async function usersServer(address: string) {
  const server = newServer();
  await once(server.listen(0, address), 'listening');
  return { server, port: server.address().port };
}

test("on macOS, a published port does not take over the user's server, though the bind would succeed", async () => {
  pretend('darwin');
  const { server, port } = await usersServer('127.0.0.1');
  // As there, it is never refused.
  const lenient = () => {
    const published = newServer();
    const listen = published.listen.bind(published);
    vi.spyOn(published, 'listen').mockImplementation((wanted) => listen(wanted, '127.0.0.2'));
    return published;
  };
  expect(await listenOnFirstFree(lenient(), [port])).not.toBe(port);
  await once(server.close(), 'close');
  expect(await listenOnFirstFree(lenient(), [port])).toBe(port);
});

test("a server on IPv6's localhost keeps its port too, and on Linux is never called", async ({ skip }) => {
  const { server, port } = await usersServer('::1').catch(() => skip());
  const called = vi.fn();
  server.on('connection', called);
  expect(await listenOnFirstFree(newServer(), [port])).not.toBe(port);
  expect(called).not.toHaveBeenCalled();
});
