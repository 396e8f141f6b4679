import { Socket } from 'node:net';
import type { Duplex, Readable, Writable } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { carryingBulk } from '../../base/memory/bulk';
import { Refusal } from '../access/refusal';
import { Relay } from './relay';

const BATCH_BYTES = 256 * 1024;
const BULK_BYTES = 8 * 1024 ** 2;

/** Sees a stream's bytes on their way. A throw stops the stream before that chunk is passed on. */
export type Check = (chunk: Buffer) => void;

interface PumpOptions {
  check?: Check;
  /** Runs in place of `sink.end`, with the last bytes. */
  finish?(last: Buffer): void;
  /** The source broke off, or `check` threw. */
  failed(error: unknown): void;
}

/**
 * Like `pipe`, but it joins what arrives in one turn of the event loop into one write. TLS hands over 16 KB at a time,
 * and a write to the sandbox costs the same for that as for 256 KB.
 */
export function pump(source: Readable, sink: Writable, { check, finish, failed }: PumpOptions): void {
  let batch: Buffer[] = [];
  let [bytes, total] = [0, 0];
  let scheduled: NodeJS.Immediate | undefined;
  let settled = false;

  const take = (): Buffer => {
    const joined = batch.length === 1 && batch[0] ? batch[0] : Buffer.concat(batch, bytes);
    clearImmediate(scheduled);
    [batch, bytes, scheduled] = [[], 0, undefined];
    return joined;
  };
  const flush = (): void => {
    const joined = take();
    if (sink.destroyed || sink.writableEnded || joined.length === 0) return;
    if ((total += joined.length) > BULK_BYTES) carryingBulk();
    if (!sink.write(joined) && sink.writableLength > BATCH_BYTES) source.pause();
  };
  const fail = (error: unknown): void => {
    if (settled) return;
    settled = true;
    flush();
    failed(error);
  };
  const end = (): void => {
    // An HTTP/2 stream that was reset ends like any other.
    if ('rstCode' in source && source.rstCode) fail(new Error('the stream was reset'));
    if (settled) return;
    settled = true;
    if (sink.destroyed) return;
    try {
      if (finish) finish(take());
      else sink.end(take());
    } catch (error) {
      failed(error);
    }
  };

  if (source.readableEnded) return end();
  if (source.destroyed) return fail(new Error('the stream broke off'));
  sink.on('drain', () => source.resume());
  source.on('data', (chunk: Buffer) => {
    if (settled) return;
    try {
      check?.(chunk);
    } catch (error) {
      return fail(error);
    }
    batch.push(chunk);
    bytes += chunk.length;
    if (bytes >= BATCH_BYTES) flush();
    else scheduled ??= setImmediate(flush);
  });
  source.on('end', end).on('error', fail);
  source.on('close', () => settled || fail(new Error('the stream broke off')));
  source.resume();
}

/** Ends a connection so that its peer sees a failure, where the transport can tell the two apart. */
export function cut(socket: Duplex): void {
  const resettable = socket instanceof Socket && !(socket instanceof TLSSocket) && socket.readyState === 'open';
  if (resettable) socket.resetAndDestroy();
  else socket.destroy();
}

interface SpliceOptions {
  /** For what leaves the sandbox. */
  check?: Check;
  /** `check` refused. The connections are cut once this settles. */
  stopped?(refusal: Refusal): Promise<unknown>;
  /** For what enters the sandbox. */
  filter?: Duplex;
}

/** Joins two connections. Each direction ends by itself, and a failure cuts both. */
export function splice(inside: Duplex, outside: Duplex, { check, stopped, filter }: SpliceOptions = {}): void {
  const failed = (): void => [inside, outside].forEach(cut);
  const broke = (): void => {
    cut(outside);
    // By then `pump` has passed on the last bytes, which may be a whole answer.
    setImmediate(() => (inside instanceof Relay ? inside.cut() : cut(inside)));
  };
  for (const side of [inside, outside]) {
    side.allowHalfOpen = true;
    side.on('error', broke).on('close', () => (side.readableEnded && side.writableFinished) || broke());
  }
  pump(filter ? outside.pipe(filter) : outside, inside, { failed: broke });
  pump(inside, outside, {
    check,
    failed(error) {
      if (error instanceof Refusal && stopped) void stopped(error).finally(failed);
      else failed();
    },
  });
}

/**
 * Shows `parse` the bytes that have arrived until it gives a result, and leaves them unread. Undefined when the
 * connection ends first. `parse` bounds the wait by throwing.
 */
export function peek<T>(socket: Duplex, parse: (bytes: Buffer) => T | undefined): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    let seen: Buffer = Buffer.alloc(0);
    const stop = (): void => void socket.off('data', onData).off('end', onEnd).off('close', onEnd).pause();
    const onEnd = (): void => {
      stop();
      resolve(undefined);
    };
    const onData = (chunk: Buffer): void => {
      seen = seen.length === 0 ? chunk : Buffer.concat([seen, chunk]);
      try {
        const result = parse(seen);
        if (result === undefined) return;
        stop();
        socket.unshift(seen);
        resolve(result);
      } catch (error) {
        stop();
        reject(error);
      }
    };
    if (socket.destroyed || socket.readableEnded) return resolve(undefined);
    socket.on('data', onData).on('end', onEnd).on('close', onEnd).resume();
  });
}
