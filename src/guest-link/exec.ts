import type { ClientHttp2Stream } from 'node:http2';
import * as z from 'zod';
import { BulkheadError, messageOf } from '../base/errors';
import { encodeFrame, FrameDecoder, type Frame } from '../base/frames';
import type { GuestClient } from './client';
import type { GuestFile } from './messages';

/** The guest's twin is `command/exec.go`. */
const Exec = {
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

const MAX_FRAME = 256 * 1024;
/** Twice the largest frame that the guest takes. A client sends far less ahead, unless it gets false credit. */
const MAX_UNREAD = 32 * 1024 * 1024;

const byteCount = z.int().min(1);
const status = z.int().min(0).max(255);
/** Ports of localhost that the command called while nothing in the sandbox listened there. */
const unserved = z.array(z.int().min(1).max(65535)).max(4).optional();
const exitFrame = z.object({
  status,
  failure: z
    .string()
    .max(64 * 1024)
    .optional(),
  collected: z.string().max(4096).optional(),
  settled: z.boolean().optional(),
  unserved,
});
const markFrame = z.object({ phase: z.string(), status, line: z.string(), unserved });

export type Exit = z.infer<typeof exitFrame>;
export type ShellMark = z.infer<typeof markFrame>;

export interface ExecRequest {
  id: string;
  /** The first of these whose program exists is run. */
  choices: string[][];
  env: string[];
  cwd: string;
  umask: number;
  terminal?: { columns: number; rows: number };
  oneOutput?: boolean;
  shell: boolean;
  files: GuestFile[];
  collect?: string;
}

export interface ExecListener {
  output(which: 'stdout' | 'stderr', chunk: Buffer): void;
  inputTaken(bytes: number): void;
  /** The shell waits for the answer, and drops its line on `false`. Must not reject. */
  mark(mark: ShellMark): Promise<boolean>;
}

/** One process tree in the guest. */
export class Execution {
  readonly exited: Promise<Exit>;
  private readonly stream: ClientHttp2Stream;
  private marking = false;
  /** Input that the guest has not given credit for. */
  private untaken = 0;

  constructor(
    private readonly guest: GuestClient,
    request: ExecRequest,
    private readonly listener: ExecListener,
  ) {
    this.stream = guest.open('/exec');
    this.send(Exec.start, JSON.stringify(request));
    const decoder = new FrameDecoder(MAX_FRAME);
    this.exited = new Promise<Exit>((resolve, reject) => {
      this.stream.on('data', (chunk: Buffer) => {
        try {
          for (const frame of decoder.push(chunk)) {
            if (frame.type === Exec.exit) return resolve(guest.parse(frame.payload, exitFrame, '/exec'));
            this.receive(frame);
          }
        } catch (error) {
          reject(guest.violation(messageOf(error)));
        }
      });
      const lost = (): void =>
        reject(new BulkheadError('The sandbox dropped the command.', 'Run it again.', 'sandbox-ended'));
      this.stream.on('end', lost).on('close', lost);
      // A paused stream does not close until it is read.
      this.stream.on('aborted', () => this.stream.resume());
    }).finally(() => this.stream.end().resume());
  }

  /** An empty chunk ends the input. */
  write(chunk: Buffer): void {
    this.untaken += chunk.length;
    this.send(Exec.stdin, chunk);
  }

  signal(name: string): void {
    this.send(Exec.signal, name);
  }

  resize(size: NonNullable<ExecRequest['terminal']>): void {
    this.send(Exec.resize, JSON.stringify(size));
  }

  closeOutput(which: string): void {
    this.send(Exec.closeOutput, which);
  }

  /** Kills the process and all that it started. */
  kill(): void {
    this.send(Exec.kill);
  }

  pauseOutput(): void {
    this.stream.pause();
  }

  resumeOutput(): void {
    this.stream.resume();
  }

  private send(type: number, payload?: Buffer | string): void {
    if (this.stream.writableLength > MAX_UNREAD) this.guest.violation('input that it asked for and did not read');
    else if (this.stream.writable) this.stream.write(encodeFrame(type, payload));
  }

  private receive({ type, payload }: Frame): void {
    if (type === Exec.stdout) this.listener.output('stdout', payload);
    else if (type === Exec.stderr) this.listener.output('stderr', payload);
    else if (type === Exec.stdinTaken) this.takeCredit(this.guest.parse(payload, byteCount, '/exec'));
    else if (type === Exec.mark && !this.marking) void this.answerMark(this.guest.parse(payload, markFrame, '/exec'));
    else throw new Error(`an unexpected frame of type ${type}`);
  }

  private takeCredit(bytes: number): void {
    if (bytes > this.untaken) throw new Error('credit for input that was never sent');
    this.untaken -= bytes;
    this.listener.inputTaken(bytes);
  }

  private async answerMark(mark: ShellMark): Promise<void> {
    this.marking = true;
    const allowed = await this.listener.mark(mark);
    this.marking = false;
    this.send(Exec.resume, allowed ? '' : 'refused');
  }
}
