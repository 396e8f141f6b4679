import { readFileSync } from 'node:fs';
import type { Readable, Writable } from 'node:stream';
import { execa } from 'execa';
import { BulkheadError } from '../../base/errors';
import { shortHash, type Environment } from '../../base/paths';
import { printable } from '../../base/text';
import { guestProgram } from '../guest-program';
import { HOST_UNFIT, noSsh, sshFailed } from './faults';
import { endWithSsh, sessionArguments, sshOptions } from './ssh';
import { LOCAL } from './target';

const ANSWER_TIMEOUT_MS = 60_000;
const UPLOAD_TIMEOUT_MS = 10 * 60_000;
const MAX_GREETING_BYTES = 64 * 1024;

/**
 * Starts the helper, and first receives it if this build is not there. The text is fixed. It passes through the user's
 * login shell, which may be csh or fish, so it has no quote, backslash, `!` or newline.
 */
const BOOTSTRAP = [
  'set -e',
  'umask 077',
  'home=${BULKHEAD_HOST_HOME:-$HOME/.local/state/bulkhead-host}',
  'echo',
  'echo "bulkhead: system $(uname -sm)"',
  'read name size',
  'helper=$home/helpers/$name',
  'if test -x "$helper"; then touch "$helper"; else mkdir -p "$home/helpers"',
  'part=$helper.$$',
  'clear() { rm -f "$part"; }',
  'trap clear EXIT',
  'echo "bulkhead: send"',
  'head -c "$size" > "$part"',
  'sha256sum < "$part" | grep -q "^$name"',
  'chmod 700 "$part"',
  'mv "$part" "$helper"; fi',
  'chmod 700 "$home"',
  'echo "bulkhead: ready"',
  'exec "$helper" vm host "$home"',
].join('; ');

/** The standard input and output of a running helper. */
export interface Dialled {
  input: Writable;
  output: Readable;
  /** As `uname -m` spells it. */
  architecture: string;
  /** Stands for the helper's build. */
  build: string;
  stderr(): string;
  exited: Promise<unknown>;
  kill(): void;
}

export interface DialOptions {
  env: Environment;
  progress?(text: string): void;
  signal?: AbortSignal;
}

export async function dial(target: string, { env, progress, signal }: DialOptions): Promise<Dialled> {
  const [program, args] =
    target === LOCAL
      ? ['sh', ['-c', BOOTSTRAP]]
      : ['ssh', [...(await sessionArguments(target, env)), `sh -c '${BOOTSTRAP}'`]];
  const child = execa(program, args, { ...sshOptions(env), buffer: false, cancelSignal: signal });
  endWithSsh(child);
  const { stdin: input, stdout: output } = child;
  const kill = (): void => void child.kill();
  let stderr = '';
  child.stderr.on('data', (chunk: Buffer) => (stderr = (stderr + chunk.toString()).slice(-4096)));
  input.on('error', () => {});

  let unread = '';
  const next = async (timeoutMs: number): Promise<string> => {
    const timer = setTimeout(kill, timeoutMs);
    try {
      // Login scripts print things too.
      for (;;) {
        const line = /^bulkhead: (.*)\n/m.exec(unread);
        if (line) {
          unread = unread.slice(line.index + line[0].length);
          return line[1] ?? '';
        }
        const chunk = unread.length > MAX_GREETING_BYTES ? undefined : await readChunk(output);
        if (!chunk) break;
        unread += chunk.toString('latin1');
      }
    } finally {
      clearTimeout(timer);
    }
    kill();
    // A shell that turns the account away, as nologin does, says so on its output.
    throw (await child).code === 'ENOENT' ? noSsh() : sshFailed(target, stderr || unread);
  };

  try {
    const [, system = '', architecture = ''] = (await next(ANSWER_TIMEOUT_MS)).split(' ');
    if (system !== 'Linux' || !['x86_64', 'aarch64'].includes(architecture)) {
      throw new BulkheadError(
        `${target} runs ${printable(`${system} on ${architecture}`, 80)}, where Firecracker does not.`,
        'Name a Linux host with an x86_64 or aarch64 processor.',
        HOST_UNFIT,
      );
    }
    // What the login printed, such as a warning about the locale, explains no later failure.
    stderr = '';
    const helper = readFileSync(guestProgram(architecture));
    const build = shortHash(helper);
    input.write(`${build} ${helper.length}\n`);
    if ((await next(ANSWER_TIMEOUT_MS)) === 'send') {
      progress?.(`Sending the helper to ${target}`);
      input.write(helper);
      await next(UPLOAD_TIMEOUT_MS);
    }
    // The helper may speak first.
    if (unread) output.unshift(Buffer.from(unread, 'latin1'));
    return { input, output, architecture, build, stderr: () => stderr, exited: child, kill };
  } catch (error) {
    kill();
    throw error;
  }
}

/** Leaves the stream paused. Undefined at its end. */
function readChunk(stream: Readable): Promise<Buffer | undefined> {
  if (stream.readableEnded || stream.destroyed) return Promise.resolve(undefined);
  return new Promise((resolve) => {
    const done = (chunk?: Buffer): void => {
      stream.pause().off('data', done).off('close', ended);
      resolve(chunk);
    };
    const ended = (): void => done();
    stream.on('data', done).on('close', ended).resume();
  });
}
