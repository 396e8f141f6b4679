import * as z from 'zod';
import { guestProcess } from './core';
import { base64, empty, port } from './define';

/** From the guest, a socket's bytes come in frames, because an HTTP/2 server cannot half-close. */
export const RELAY_FRAME = { data: 0, end: 1 } as const;
export const MAX_RELAY_FRAME = 256 * 1024;
export const MAX_LISTENERS = 256;

/** Where the guest listens once a name is looked up. `*` stands for any start of a name. */
export const relayHint = z.object({ host: z.string(), port });

export const guestNetwork = z.object({ relays: z.array(relayHint), hostPorts: z.array(port), sshAgent: z.boolean() });
export type GuestNetwork = z.infer<typeof guestNetwork>;

export const configured = z.object({
  /** What could not be set up, in plain words. The rest works without it. */
  problems: z.array(z.string().max(1024)).max(1024),
  /** Names cannot be looked up, so the proxy is the only way to the gateway. */
  proxyOnly: z.boolean().default(false),
});

export const connectionKind = z.enum(['proxy', 'name', 'host', 'ssh-agent']);

export const announcement = z.object({
  id: z.int(),
  kind: connectionKind,
  host: z.string().max(1024).default(''),
  port: port.default(0),
  /** A proxy's client speaks first, and sending its first bytes along saves a round trip. */
  early: base64.max(8192).default(''),
});
export type Announcement = z.infer<typeof announcement>;

export const connectionId = z.object({ id: z.int() });

export const NET = {
  configure: { path: '/net/configure', request: guestNetwork, answer: configured },
  accept: { path: '/net/accept', params: connectionId },
  owner: { path: '/net/owner', request: connectionId, answer: guestProcess },
  connection: { type: 'connection', data: announcement },
};

export const guestListener = z.object({ port, process: z.string().max(1024) });
export type GuestListener = z.infer<typeof guestListener>;

export const listing = z.object({ listeners: z.array(guestListener).max(MAX_LISTENERS) });
export const portNumber = z.object({ port });

export const PORTS = {
  watch: { path: '/ports/watch', request: empty, answer: empty },
  list: { path: '/ports/list', request: empty, answer: listing },
  connect: { path: '/ports/connect', params: portNumber },
  changed: { type: 'listeners', data: listing },
};
