import { connect, constants, type ClientHttp2Session, type ClientHttp2Stream } from 'node:http2';
import type { Duplex } from 'node:stream';
import type * as z from 'zod';
import { settlesWithin } from '../base/async';
import { BulkheadError, messageOf } from '../base/errors';
import { FrameDecoder, type Frame } from '../base/frames';
import { afterAwake, inSeconds, SilenceWatch } from '../base/patience';
import { printable } from '../base/text';
import { onGoawaySent } from './goaway';
import { loggingFaults } from './listeners';
import {
  CORE,
  eventEnvelope,
  HEADER,
  MAX_HTTP2_FRAME,
  MAX_STREAMS,
  STREAM_WINDOW,
  type CallRoute,
  type GuestEvent,
  type StreamRoute,
} from './protocol';

// Above the sum of the stream windows, so that one unread stream cannot stall the others.
const CONNECTION_WINDOW = 2 ** 31 - 1;
const MAX_EVENT_BYTES = 1024 * 1024;
const MAX_ERROR_BYTES = 4096;

export interface CallOptions {
  timeoutMs?: number;
  maxBytes?: number;
}

export interface GuestEnd {
  /** `closed` is the host's own doing. */
  how: 'closed' | 'lost' | 'violation' | 'silent';
  detail: string;
}

/** The host's end of the one stream. Everything that arrives through it is untrusted. */
export class GuestClient {
  readonly ended: Promise<GuestEnd>;
  private readonly session: ClientHttp2Session;
  private readonly listeners = new Map<string, Set<(data: unknown) => void>>();
  private settle!: (end: GuestEnd) => void;
  private end?: GuestEnd;
  private openStreams = 0;
  private pinged?: Promise<boolean>;

