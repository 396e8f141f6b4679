import * as z from 'zod';
import { guestProcess } from './core';
import { empty, port } from './define';

export const decoyFile = z.object({
  /** Relative to the sandbox's home. */
  path: z.string(),
  content: z.string(),
  /** Programs whose reads are not reported. */
  readers: z.array(z.string()),
});

export const watchMode = z.enum(['auto', 'on', 'off']);

export const watchSettings = z.object({
  watch: watchMode,
  decoys: z.array(decoyFile),
  /** Parts of the paths of Unix sockets that are worth a report. */
  sockets: z.array(z.string()),
});

/** `taken`: a process can have one listener, and something around the sandbox has it. */
export const callsSeen = z.enum(['notify', 'trace', 'none', 'taken']);
export const readsSeen = z.enum(['lease', 'inotify', 'none']);

/** What this kernel lets the guest see. */
export const coverage = z.object({
  calls: callsSeen,
  connections: z.boolean(),
  planted: z.array(z.string().max(256)).max(64),
  reads: readsSeen,
});
export type Coverage = z.infer<typeof coverage>;

export const findingKind = z.enum([
  'mount',
  'namespace',
  'kernel',
  'keyring',
  'terminal',
  'vsock',
  'guest',
  'abi',
  'address',
  'socket',
  'decoy',
]);

export const finding = z.object({
  kind: findingKind,
  /** A call, an address or a path. */
  target: z.string().max(256),
  port,
  /** The process is the likeliest one, not a certain one. */
  guessed: z.boolean(),
  program: z.string().max(512),
  process: guestProcess,
  count: z.int().min(1),
});
export type Finding = z.infer<typeof finding>;

export const WATCH = {
  start: { path: '/watch/start', request: watchSettings, answer: coverage },
  take: { path: '/watch/take', request: empty, answer: z.array(finding).max(128) },
  found: { type: 'watch', data: empty },
};
