import { constants } from 'node:http2';
import { Duplex, type Readable, type Writable } from 'node:stream';
import { settlesWithin } from '../../base/async';
import { BulkheadError } from '../../base/errors';
import { FrameDecoder } from '../../base/frames';
import { GuestClient } from '../../guest-link/client';
import type { CallRoute } from '../../guest-link/protocol';
import { HELPER, SCRIPT_FRAME } from '../../guest-link/protocol/microvm';
import { dial, type Dialled, type DialOptions } from './dial';
import { diskFull, HOST_DOWN, lastWords, saysDiskFull, stepFailed } from './faults';

const DEFAULT_TIMEOUT_SECONDS = 30;
const BEATS_PER_TIMEOUT = 10;
/** The helper bounds its own slow steps. A dead link is found by the heartbeat. */
const CALL_TIMEOUT_MS = 15 * 60_000;
const CLOSE_TIMEOUT_MS = 5000;
const MAX_OUTPUT_BYTES = 1024 * 1024;

/** A fixed shell script for the host. What varies reaches it as arguments, never as text. */
export interface Script {
  /** Completes "Could not ...". */
  step: string;
  fix: string;
  text: string;
}

/** One connection to the helper on a host, in the guest's own protocol. */
export class Link {
  private readonly client: GuestClient;
  private missedBeats = 0;
  private wentSilent = false;

  static async open(target: string, options: DialOptions): Promise<Link> {
    const seconds = Number(options.env.BULKHEAD_LINK_TIMEOUT);
    return new Link(target, await dial(target, options), (seconds >= 1 ? seconds : DEFAULT_TIMEOUT_SECONDS) * 1000);
  }

  static async with<T>(target: string, options: DialOptions, use: (link: Link) => Promise<T>): Promise<T> {
    const link = await Link.open(target, options);
    try {
      return await use(link);
    } finally {
      await link.close();
    }
  }

  private constructor(
    readonly target: string,
    readonly helper: Dialled,
    private readonly patienceMs: number,
  ) {
    this.client = new GuestClient(joined(helper.output, helper.input, () => helper.input.end()));
    helper.output.on('data', () => (this.missedBeats = 0));
    const heartbeat = setInterval(() => this.beat(), patienceMs / BEATS_PER_TIMEOUT).unref();
    void this.client.ended.then(() => clearInterval(heartbeat));
    this.beat();
  }

  get alive(): boolean {
    return this.client.alive;
  }

  async call<Request, Answer>(route: CallRoute<Request, Answer>, request: NoInfer<Request>): Promise<Answer> {
    try {
      return await this.client.call(route, request, { timeoutMs: CALL_TIMEOUT_MS });
    } catch (error) {
      throw this.alive ? error : await this.lost();
    }
  }

  /** A connection to a port in the running microVM. */
  vsock(port: number): Duplex {
    const stream = this.client.open(HELPER.vsock, { port });
    return joined(stream, stream, () => stream.close(constants.NGHTTP2_CANCEL));
  }

  /** Returns the script's output, trimmed. */
  async run(script: Script, args: string[] = [], input?: Readable): Promise<string> {
    if (!this.alive) throw await this.lost();
    const stream = this.client.open(HELPER.script, { text: script.text, args });
    const decoder = new FrameDecoder(MAX_OUTPUT_BYTES);
    let stdout = '';
    let stderr = '';
    let status: number | undefined;
    try {
      await new Promise((resolve, reject) => {
        stream.on('error', reject).on('close', resolve).on('end', resolve);
        stream.on('data', (chunk: Buffer) => {
          try {
            for (const { type, payload } of decoder.push(chunk)) {
              if (type === SCRIPT_FRAME.stdout) stdout = (stdout + payload.toString()).slice(-MAX_OUTPUT_BYTES);
              if (type === SCRIPT_FRAME.stderr) stderr = (stderr + payload.toString()).slice(-4096);
              if (type === SCRIPT_FRAME.status) status = payload[0];
            }
          } catch {
            reject(this.client.violation('an oversized frame'));
          }
        });
        if (input) input.on('error', reject).pipe(stream);
        else stream.end();
      });
    } catch (error) {
      if (status === undefined && this.alive) throw error;
    } finally {
      // An abort, unlike close(), does not first end the upload as if it were whole.
      stream.destroy(new Error('done'));
      input?.destroy();
    }
    if (status === undefined) throw await this.lost();
    if (status !== 0) throw stepFailed(this.target, script.step, stderr || `status ${status}`, script.fix);
    return stdout.trim();
  }

  /** Why the link is down. */
  async lost(): Promise<BulkheadError> {
    // Its last words may still be on their way.
    await settlesWithin(this.helper.exited, 1000);
    if (saysDiskFull(this.helper.stderr())) return diskFull(this.target);
    const how = this.wentSilent
      ? `nothing came for ${this.patienceMs / 1000} s`
      : lastWords(this.helper.stderr(), 1) || 'it was closed';
    return new BulkheadError(
      `The link to ${this.target} was lost (${how}).`,
      "Run the command again: it reconnects, and finds the sandbox's files as they were.",
      HOST_DOWN,
    );
  }

  /** The helper ends its microVM and clears its files when its input ends. */
  async close(): Promise<void> {
    this.client.close();
    await settlesWithin(this.helper.exited, CLOSE_TIMEOUT_MS);
    this.helper.kill();
  }

  /** Counts beats and not time, so that a stall of this process is not taken for one of the link. */
  private beat(): void {
    if (++this.missedBeats <= BEATS_PER_TIMEOUT) {
      this.client.call(HELPER.beat, { patienceMs: this.patienceMs }).catch(() => {});
      return;
    }
    this.wentSilent = true;
    this.client.close();
    this.helper.kill();
  }
}

/**
 * A plain duplex over two streams. `node:http2` takes over the native handle of a stream that has one, and cannot do
 * that with a stream of another session.
 */
function joined(from: Readable, to: Writable, hangUp: () => void): Duplex {
  const duplex = new Duplex({
    allowHalfOpen: false,
    read: () => void from.resume(),
    // Answering at once lets the next write go without waiting for this one to leave the machine.
    write: (chunk: Buffer, _encoding, done) => void (to.write(chunk) ? done() : to.once('drain', done)),
    destroy(_error, done) {
      hangUp();
      from.resume();
      done(null);
    },
  });
  from.on('data', (chunk: Buffer) => duplex.destroyed || duplex.push(chunk) || from.pause());
  from.on('end', () => duplex.push(null)).on('close', () => duplex.destroy());
  return duplex;
}
