import type { Duplex } from 'node:stream';

const PREFACE_BYTES = 24;
const HEADER_BYTES = 9;
const GOAWAY = 7;

/**
 * After a malformed frame, Node's HTTP/2 client says goodbye to its peer and reads no more, but emits nothing. Only its
 * own output shows that, so this follows the frames that it writes.
 */
export function onGoawaySent(transport: Duplex, listener: () => void): void {
  const header: number[] = [];
  let skip = PREFACE_BYTES;
  const follow = (chunk: Buffer): void => {
    let at = skip;
    while (at < chunk.length) {
      if (header.push(chunk.readUInt8(at++)) < HEADER_BYTES) continue;
      const [high = 0, middle = 0, low = 0, type] = header.splice(0);
      if (type === GOAWAY) setImmediate(listener);
      at += (high << 16) | (middle << 8) | low;
    }
    skip = at - chunk.length;
  };
  const write = transport.write.bind(transport) as (chunk: Buffer, ...rest: unknown[]) => boolean;
  transport.write = (chunk: Buffer, ...rest: unknown[]) => {
    follow(chunk);
    return write(chunk, ...rest);
  };
}
