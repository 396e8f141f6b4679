import { spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { pathOutside } from '../../base/programs';
import { printable } from '../../base/text';
import { encodeName } from '../names';

const TIMEOUT_MS = 10 * 60_000;
const MAX_OUTPUT_BYTES = 256 * 1024 ** 2;

/** Each of these would let a repository's configuration start a program. */
const INERT = [
  'core.hooksPath=/dev/null',
  'hook.reference-transaction.enabled=false',
  'hook.post-index-change.enabled=false',
  // Before 2.36, git takes `false` for a program's name.
  'core.fsmonitor=',
  'protocol.allow=never',
  'log.showSignature=false',
  'log.follow=false',
  'gc.auto=0',
];

export interface GitOptions {
  input?: string;
  inputFile?: string;
  outputFile?: string;
  env?: Record<string, string>;
  cwd?: string;
  /** A status other than 0, or running out of time, is no error. */
  lenient?: boolean;
  timeoutMs?: number;
}

export class GitError extends Error {}

export type Git = (args: string[], options?: GitOptions) => Promise<Buffer>;

/** Runs the host's git so that it runs nothing from the project and reaches no network. */
export function gitIn(root: string, gitDir: string | undefined, extraEnv: Record<string, string> = {}): Git {
  const { PATH = '/usr/bin:/bin', HOME, XDG_CONFIG_HOME, DEVELOPER_DIR } = process.env;
  const env = {
    ...{ PATH: pathOutside(root, PATH), HOME, XDG_CONFIG_HOME, DEVELOPER_DIR, GIT_DIR: gitDir, LC_ALL: 'C' },
    ...{ GIT_NO_REPLACE_OBJECTS: '1', GIT_NO_LAZY_FETCH: '1', GIT_ALLOW_PROTOCOL: 'none', GIT_OPTIONAL_LOCKS: '0' },
    ...extraEnv,
  };
  return (args, options = {}) =>
    new Promise((resolve, reject) => {
      const from = options.inputFile === undefined ? 'pipe' : openSync(options.inputFile, 'r');
      const to = options.outputFile === undefined ? 'pipe' : openSync(options.outputFile, 'w', 0o600);
      // In a group of its own, git finishes or cleans up even if the supervisor's group is killed.
      const child = spawn('git', [...INERT.flatMap((setting) => ['-c', setting]), ...args], {
        cwd: options.cwd ?? '/',
        env: { ...env, ...options.env },
        stdio: [from, to, 'pipe'],
        detached: true,
      });
      for (const fd of [from, to]) if (typeof fd === 'number') closeSync(fd);
      const timer = setTimeout(() => child.kill(), options.timeoutMs ?? TIMEOUT_MS);
      const output: Buffer[] = [];
      let [size, complaint] = [0, ''];
      child.stdout?.on('data', (chunk: Buffer) =>
        (size += chunk.length) > MAX_OUTPUT_BYTES ? child.kill() : output.push(chunk),
      );
      child.stderr?.on('data', (chunk: Buffer) => (complaint = (complaint + chunk.toString()).slice(0, 2000)));
      child.stdin?.on('error', () => {}).end(encodeName(options.input ?? ''));
      child.on('error', (error) => {
        clearTimeout(timer);
        reject(new GitError(`git could not be started on your computer (${error.message})`));
      });
      child.on('close', (status) => {
        clearTimeout(timer);
        if (status === 0 || options.lenient) resolve(Buffer.concat(output));
        else if (/No space left|quota exceeded/.test(complaint))
          reject(Object.assign(new Error(complaint), { code: 'ENOSPC' }));
        else reject(new GitError(printable(causeIn(complaint) || `git ${args[0]} failed`, 300)));
      });
    });
}

/** Warnings may come first. */
function causeIn(complaint: string): string | undefined {
  return /^(fatal|error): .*/m.exec(complaint)?.[0] ?? complaint.trim().split('\n')[0];
}

export function lines(items: Iterable<string>): string {
  return [...items].map((item) => `${item}\n`).join('');
}

export function linesOf(output: Buffer | undefined): string[] {
  return output?.toString().split('\n').filter(Boolean) ?? [];
}

/** Where git cannot answer, the answer is the one that lets least through. */
export async function orElse<T>(question: Promise<T>, fallback: NoInfer<T>): Promise<T>;
export async function orElse<T>(question: Promise<T>, fallback: undefined): Promise<T | undefined>;
export async function orElse<T>(question: Promise<T>, fallback: T): Promise<T> {
  try {
    return await question;
  } catch (error) {
    if (error instanceof GitError) return fallback;
    throw error;
  }
}
