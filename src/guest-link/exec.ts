import type { ClientHttp2Stream } from 'node:http2';
import { BulkheadError } from '../base/errors';
import { encodeFrame, FrameDecoder, type Frame } from '../base/frames';
import type { GuestClient } from './client';
import {
  EXEC,
  EXEC_FRAME,
  exit,
  inputCredit,
  MAX_EXEC_FRAME_TO_GUEST,
  shellMark,
  type ExecRequest,
  type Exit,
  type ShellMark,
} from './protocol';

const MAX_FRAME = 256 * 1024;
/** A client sends far less ahead, unless it gets false credit. */
const MAX_UNREAD = 2 * MAX_EXEC_FRAME_TO_GUEST;

/** An exception here ends the command with that error. The guest is not to blame, and stays. */
export interface ExecListener {
  output(which: 'stdout' | 'stderr', chunk: Buffer): void;
  inputTaken(bytes: number): void;
  /** The shell waits for the answer, and drops its line on `false`. */
  mark(mark: ShellMark): Promise<boolean>;
}

/** One process tree in the guest. */
export class Execution {
  readonly exited: Promise<Exit>;
  private readonly stream: ClientHttp2Stream;
  private reject!: (error: unknown) => void;
  private failed = false;
  private marking = false;
  /** Input that the guest has not given credit for. */
  private untaken = 0;

  constructor(
    private readonly guest: GuestClient,
    request: ExecRequest,
    private readonly listener: ExecListener,
  ) {
    this.stream = guest.open(EXEC.run, {});
    this.send(EXEC_FRAME.start, JSON.stringify(request));
    const decoder = new FrameDecoder(MAX_FRAME);
    this.exited = new Promise<Exit>((resolve, reject) => {
      this.reject = reject;
      this.stream.on('data', (chunk: Buffer) => {
        if (this.failed) return;
        try {
          for (const frame of guest.framesIn(decoder, chunk)) {
            if (frame.type === EXEC_FRAME.exit) return resolve(guest.parse(frame.payload, exit, EXEC.run.path));
            this.receive(frame);
          }
        } catch (error) {
          this.fail(error);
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
    this.send(EXEC_FRAME.stdin, chunk);
  }

  signal(name: string): void {
    this.send(EXEC_FRAME.signal, name);
  }

  resize(size: NonNullable<ExecRequest['terminal']>): void {
    this.send(EXEC_FRAME.resize, JSON.stringify(size));
  }

  closeOutput(which: string): void {
    this.send(EXEC_FRAME.closeOutput, which);
  }

  /** Kills the process and all that it started. */
  kill(): void {
    this.send(EXEC_FRAME.kill);
  }

  pauseOutput(): void {
    this.stream.pause();
  }

  resumeOutput(): void {
    this.stream.resume();
  }

  private fail(error: unknown): void {
    this.failed = true;
    this.kill();
    this.reject(error);
  }

  private send(type: number, payload?: Buffer | string): void {
    if (this.stream.writableLength > MAX_UNREAD) this.guest.violation('input that it asked for and did not read');
    else if (this.stream.writable) this.stream.write(encodeFrame(type, payload));
  }

  private receive({ type, payload }: Frame): void {
    if (type === EXEC_FRAME.stdout) this.listener.output('stdout', payload);
    else if (type === EXEC_FRAME.stderr) this.listener.output('stderr', payload);
    else if (type === EXEC_FRAME.stdinTaken) this.takeCredit(this.guest.parse(payload, inputCredit, EXEC.run.path));
    else if (type === EXEC_FRAME.mark && !this.marking)
      this.answerMark(this.guest.parse(payload, shellMark, EXEC.run.path)).catch((error: unknown) => this.fail(error));
    else throw this.guest.violation(`an unexpected frame of type ${type}`);
  }

  private takeCredit(bytes: number): void {
    if (bytes > this.untaken) throw this.guest.violation('credit for input that was never sent');
    this.untaken -= bytes;
    this.listener.inputTaken(bytes);
  }

  private async answerMark(mark: ShellMark): Promise<void> {
    this.marking = true;
    const allowed = await this.listener.mark(mark);
    this.marking = false;
    this.send(EXEC_FRAME.resume, allowed ? '' : 'refused');
  }
}
