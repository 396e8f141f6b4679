import * as z from 'zod';
import { anyJson, base64, empty, text } from './define';

export const processLimit = z.object({
  commands: z.int(),
  /** The guest's own threads. */
  guest: z.int(),
  /** Nothing outside enforces the bound, so the guest sets a resource limit that its children inherit. */
  enforce: z.boolean(),
});

/** How the guest must behave where it runs. It never learns which tier that is. */
export const guestTraits = z.object({
  /** The kernel has no seccomp notifications, so refused calls are seen by tracing. */
  tracesCalls: z.boolean(),
  /** The page cache dies with the sandbox, so the copy is flushed whenever the host has heard of a change. */
  flushesCopy: z.boolean(),
  /** Its kernel does not tell which files have holes, so blocks of zeros are taken for them. */
  guessesHoles: z.boolean(),
  /** Each call on a file is slow, so the guest tells git what has changed, and takes a preview of the copy at its start. */
  sparesFileCalls: z.boolean().optional(),
});
export type GuestTraits = z.infer<typeof guestTraits>;

/** The host's first message. No other route is called before it. */
export const setup = z.object({
  version: z.int(),
  traits: guestTraits,
  workspace: z.string(),
  home: z.string(),
  /** The host's own folders that are mounted within the copy. */
  shared: z.array(z.string()).optional(),
  processes: processLimit.optional(),
  /** The host cannot see a process killed for memory, so the guest reports it. */
  reportsMemory: z.boolean().optional(),
  /** Commands may become root, with `sudo`. */
  admin: z.boolean().optional(),
});
export type Setup = z.infer<typeof setup>;

/** What the guest reports at its start, before any command has run. */
export const guestFacts = z.object({
  kernel: text,
  /** The first line of `/proc/version`. */
  kernelBanner: text,
  bootId: text,
  /** Its profile and that profile's mode, as `docker-default (enforce)`. Empty where none confines it. */
  appArmor: text,
  namespaces: z.record(z.string().max(16), text),
  interfaces: z.array(text).max(64),
  uid: z.int(),
  capabilities: text,
  noNewPrivileges: z.boolean(),
  rootWritable: z.boolean(),
});
export type GuestFacts = z.infer<typeof guestFacts>;

/** A file for the guest to write, below `RUN_FOLDER` or the sandbox's home. */
export const guestFile = z.object({
  path: z.string(),
  content: base64,
  mode: z.int(),
  /** Whatever is at the path already stays. */
  ifMissing: z.boolean().optional(),
});
export type GuestFile = z.infer<typeof guestFile>;

export const fileList = z.object({ files: z.array(guestFile) });

export const guestProcess = z.object({
  pid: z.int(),
  /** Its command line, then those of its parents. */
  chain: z.array(text).max(16),
  /** The id of the execution that it descends from, or empty. */
  exec: z.string().max(64),
});
export type GuestProcess = z.infer<typeof guestProcess>;

/** Each frame of the event stream. */
export const eventEnvelope = z.object({ type: z.string().max(64), data: anyJson });

export const CORE = {
  events: { path: '/events', params: empty },
  setup: { path: '/setup', request: setup, answer: guestFacts },
  put: { path: '/put', request: fileList, answer: empty },
  countProcesses: { path: '/processes', request: empty, answer: z.int() },
  atMemoryLimit: { type: 'memory-limit', data: empty },
  atProcessLimit: { type: 'process-limit', data: empty },
};
