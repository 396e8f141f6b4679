import type { Socket } from 'node:net';
import { asBulkheadError, BulkheadError, messageOf } from '../base/errors';
import { encodeFrame, FrameDecoder, type Frame } from '../base/frames';
import { Control, MAX_CONTROL_FRAME, type ControlFailure } from './protocol';
import { invalidRequest } from './requests';

/** The supervisor's end of one client's connection. */
export class Channel {
  /** Replaced as the request goes on. What it throws is the answer, and ends the connection. */
  onFrame: (frame: Frame) => void = () => {};
  readonly closed: Promise<void>;

  constructor(private readonly socket: Socket) {
    const decoder = new FrameDecoder(MAX_CONTROL_FRAME);
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()));
    socket.on('error', () => {});
    // A client never half-closes, so this is its death. Output that it will not read must not keep the socket open.
    socket.on('end', () => socket.destroy());
    socket.on('data', (chunk: Buffer) => this.deliver(() => decoder.push(chunk)));
  }

  /** Keeps frames back until the returned function is called. */
  hold(): () => void {
    const held: Frame[] = [];
    this.onFrame = (frame) => void held.push(frame);
    return () => this.deliver(() => held.splice(0));
  }

  /** A client's death shows at the first thing that is sent to it. */
  get isOpen(): boolean {
    return this.socket.writable;
  }

  /** Bytes that the client has not taken yet. */
  get backlog(): number {
    return this.socket.writableLength;
  }

  /** False when the client is behind, and `whenDrained` is due. */
  send(type: number, payload?: Buffer | string): boolean {
    return !this.socket.writable || this.socket.write(encodeFrame(type, payload));
  }

  whenDrained(listener: () => void): void {
    this.socket.on('drain', listener).on('close', listener);
  }

  answer(value: unknown): void {
    this.socket.end(encodeFrame(Control.result, JSON.stringify({ value })));
  }

  fail(error: unknown): void {
    const { message, fix, code } = asBulkheadError(error);
    this.socket.end(encodeFrame(Control.failure, JSON.stringify({ message, fix, code } satisfies ControlFailure)));
  }

  drop(): void {
    this.socket.destroy();
  }

  private deliver(frames: () => Frame[]): void {
    if (this.socket.writableEnded) return;
    try {
      for (const frame of frames()) this.onFrame(frame);
    } catch (error) {
      this.fail(error instanceof BulkheadError ? error : invalidRequest(messageOf(error)));
      this.socket.destroySoon();
    }
  }
}
