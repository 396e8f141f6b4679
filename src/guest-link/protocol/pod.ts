// The guest in a pod, before it serves.
import * as z from 'zod';
import { text } from './define';

/** What follows the subcommand `pod`. */
export const POD_STEP = { prepare: 'prepare', sandbox: 'sandbox', door: 'door', relay: 'relay' } as const;

/** Where the first container has the whole volume claim. */
export const CLAIM_FOLDER = '/claim';
/** Holds the files that are mounted in the sandbox's `/etc`. */
export const POD_ETC_FOLDER = '/.bulkhead/etc';
/** How long a new pod waits for its client. */
export const POD_WAIT_SECONDS = 300;

/** A folder of the claim, and where the sandbox has it. */
export const podFolder = z.object({ name: z.string(), path: z.string() });

export const podLayout = z.object({
  uid: z.int(),
  gid: z.int(),
  lasting: z.array(podFolder),
  scratch: z.array(z.string()),
  /** By name below `/etc`. */
  etc: z.record(z.string(), z.string()),
  /** Those of them that the image's own lines follow. */
  extended: z.array(z.string()),
  /** Those that the image's own file replaces. */
  yielding: z.array(z.string()),
});
export type PodLayout = z.infer<typeof podLayout>;

/** One line, which the sandbox's container sends ahead of HTTP/2. */
export const podGreeting = z.object({
  env: z.array(z.string().max(32_768)).max(1024),
  /** The mount points that are a service account's, or any other below `/run/secrets`. */
  secrets: z.array(text).max(64),
});
export type PodGreeting = z.infer<typeof podGreeting>;
