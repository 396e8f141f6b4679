import { constants } from 'node:os';
import type { RunResult } from './api/core';

/** Raised only when a frame or a field changes its meaning. A new method or an optional field leaves it as it is. */
export const PROTOCOL_VERSION = 1;

/** Each connection carries one request: its frame first, then any others, until a `result` or a `failure`. */
export const Control = {
  request: 1,
  result: 2,
  failure: 3,
  /** Bulkhead's own words for the user. */
  tell: 4,
  progress: 5,
  notice: 6,
  /** Empty at the end of input. */
  stdin: 7,
  /** The command took that many bytes of input. */
  stdinTaken: 8,
  stdout: 9,
  stderr: 10,
  signal: 11,
  resize: 12,
  /** Nobody reads that output any more. */
  closeOutput: 13,
  /** The command's process is about to start. */
  started: 14,
  /** Sent before any work. A request that was not accepted is safe to send again. */
  accepted: 15,
} as const;

/** Whoever sends one of these wants the command to end, and will not wait long for a process that hangs. */
export const ENDING_SIGNALS: NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGKILL'];

export const MAX_CONTROL_FRAME = 64 * 1024 * 1024;

export interface ControlFailure {
  message: string;
  fix: string;
  code?: string;
}

/** The result of a command that a signal ended before it had a process. */
export function cancelledBy(signal: NodeJS.Signals, commandId = ''): RunResult {
  return { status: 128 + (constants.signals[signal] ?? 0), commandId };
}
