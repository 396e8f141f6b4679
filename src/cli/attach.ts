import { fstatSync, statSync } from 'node:fs';
import { isatty } from 'node:tty';
import type { BulkheadError } from '../base/errors';
import { currentUmask, statFields } from '../base/programs';
import type { RunRequest, RunResult, TerminalSize } from '../control/api/core';
import type { RunHandle, RunIo, SupervisorClient } from '../control/client';
import { clearProgress, feedback } from './context';
import { lostOutput, output } from './outputs';

const FORWARDED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** Runs a command with this process's own input, output, terminal and signals. */
export async function runAttached(
  client: SupervisorClient,
  request: Omit<RunRequest, 'terminal' | 'oneOutput' | 'umask'>,
): Promise<RunResult> {
  // A terminal merges the outputs, so one redirected stream means pipes for all three.
  const hasInput = isatty(0) ? !isBackgroundJob() : !isNullInput();
  const onTerminal = hasInput && isatty(0) && isatty(1) && isatty(2);
  let lost: BulkheadError | undefined;
  const writer = (name: 'stdout' | 'stderr'): RunIo['stdout'] =>
    outputWriter(name, (error) => {
      lost ??= lostOutput(process[name], error);
      handle.closeOutput(name);
    });
  const handle: RunHandle = client.run(
    {
      ...request,
      terminal: onTerminal ? terminalSize() : undefined,
      oneOutput: outputsAreOneFile(),
      umask: currentUmask(),
    },
    {
      ...feedback,
      get stdin() {
        return hasInput ? process.stdin : undefined;
      },
      stdout: writer('stdout'),
      stderr: writer('stderr'),
      started() {
        clearProgress();
        if (onTerminal) process.stdin.setRawMode(true);
      },
    },
  );
  for (const signal of FORWARDED_SIGNALS) process.on(signal, () => handle.signal(signal));
  if (onTerminal) process.stdout.on('resize', () => handle.resize(terminalSize()));
  try {
    const result = await handle.result;
    if (lost) throw lost;
    return result;
  } finally {
    clearProgress();
    if (onTerminal && process.stdin.isRaw) process.stdin.setRawMode(false);
  }
}

export function ownsTerminal(): boolean {
  return [0, 1, 2].every(isatty) && !isBackgroundJob();
}

/** The kernel stops a job that reads its terminal from the background, as after `&`, whether or not it needs input. */
function isBackgroundJob(): boolean {
  const [, , group, , , foreground] = statFields('self') ?? [];
  return foreground !== '-1' && foreground !== group;
}

/** Agents give most commands no input, and opening `process.stdin` loads a good part of Node. */
function isNullInput(): boolean {
  const input = fstatSync(0);
  return input.isCharacterDevice() && input.rdev === statSync('/dev/null').rdev;
}

/** Two pipes from the sandbox would shuffle the lines of a log that takes both outputs. */
function outputsAreOneFile(): boolean {
  const [out, error] = [fstatSync(1, { bigint: true }), fstatSync(2, { bigint: true })];
  return out.ino !== 0n && out.ino === error.ino && out.dev === error.dev;
}

function terminalSize(): TerminalSize {
  return { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
}

/** Writes without blocking the event loop for long, so that signals still pass while a reader is slow. */
function outputWriter(name: 'stdout' | 'stderr', closed: (error: Error) => void): RunIo['stdout'] {
  let open = true;
  let stream: NodeJS.WriteStream | undefined;
  return (chunk) => {
    if (!open) return undefined;
    stream ??= output(name).on('error', (error: Error) => {
      open = false;
      closed(error);
    });
    let written: () => void = () => {};
    if (stream.write(chunk, () => written())) return undefined;
    return new Promise<void>((resolve) => (written = resolve));
  };
}
