import { execFile, spawn, type ChildProcessByStdio } from 'node:child_process';
import { lstatSync } from 'node:fs';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { Turns } from '../../base/async';
import { BulkheadError, messageOf } from '../../base/errors';
import { SUBCOMMAND } from '../../guest-link/protocol/constants';
import { encodeName, native } from '../names';

const ANSWER_MS = 20_000;
const IDLE_MS = 10_000;

/** Tells which of the host's files some program has open for writing. */
export interface Writers {
  /** Paths are absolute. It fails where it cannot tell. */
  among(paths: string[]): Promise<Set<string>>;
}

function cannotTell(cause: string): BulkheadError {
  return new BulkheadError(
    `Bulkhead could not find out which files are open for writing, so it replaced no more of them: ${cause}.`,
    'The changes are kept, and cross with the next command. If this lasts, reinstall Bulkhead.',
  );
}

/** Linux. Node cannot ask for a lease, so the guest's program does, and stays for a few seconds after a question. */
export class LeaseWriters implements Writers {
  private readonly turns = new Turns();
  private helper?: { child: ChildProcessByStdio<Writable, Readable, null>; answers: AsyncIterator<string> };
  private timer?: NodeJS.Timeout;

  constructor(private readonly program: () => string) {}

  among(paths: string[]): Promise<Set<string>> {
    return paths.length === 0 ? Promise.resolve(new Set()) : this.turns.take(() => this.ask(paths));
  }

  private async ask(paths: string[]): Promise<Set<string>> {
    const { child, answers } = (this.helper ??= this.start());
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.end(), ANSWER_MS);
    child.stdin.write(encodeName(`${paths.join('\0')}\0\0`));
    const answer = await answers.next();
    clearTimeout(this.timer);
    if (answer.done || answer.value.length !== paths.length) {
      this.end();
      throw cannotTell(`${this.program()} gave no answer`);
    }
    this.timer = setTimeout(() => this.end(), IDLE_MS).unref();
    return new Set(paths.filter((_path, at) => answer.value[at] === '1'));
  }

  private start(): NonNullable<LeaseWriters['helper']> {
    const child = spawn(this.program(), [SUBCOMMAND.writers], { cwd: '/', env: {}, stdio: ['pipe', 'pipe', 'ignore'] });
    const lines = createInterface({ input: child.stdout });
    const gone = (): void => {
      lines.close();
      if (this.helper?.child === child) this.helper = undefined;
    };
    child.on('error', gone).on('exit', gone).unref();
    child.stdout.on('close', gone);
    for (const pipe of [child.stdin, child.stdout]) (pipe as Socket).on('error', gone).unref();
    return { child, answers: lines[Symbol.asyncIterator]() };
  }

  private end(): void {
    this.helper?.child.kill('SIGKILL');
    this.helper?.child.stdout.destroy();
    this.helper = undefined;
  }
}

/** macOS has no leases. `lsof` lists what this user's programs have open, and files are matched by their inodes. */
export class LsofWriters implements Writers {
  constructor(private readonly program = '/usr/sbin/lsof') {}

  async among(paths: string[]): Promise<Set<string>> {
    if (paths.length === 0) return new Set();
    const open = new Set<string>();
    let [writes, device] = [false, ''];
    // Each field is a line that starts with its letter: the descriptor, its access, its device and its inode.
    for (const line of (await this.list()).split('\n')) {
      if (line.startsWith('f')) [writes, device] = [false, ''];
      else if (line.startsWith('a')) writes = line === 'aw' || line === 'au';
      else if (line.startsWith('D')) device = String(BigInt(line.slice(1)));
      else if (line.startsWith('i') && writes) open.add(`${device}:${line.slice(1)}`);
    }
    return new Set(paths.filter((path) => open.has(inodeOf(path))));
  }

  private list(): Promise<string> {
    const options = {
      cwd: '/',
      env: {},
      timeout: ANSWER_MS,
      killSignal: 'SIGKILL' as const,
      maxBuffer: 256 * 1024 ** 2,
    };
    return new Promise((resolve, reject) => {
      execFile(this.program, ['-nPlw', '-F', 'faDi', '-u', String(process.getuid?.())], options, (error, output) =>
        // It ends with 1 when some process could not be read.
        error && !(error.code === 1 && output) ? reject(cannotTell(messageOf(error).trim())) : resolve(output),
      );
    });
  }
}

function inodeOf(path: string): string {
  try {
    const { dev, ino } = lstatSync(native(path), { bigint: true });
    return `${dev}:${ino}`;
  } catch {
    return '';
  }
}
