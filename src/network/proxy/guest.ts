import type { Duplex } from 'node:stream';
import * as z from 'zod';
import type { GuestClient } from '../../guest-link/client';
import { empty, guestProcess, type GuestProcess } from '../../guest-link/messages';
import { LIMITS } from './limits';
import { Relay } from './relay';

// The twins are in guest/network/register.go.
export const PROXY_ADDRESS = '127.0.0.1:61080';
export const AGENT_SOCKET = '/run/bulkhead/ssh-agent.sock';

const OWNER_TIMEOUT_MS = 2000;
const MAX_OWNER_LOOKUPS = 32;

const port = z.int().min(0).max(65535);
const announcement = z.object({
  id: z.int(),
  kind: z.enum(['proxy', 'name', 'host', 'ssh-agent']),
  host: z.string().max(1024).default(''),
  port: port.default(0),
  early: z.string().max(8192).default(''),
});
const configured = z.object({ problems: z.array(z.string().max(1024)).max(1024) });
const listing = z.object({ listeners: z.array(z.object({ port, process: z.string().max(1024) })).max(256) });

export type GuestListener = z.infer<typeof listing>['listeners'][number];

/** A connection that a program in the sandbox opened. All that it says of itself is the guest's word. */
export interface Incoming extends Pick<z.infer<typeof announcement>, 'kind' | 'host' | 'port'> {
  socket: Duplex;
  /** The process that holds the other end. It costs a round trip the first time. */
  owner(): Promise<GuestProcess | undefined>;
}

export interface GuestNetwork {
  /** Where the guest listens once a name is looked up. `*` stands for any start of a name. */
  relays: { host: string; port: number }[];
  hostPorts: number[];
  sshAgent: boolean;
}

/** Gives what could not be set up, in plain words. */
export async function configureGuest(guest: GuestClient, network: GuestNetwork): Promise<string[]> {
  return (await guest.call('/net/configure', network, configured)).problems;
}

export function onConnection(guest: GuestClient, serve: (incoming: Incoming) => void): void {
  let open = 0;
  let lookups = 0;
  const lookUp = async (id: number): Promise<GuestProcess | undefined> => {
    if (lookups >= MAX_OWNER_LOOKUPS) return undefined;
    lookups++;
    const options = { timeoutMs: OWNER_TIMEOUT_MS };
    const owner = await guest.call('/net/owner', { id }, guestProcess, options).catch(() => undefined);
    lookups--;
    return owner;
  };
  guest.on('connection', announcement, ({ id, early, ...destination }) => {
    if (open >= LIMITS.connections || !guest.alive) return;
    open++;
    const socket = new Relay(guest.open('/net/accept', { id }).once('close', () => open--));
    if (early) socket.push(Buffer.from(early, 'base64'));
    let owner: Promise<GuestProcess | undefined> | undefined;
    serve({ ...destination, socket, owner: () => (owner ??= lookUp(id)) });
  });
}

export async function watchListeners(guest: GuestClient, changed: (all: GuestListener[]) => void): Promise<void> {
  guest.on('listeners', listing, ({ listeners }) => changed(listeners));
  await guest.call('/ports/watch', {}, empty);
}

export async function listListeners(guest: GuestClient): Promise<GuestListener[]> {
  return (await guest.call('/ports/list', {}, listing)).listeners;
}

export function connectInside(guest: GuestClient, port: number): Duplex {
  return new Relay(guest.open('/ports/connect', { port }));
}
