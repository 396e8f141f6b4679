import { readSync } from 'node:fs';
import type { Socket } from 'node:net';
import { errnoOf } from '../../base/errors';

/** Node's native side of a socket. That of a TLS socket has the one below it as its parent. */
interface Handle {
  fd: number;
  reading?: boolean;
  readStart(): number;
  _parent?: Handle;
}

/**
 * When a reset arrives together with the last bytes, libuv reports a clean end, and half a transfer looks whole. This
 * makes the socket fail instead, once those bytes have been read.
 */
export function revealResets<T extends Socket>(socket: T): T {
  const push = socket.push.bind(socket);
  socket.push = (chunk: unknown, encoding?: BufferEncoding): boolean => {
    const reset = chunk === null && unreportedReset((socket as { _handle?: Handle })._handle);
    if (!reset) return push(chunk, encoding);
    const failOnceRead = (): void => {
      if (socket.readableLength === 0) socket.destroy(reset);
      // Unlike `once`, this does not set the stream flowing.
      else socket.prependOnceListener('data', () => process.nextTick(failOnceRead));
    };
    failOnceRead();
    return false;
  };
  return socket;
}

/** The kernel keeps the error for the next read, which libuv leaves out. */
function unreportedReset(handle?: Handle): Error | undefined {
  if (!handle || handle.fd < 0) return undefined;
  try {
    readSync(handle.fd, Buffer.alloc(1));
    return undefined;
  } catch (error) {
    return errnoOf(error) === 'ECONNRESET' && !endedByTls(handle) ? (error as Error) : undefined;
  }
}

/** After TLS's own goodbye a reset means nothing. The end then did not come from libuv, which has not met one. */
function endedByTls(handle: Handle): boolean {
  let lowest = handle;
  while (lowest._parent) lowest = lowest._parent;
  const isReadingAlready = (): boolean => lowest.readStart() !== 0;
  return lowest !== handle && (!handle.reading || isReadingAlready());
}
