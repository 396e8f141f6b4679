import { ownWords } from '../../base/text';
import type { RunRequest } from '../../control/api/core';
import type { SupervisorClient } from '../../control/client';
import { BoundedOutput } from './bounded-output';

export interface CapturedRun {
  /** Absent when `signal` ended the command. */
  status?: number;
  stdout: BoundedOutput;
  /** Bulkhead's own words are here too, as they are in a terminal. */
  stderr: BoundedOutput;
}

/** Runs a command with no input, and keeps up to `maxBytes` of each output. `signal` kills all that it started. */
export async function runCaptured(
  client: SupervisorClient,
  request: RunRequest,
  { maxBytes, signal }: { maxBytes: number; signal?: AbortSignal },
): Promise<CapturedRun> {
  const [stdout, stderr] = [new BoundedOutput(maxBytes), new BoundedOutput(maxBytes)];
  if (signal?.aborted) return { stdout, stderr };
  const handle = client.run(request, {
    stdout: (chunk) => stdout.add(chunk),
    stderr: (chunk) => stderr.add(chunk),
    tell: (text) => stderr.add(Buffer.from(ownWords(text))),
  });
  signal?.addEventListener('abort', handle.abort);
  try {
    return { status: (await handle.result).status, stdout, stderr };
  } catch (error) {
    if (signal?.aborted) return { stdout, stderr };
    throw error;
  } finally {
    signal?.removeEventListener('abort', handle.abort);
  }
}
