import type { Socket } from 'node:net';
import type { Readable } from 'node:stream';
import { BUILD } from '../../base/build';
import { BulkheadError } from '../../base/errors';
import { encodeFrame, FrameDecoder, type Frame } from '../../base/frames';
import type { WorkspacePaths } from '../../base/paths';
import type { MethodName, Methods, Notice } from '../api';
import type { Caller, RunRequest, RunResult, TerminalSize } from '../api/core';
import { connectIfRunning, connectOrStart } from './connect';
import { watchSupervisor, type SupervisorWatch } from './silence';
import {
  cancelledBy,
  Control,
  ENDING_SIGNALS,
  MAX_CONTROL_FRAME,
  PROTOCOL_VERSION,
  type ControlFailure,
} from '../protocol';
import type { Envelope } from '../requests';

/** Input in flight. The supervisor never stops reading a client, so that it notices at once when one dies. */
const STDIN_WINDOW = 512 * 1024;
const MAX_HANDOVERS = 5;

export interface Feedback {
  /** Bulkhead's own words. They may quote a sandbox, so show them as text. */
  tell?(text: string): void;
  progress?(text: string): void;
}

export interface RunIo extends Feedback {
  /** Absent: the command reads an empty input. */
  stdin?: Readable;
  /** Output pauses until a returned promise settles. */
  stdout(chunk: Buffer): void | Promise<unknown>;
  stderr(chunk: Buffer): void | Promise<unknown>;
  started?(): void;
}

export interface RunHandle {
  /** Rejects with a `BulkheadError` when Bulkhead could not run the command, or lost it. */
  result: Promise<RunResult>;
  /** Before the command has started, this cancels it. */
  signal(name: NodeJS.Signals): void;
  resize(size: TerminalSize): void;
  closeOutput(which: 'stdout' | 'stderr'): void;
  /** Kills the command and all that it started, as the death of this process would. */
  abort(): void;
}

export interface Subscription {
  /** Settles when the supervisor exits, or on `close`. */
  ended: Promise<void>;
  close(): void;
}

/** Talks to one workspace's supervisor. The CLI's fast path loads this, so it imports nothing heavy. */
export class SupervisorClient {
  constructor(
    readonly paths: WorkspacePaths,
    private readonly caller: () => Caller,
    private readonly feedback: Feedback = {},
  ) {}

  /** The same caller, in another workspace. */
  at(paths: WorkspacePaths): SupervisorClient {
    return new SupervisorClient(paths, this.caller, this.feedback);
  }

  async isRunning(): Promise<boolean> {
    const socket = await connectIfRunning(this.paths);
    socket?.destroy();
    return socket !== undefined;
  }

  /** Starts the supervisor when none is running. A `stop` starts none, and kills one that does not obey in time. */
  async call<Name extends MethodName>(
    method: Name,
    ...params: Parameters<Methods[Name]>
  ): Promise<ReturnType<Methods[Name]>> {
    type Result = ReturnType<Methods[Name]>;
    const ask = (socket: Socket): Promise<Result> => this.exchange(socket, method, params[0], this.feedback);
    if (method !== 'stop') return this.withSupervisor(ask);
    const { stopInTime } = await import('./stop');
    await stopInTime(this.paths, this.caller().env, ask, (text) => this.feedback.tell?.(text));
    return undefined as Result;
  }

  run(request: RunRequest, io: RunIo): RunHandle {
    let connection: Socket | undefined;
    let aborted = false;
    let accepted = false;
    let watch: SupervisorWatch | undefined;
    let endedBy: NodeJS.Signals | undefined;
    const early: Buffer[] = [];
    const send = (type: number, payload?: Buffer | string): void => {
      const frame = encodeFrame(type, payload);
      if (connection) connection.write(frame);
      else early.push(frame);
    };
    const abort = (): void => {
      aborted = true;
      connection?.destroy();
    };
    let cancel: (result: RunResult) => void = () => {};
    const cancelled = new Promise<RunResult>((resolve) => (cancel = resolve));
    const answered = this.withSupervisor<RunResult>((socket) => {
      if (aborted) {
        socket.destroy();
        throw new Error('aborted');
      }
      const onFrame = runFrameHandler(socket, io);
      const answer = this.exchange<RunResult>(socket, 'run', request, io, {
        watching: (begun) => (watch = begun),
        onFrame(frame) {
          accepted ||= frame.type === Control.accepted;
          onFrame(frame);
        },
      });
      connection = socket;
      for (const frame of early) socket.write(frame);
      return answer;
    }).catch((error: unknown) => {
      if (endedBy && error instanceof BulkheadError && error.code === 'supervisor-silent') {
        io.tell?.(`${error.message}\n${error.fix}`);
        return cancelledBy(endedBy);
      }
      throw aborted
        ? new BulkheadError('The command was cancelled.', 'Run it again if you need it.', 'aborted')
        : error;
    });
    return {
      result: Promise.race([cancelled, answered]),
      signal: (name) => {
        if (ENDING_SIGNALS.includes(name)) {
          endedBy = name;
          watch?.hurry();
        }
        if (accepted) return send(Control.signal, name);
        // A supervisor that is still starting, or that hangs, must not keep Ctrl-C waiting.
        cancel(cancelledBy(name));
        abort();
      },
      resize: (size) => send(Control.resize, JSON.stringify(size)),
      closeOutput: (which) => send(Control.closeOutput, which),
      abort,
    };
  }