  constructor(
    private readonly transport: Duplex,
    private readonly log?: (text: string) => void,
  ) {
    this.ended = new Promise((resolve) => (this.settle = resolve));
    onGoawaySent(transport, () => this.session.destroyed || this.violation('a malformed frame'));
    this.session = connect('http://guest', {
      createConnection: () => transport,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW, maxFrameSize: MAX_HTTP2_FRAME },
      maxSessionMemory: 1024,
      peerMaxConcurrentStreams: MAX_STREAMS,
    });
    this.session.once('connect', () => this.session.destroyed || this.session.setLocalWindowSize(CONNECTION_WINDOW));
    this.session.on('error', (error: Error & { code?: string }) =>
      this.finish({ how: error.code === 'ERR_HTTP2_ERROR' ? 'violation' : 'lost', detail: error.message }),
    );
    const lost = (): void => this.finish({ how: 'lost', detail: 'the stream ended' });
    this.session.on('close', lost).on('goaway', lost);
    transport.on('close', lost).on('end', lost).on('error', lost);
    this.readEvents();
  }

  get alive(): boolean {
    return this.end === undefined;
  }

  /** Gives the guest up once it has sent nothing for `ms` while something waited for it. An idle one is left alone. */
  watchSilence(ms: number, lasting: (ms: number) => void): void {
    const watch = new SilenceWatch({
      ms,
      lasting,
      ask: () => this.ping(),
      // The event stream is always open.
      weight: () => (this.openStreams > 1 ? 1 : 0),
      expired: () => this.giveUp(ms),
    });
    // On a slow link, a ping waits behind whatever is being copied.
    this.transport.on('data', () => watch.heard());
    void this.ended.then(() => watch.stop());
  }

  /** False only for a guest that is still there, and has sent nothing for that long. */
  async answersWithin(ms: number): Promise<boolean> {
    let heard = (): void => {};
    const anything = new Promise<void>((resolve) => (heard = resolve));
    this.transport.on('data', heard);
    return settlesWithin(Promise.race([anything, this.ping()]), ms).finally(() => this.transport.off('data', heard));
  }

  /** Drops a guest that has been silent for `ms`. */
  giveUp(ms: number): void {
    this.finish({ how: 'silent', detail: `it did not answer for ${inSeconds(ms)}` });
  }

  /** A guest that refuses destroys the stream with its reason. */
  open<Params>(route: StreamRoute<Params>, params: NoInfer<Params>): ClientHttp2Stream {
    return this.request(route.path, params);
  }

  /** The answer is validated. */
  async call<Request, Answer>(
    { path: route, answer }: CallRoute<Request, Answer>,
    request: NoInfer<Request>,
    options: CallOptions = {},
  ): Promise<Answer> {
    const { timeoutMs = 120_000, maxBytes = 1024 * 1024 } = options;
    const stream = this.request(route, {});
    const cancel = afterAwake(timeoutMs, () =>
      stream.destroy(new Error(`the guest did not answer ${route} within ${inSeconds(timeoutMs)}`)),
    );
    try {
      stream.end(JSON.stringify(request));
      return this.parse(await this.readAnswer(route, stream, maxBytes), answer, route);
    } finally {
      cancel();
    }
  }

  /** Listens for one type of the guest's events, and returns a function that stops listening. */
  on<Data>({ type, data: schema }: GuestEvent<Data>, listener: (event: Data) => void): () => void {
    const hear = loggingFaults(`the guest's ${type} event`, listener, this.log);
    const checked = (data: unknown): void => {
      const result = schema.safeParse(data);
      if (result.success) hear(result.data);
      else this.violation(`a malformed ${type} event`);
    };
    const listeners = this.listeners.get(type) ?? new Set();
    this.listeners.set(type, listeners.add(checked));
    return () => listeners.delete(checked);
  }

  /** Validates JSON from the guest. Anything else is a violation, and throws. */
  parse<T>(bytes: Buffer, schema: z.ZodType<T>, what: string): T {
    try {
      return schema.parse(JSON.parse(bytes.toString()));
    } catch {
      throw this.violation(`a malformed answer to ${what}`);
    }
  }

  /** The frames that a chunk completes. An oversized one is a violation, and throws. */
  framesIn(decoder: FrameDecoder, chunk: Buffer): Frame[] {
    try {
      return decoder.push(chunk);
    } catch (error) {
      throw this.violation(messageOf(error));
    }
  }

  /** Drops a guest that broke the protocol, and returns an error for the caller to throw. */
  violation(detail: string): BulkheadError {
    this.finish({ how: 'violation', detail });
    return this.stoppedError();
  }

  close(): void {
    this.finish({ how: 'closed', detail: 'it was stopped' });
  }

  ping(): Promise<boolean> {
    if (this.session.destroyed) return Promise.resolve(false);
    return (this.pinged ??= new Promise<boolean>((resolve) => this.session.ping((error) => resolve(!error))).finally(
      () => (this.pinged = undefined),
    ));
  }

  private request(route: string, params: unknown): ClientHttp2Stream {
    if (this.end) throw this.stoppedError();
    const stream = this.session.request({
      ':method': 'POST',
      ':path': route,
      [HEADER.params]: Buffer.from(JSON.stringify(params)).toString('base64'),
    });
    this.openStreams++;
    stream.once('close', () => this.openStreams--);
    // Callers learn of a failure from their own listeners; without one, it must not end the supervisor.
    stream.on('error', () => {});
    stream.once('response', (headers) => {
      if (headers[':status'] === 200) return;
      const reason = Buffer.from(String(headers[HEADER.error] ?? ''), 'base64').toString();
      stream.destroy(new Error(`the guest refused ${route}: ${printable(reason, MAX_ERROR_BYTES)}`));
    });
    return stream;
  }

  private readAnswer(route: string, stream: ClientHttp2Stream, maxBytes: number): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const chunks: Buffer[] = [];
      let size = 0;
      stream.on('data', (chunk: Buffer) => {
        size += chunk.length;
        if (size > maxBytes) reject(this.violation(`an oversized answer to ${route}`));
        else chunks.push(chunk);
      });
      const broken = (error?: Error): void => reject(this.end || !error ? this.stoppedError() : error);
      // A reset stream ends too, and its half of an answer is no violation.
      const whole = (): boolean => !this.session.destroyed && (stream.rstCode ?? 0) === constants.NGHTTP2_NO_ERROR;
      stream.on('end', () => (whole() && size > 0 ? resolve(Buffer.concat(chunks)) : broken()));
      stream.on('error', broken).on('close', broken);
    });
  }

  private readEvents(): void {
    const decoder = new FrameDecoder(MAX_EVENT_BYTES);
    const stream = this.open(CORE.events, {});
    stream.on('data', (chunk: Buffer) => {
      try {
        for (const { payload } of decoder.push(chunk)) {
          const { type, data } = this.parse(payload, eventEnvelope, CORE.events.path);
          for (const listener of this.listeners.get(type) ?? []) listener(data);
        }
      } catch (error) {
        this.violation(messageOf(error));
      }
    });
    stream.on('close', () => this.finish({ how: 'lost', detail: 'its event stream ended' }));
  }

  private stoppedError(): BulkheadError {
    const detail = this.end?.detail ?? 'the stream ended';
    const cause =
      this.end?.how === 'violation'
        ? `The sandbox broke the protocol with ${detail}.`
        : `The sandbox ended: ${detail}.`;
    return new BulkheadError(cause, 'Run the command again to start a new sandbox.', 'sandbox-ended');
  }

  private finish(end: GuestEnd): void {
    if (this.end) return;
    this.end = end;
    this.settle(end);
    this.session.destroy();
    this.transport.destroy();
  }
}
