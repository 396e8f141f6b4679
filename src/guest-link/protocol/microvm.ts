// On an SSH host the guest's program is a helper that runs Firecracker, and in a microVM it is first the init.
import * as z from 'zod';
import { anyJson, base64, empty, int64, text } from './define';

export const VSOCK_PORT = { ready: 1024, control: 1025, stream: 1026 } as const;
export const SCRIPT_FRAME = { stdout: 1, stderr: 2, status: 3 } as const;

const byName = z.record(z.string(), z.string());

/** How long the helper may hear nothing before it ends its microVM. */
export const beat = z.object({ patienceMs: int64 });

export const inspectRequest = z.object({ programs: z.array(z.string()), files: z.array(z.string()) });

export const inspected = z.object({
  home: text,
  kernel: text,
  bootId: text,
  uid: z.int(),
  /** Empty when the device opens, else the error's name. */
  kvmError: text,
  /** The jailer makes device nodes below the home. */
  devicesAllowed: z.boolean(),
  cpus: z.int().positive(),
  memoryTotal: int64,
  memoryAvailable: int64,
  diskFree: int64,
  /** Where each of the asked-for programs is, if it is. */
  programs: z.record(text, text),
  /** The files that match the asked-for patterns, and the bytes that each takes. */
  files: z.record(text, int64),
  /** The text of host.json. */
  prepared: z.string(),
});
export type Inspected = z.infer<typeof inspected>;

export const script = z.object({ text: z.string(), args: z.array(z.string()) });

/** A request to Firecracker's API. */
export const apiCall = z.object({ method: z.string(), path: z.string(), body: anyJson });
export type ApiCall = z.infer<typeof apiCall>;

export const vmmPlan = z.object({
  firecracker: z.string(),
  /** Empty to go without. */
  jailer: z.string(),
  /** What the process finds in its working folder, by name. It may only read these. */
  files: byName,
  calls: z.array(apiCall),
});
export type VmmPlan = z.infer<typeof vmmPlan>;

export const snapshotRequest = z.object({
  plan: vmmPlan,
  /** The folder of modules for the initrd, and the name to give the initrd. */
  modules: z.string(),
  initrd: z.string(),
  /** An empty file of this name and size stands where a workspace's disk will be. */
  disk: z.string(),
  diskBytes: int64,
  readyPort: z.int(),
  /** Calls to make once the guest is ready, the files that they write, and the folder to keep those in. */
  save: z.array(apiCall),
  saved: z.array(z.string()),
  into: z.string(),
});
export type SnapshotRequest = z.infer<typeof snapshotRequest>;

export const startRequest = z.object({
  plan: vmmPlan,
  /** The workspace's disk, and the name that the process knows it by. */
  diskPath: z.string(),
  disk: z.string(),
  /** The microVM is stopped while this much is still free for its last writes. */
  reserveBytes: int64,
});
export type StartRequest = z.infer<typeof startRequest>;

export const outcome = z.object({ error: z.string(), console: z.string() });
export type Outcome = z.infer<typeof outcome>;

export const ENDED_BY = { asked: 'asked', abandoned: 'abandoned', diskFull: 'disk-full' } as const;

/** `why` is one of `ENDED_BY`, or empty where the helper did not end the microVM. */
export const ending = z.object({ why: z.string(), console: z.string() });
export type Ending = z.infer<typeof ending>;

export const vsockTarget = z.object({ port: z.int() });

export const HELPER = {
  beat: { path: '/beat', request: beat, answer: empty },
  inspect: { path: '/inspect', request: inspectRequest, answer: inspected },
  script: { path: '/script', params: script },
  snapshot: { path: '/snapshot', request: snapshotRequest, answer: outcome },
  start: { path: '/start', request: startRequest, answer: outcome },
  vsock: { path: '/vsock', params: vsockTarget },
  stop: { path: '/stop', request: empty, answer: ending },
};

export const lastingFolder = z.object({ name: z.string(), path: z.string() });

export const vmSandbox = z.object({
  uid: z.int(),
  gid: z.int(),
  hostname: z.string(),
  /** Folders of the disk and where they appear, parents first. */
  lasting: z.array(lastingFolder),
  /** Lines that go before the image's own. */
  prepend: byName,
  replace: byName,
  /** Makes the system writable, and the guest able to start root. Changes are kept on the disk under this name. */
  system: z.string().optional(),
  /** The guest keeps every capability, as an engine needs. */
  allRights: z.boolean().optional(),
});

/** The one line that init is sent on the control port, after a restore. */
export const initSettings = z.object({
  entropy: base64,
  nowMs: int64,
  memoryBytes: int64.optional(),
  processes: int64.optional(),
  sandbox: vmSandbox,
});
export type InitSettings = z.infer<typeof initSettings>;

export const initLimit = z.enum(['memory']);

/** A line from init on the control port. */
export const initReport = z.object({ canLimit: z.boolean().default(false), limit: initLimit.optional() });
export type InitReport = z.infer<typeof initReport>;
