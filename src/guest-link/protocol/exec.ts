import * as z from 'zod';
import { guestFile } from './core';
import { empty, port, text } from './define';

/** The host sends those up to `resume`, and the guest the rest. */
export const EXEC_FRAME = {
  start: 1,
  stdin: 2,
  signal: 3,
  resize: 4,
  closeOutput: 5,
  kill: 6,
  resume: 7,
  stdout: 8,
  stderr: 9,
  stdinTaken: 10,
  mark: 11,
  exit: 12,
} as const;

export const MAX_EXEC_FRAME_TO_GUEST = 16 * 1024 * 1024;
export const MAX_COLLECTED_BYTES = 4096;
export const MAX_UNSERVED = 4;
export const MAX_STRAYS = 4;
export const MAX_WATCHED_READS = 64;

export const terminalSize = z.object({ columns: z.int(), rows: z.int() });

export const execRequest = z.object({
  id: z.string(),
  /** The first of these whose program exists is run. */
  choices: z.array(z.array(z.string())),
  env: z.array(z.string()),
  cwd: z.string(),
  umask: z.int(),
  terminal: terminalSize.optional(),
  /** Both outputs share a pipe, which keeps their order. */
  oneOutput: z.boolean().optional(),
  /** An interactive shell leads its own session. */
  shell: z.boolean(),
  files: z.array(guestFile),
  collect: z.string().optional(),
  /** Files whose reading the host wants to hear of. */
  watchReads: z.array(z.string()).optional(),
});
export type ExecRequest = z.infer<typeof execRequest>;

const exitStatus = z.int().min(0).max(255);

export const inputCredit = z.int().min(1);

/** Ports of localhost that the command called while nothing in the sandbox listened there. */
const unserved = z.array(port.min(1)).max(MAX_UNSERVED).optional();

/** What is new in the home folder or beside the project. */
const strays = z.array(text).max(MAX_STRAYS).optional();

/** Those of `watchReads` that were read, by any process. */
const read = z.array(text).max(MAX_WATCHED_READS).optional();

export const exit = z.object({
  status: exitStatus,
  failure: z
    .string()
    .max(64 * 1024)
    .optional(),
  collected: z.string().max(MAX_COLLECTED_BYTES).optional(),
  /** The guest has no changed file and no finding to fetch. */
  settled: z.boolean().optional(),
  unserved,
  strays,
  read,
});
export type Exit = z.infer<typeof exit>;

export const shellMark = z.object({
  phase: z.string(),
  status: exitStatus,
  line: z.string(),
  cwd: z.string(),
  unserved,
  strays,
  read,
});
export type ShellMark = z.infer<typeof shellMark>;

export const EXEC = { run: { path: '/exec', params: empty } };
