import type { Duplex } from 'node:stream';
import type { GuestClient } from '../../guest-link/client';
import {
  NET,
  PORTS,
  type Announcement,
  type GuestListener,
  type GuestNetwork,
  type GuestProcess,
} from '../../guest-link/protocol';
import { LIMITS } from './limits';
import { Relay } from './relay';

const OWNER_TIMEOUT_MS = 2000;
const MAX_OWNER_LOOKUPS = 32;

/** A connection that a program in the sandbox opened. All that it says of itself is the guest's word. */
export interface Incoming extends Pick<Announcement, 'kind' | 'host' | 'port'> {
  socket: Duplex;
  /** The process that holds the other end. It costs a round trip the first time. */
  owner(): Promise<GuestProcess | undefined>;
}

export function configureGuest(
  guest: GuestClient,
  network: GuestNetwork,
): Promise<{ problems: string[]; proxyOnly: boolean }> {
  return guest.call(NET.configure, network);
}

export function onConnection(guest: GuestClient, serve: (incoming: Incoming) => void): void {
  let open = 0;
  let lookups = 0;
  const lookUp = async (id: number): Promise<GuestProcess | undefined> => {
    if (lookups >= MAX_OWNER_LOOKUPS) return undefined;
    lookups++;
    const options = { timeoutMs: OWNER_TIMEOUT_MS };
    const owner = await guest.call(NET.owner, { id }, options).catch(() => undefined);
    lookups--;
    return owner;
  };
  guest.on(NET.connection, ({ id, early, ...destination }) => {
    if (open >= LIMITS.connections || !guest.alive) return;
    open++;
    const socket = new Relay(guest.open(NET.accept, { id }).once('close', () => open--));
    if (early) socket.push(Buffer.from(early, 'base64'));
    let owner: Promise<GuestProcess | undefined> | undefined;
    serve({ ...destination, socket, owner: () => (owner ??= lookUp(id)) });
  });
}

export async function watchListeners(guest: GuestClient, changed: (all: GuestListener[]) => void): Promise<void> {
  guest.on(PORTS.changed, ({ listeners }) => changed(listeners));
  await guest.call(PORTS.watch, {});
}

export async function listListeners(guest: GuestClient): Promise<GuestListener[]> {
  return (await guest.call(PORTS.list, {})).listeners;
}

export function connectInside(guest: GuestClient, port: number): Duplex {
  return new Relay(guest.open(PORTS.connect, { port }));
}