  /**
   * Listens to a running supervisor, and neither starts one nor keeps one alive. The first notice is a `status`.
   * With `canAsk`, the listener undertakes to put `question` notices to the user.
   */
  async subscribe(listener: (notice: Notice) => void, { canAsk = false } = {}): Promise<Subscription | undefined> {
    const socket = await connectIfRunning(this.paths);
    if (!socket) return undefined;
    const onFrame = ({ type, payload }: Frame): void => {
      if (type === Control.notice) listener(JSON.parse(payload.toString()) as Notice);
    };
    const ended = this.exchange<void>(socket, 'subscribe', { canAsk }, {}, { onFrame }).catch(() => {});
    return { ended, close: () => socket.destroy() };
  }

  /** A supervisor that is leaving, because it was idle or is older than this client, has not begun the request. */
  private async withSupervisor<T>(attempt: (socket: Socket) => Promise<T>): Promise<T> {
    for (let handovers = 0; ; handovers++) {
      try {
        return await attempt(await connectOrStart(this.paths, this.caller().env));
      } catch (error) {
        if (!(error instanceof BulkheadError && error.code === 'leaving') || handovers === MAX_HANDOVERS) throw error;
      }
    }
  }

  private exchange<T>(
    socket: Socket,
    method: string,
    params: unknown,
    feedback: Feedback,
    { onFrame, watching }: { onFrame?(frame: Frame): void; watching?(watch?: SupervisorWatch): void } = {},
  ): Promise<T> {
    const caller = this.caller();
    const request: Envelope = {
      protocol: PROTOCOL_VERSION,
      build: { version: BUILD.version },
      method,
      params: params ?? {},
      caller,
    };
    socket.write(encodeFrame(Control.request, JSON.stringify(request)));
    const decoder = new FrameDecoder(MAX_CONTROL_FRAME);
    let accepted = false;
    return new Promise<T>((resolve, reject) => {
      // A subscriber waits for nothing, and a stop has a shorter bound of its own.
      const watch = ['subscribe', 'stop'].includes(method)
        ? undefined
        : watchSupervisor(this.paths, caller.env, { isPaused: () => socket.isPaused(), giveUp: reject });
      watching?.(watch);
      socket.on('data', (chunk: Buffer) => {
        watch?.heard();
        for (const frame of decoder.push(chunk)) {
          accepted ||= frame.type === Control.accepted;
          if (frame.type === Control.result) resolve((JSON.parse(frame.payload.toString()) as { value: T }).value);
          else if (frame.type === Control.failure) reject(toError(frame.payload));
          else if (frame.type === Control.tell) feedback.tell?.(frame.payload.toString());
          else if (frame.type === Control.progress) feedback.progress?.(frame.payload.toString());
          else onFrame?.(frame);
        }
      });
      socket.on('close', () => {
        watch?.stop();
        const fix = `Try again to start a new one. Its log is ${this.paths.log}`;
        reject(
          new BulkheadError('The supervisor ended before it answered.', fix, accepted ? 'supervisor-ended' : 'leaving'),
        );
      });
    }).finally(() => socket.destroy());
  }
}

function toError(payload: Buffer): BulkheadError {
  const { message, fix, code } = JSON.parse(payload.toString()) as ControlFailure;
  return new BulkheadError(message, fix, code);
}

function runFrameHandler(socket: Socket, io: RunIo): (frame: Frame) => void {
  let inFlight = 0;
  let waitingWrites = 0;
  const sendInput = (data: Buffer | string): void => {
    if (data.length === 0) return;
    inFlight += Buffer.byteLength(data);
    socket.write(encodeFrame(Control.stdin, data));
    if (inFlight >= STDIN_WINDOW) io.stdin?.pause();
  };
  const endInput = (): void => void socket.write(encodeFrame(Control.stdin));
  const pauseFor = (written: void | Promise<unknown>): void => {
    if (!written) return;
    waitingWrites++;
    socket.pause();
    const resume = (): void => void (--waitingWrites === 0 && socket.resume());
    written.then(resume, resume);
  };
  return ({ type, payload }) => {
    if (type === Control.stdout) pauseFor(io.stdout(payload));
    else if (type === Control.stderr) pauseFor(io.stderr(payload));
    else if (type === Control.stdinTaken) {
      inFlight -= Number(payload.toString());
      if (inFlight < STDIN_WINDOW) io.stdin?.resume();
    } else if (type === Control.started) {
      // Input is read only now, so a command that never starts consumes none of it.
      io.started?.();
      const { stdin } = io;
      if (!stdin) return endInput();
      stdin.on('data', sendInput).once('end', endInput).once('error', endInput).resume();
      socket.once('close', () => stdin.off('data', sendInput).pause());
    }
  };
}
