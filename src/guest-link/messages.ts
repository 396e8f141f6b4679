import * as z from 'zod';

const text = z.string().max(4096);

export const empty = z.object({});

/** A process inside, as the guest's `child.Describe` reports it. */
export const guestProcess = z.object({
  pid: z.int(),
  /** Its command line, then those of its parents. */
  chain: z.array(text).max(16),
  /** The id of the `/exec` that it descends from, or empty. */
  exec: z.string().max(64),
});
export type GuestProcess = z.infer<typeof guestProcess>;

/** The form of an event's `process` field. */
export function describeProcess({ chain }: GuestProcess): string {
  return chain.join(' ← ');
}

export const setupAnswer = z.object({
  kernel: text,
  kernelBanner: text,
  bootId: text,
  namespaces: z.record(z.string().max(16), text),
  interfaces: z.array(text).max(64),
  uid: z.int(),
  capabilities: text,
  noNewPrivileges: z.boolean(),
  rootWritable: z.boolean(),
});

/** A file for the guest to write, below `/run/bulkhead` or the sandbox's home. */
export interface GuestFile {
  path: string;
  /** Base64. */
  content: string;
  mode: number;
}

/** The body of `/put`. */
export function guestFiles(files: Record<string, string | Uint8Array>, mode = 0o644): { files: GuestFile[] } {
  return {
    files: Object.entries(files).map(([path, data]) => ({ path, content: Buffer.from(data).toString('base64'), mode })),
  };
}
