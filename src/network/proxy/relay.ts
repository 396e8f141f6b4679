import { constants, type ClientHttp2Stream } from 'node:http2';
import { Duplex } from 'node:stream';
import { FrameDecoder } from '../../base/frames';
import { MAX_RELAY_FRAME, RELAY_FRAME } from '../../guest-link/protocol';
import { LIMITS } from './limits';

const NOTHING = Buffer.alloc(0);
const WRITE_AHEAD = 512 * 1024;
// A reset may overtake the end of the data, so a finished stream is left for the guest to close.
const LINGER_MS = 5000;

/** A socket inside the sandbox. Its bytes arrive in frames, because an HTTP/2 server cannot half-close. */
export class Relay extends Duplex {
  private peerEnded = false;
  private isCut = false;
  private halfClosed?: NodeJS.Timeout;

  constructor(private readonly stream: ClientHttp2Stream) {
    super();
    const decoder = new FrameDecoder(MAX_RELAY_FRAME);
    stream.on('data', (chunk: Buffer) => {
      try {
        for (const { type, payload } of decoder.push(chunk)) this.receive(type, payload);
      } catch (error) {
        this.destroy(error as Error);
      }
    });
    stream.on('close', () => {
      if (!this.peerEnded || !this.writableEnded || stream.rstCode) this.destroy();
    });
    // A broken connection concerns its two ends alone, and they see it close.
    this.on('error', () => {});
  }

  /** Resets the connection after what was written so far, as TCP would. A server may reset right after its last word. */
  cut(): void {
    if (this.isCut) return;
    this.isCut = true;
    if (!this.writable) return void this.destroy();
    const reset = (): void => void this.destroy();
    const timer = setTimeout(reset, LIMITS.halfClosedMs).unref();
    this.once('close', () => clearTimeout(timer));
    // What the program still sends has nowhere to go, and must not keep it from reading.
    this.removeAllListeners('data').resume();
    this.write(NOTHING, () => this.stream.write(NOTHING, () => setImmediate(reset)));
  }

  override _read(): void {
    this.stream.resume();
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    this.halfClosed?.refresh();
    if (this.stream.write(chunk) || this.stream.writableLength < WRITE_AHEAD) done();
    else this.stream.once('drain', done);
  }

  override _final(done: () => void): void {
    this.stream.end(done);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.halfClosed);
    const { stream } = this;
    if (!this.writableFinished) stream.destroy(new Error('the connection was cut'));
    else if (!stream.destroyed) {
      const timer = setTimeout(() => stream.close(constants.NGHTTP2_CANCEL), LINGER_MS).unref();
      stream.once('close', () => clearTimeout(timer)).resume();
    }
    done(error);
  }

  private receive(type: number, payload: Buffer): void {
    if (this.destroyed) return;
    if (this.peerEnded || type > RELAY_FRAME.end) throw new Error('an unexpected frame');
    if (type === RELAY_FRAME.data) {
      if (!this.push(payload)) this.stream.pause();
      return;
    }
    this.peerEnded = true;
    // A program that closed its socket looks the same as one that only finished sending.
    this.halfClosed = setTimeout(() => this.writableLength > 0 || this.destroy(), LIMITS.halfClosedMs).unref();
    this.push(null);
    // `end` waits for a reader, and a connection that is being judged has none.
    this.emit('peerEnded');
  }
}
