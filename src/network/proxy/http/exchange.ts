import type { Duplex, Readable } from 'node:stream';
import type { Header } from './headers';

/** What an origin answered. */
export interface Answer {
  status: number;
  statusText?: string;
  headers: Header[];
  /** Absent when the headers are all there is. After a 101, the connection itself. */
  body?: Readable;
  /** Known once the body has ended. */
  trailers(): Header[];
}

/** One request from the sandbox, in either version of HTTP, and the means to answer it. */
export interface Exchange {
  http2: boolean;
  method: string;
  /** As it was sent: a path, or a whole URL. */
  target: string;
  /** Every `Host` and `:authority`. */
  authorities: string[];
  headers: Header[];
  body?: Readable;
  /** For a request to switch protocols. */
  upgrade?: { protocol: string; socket: Duplex };
  /** Aborted when the exchange is over, whether answered in full or not. */
  over: AbortSignal;
  /** Streams an answer. If its body breaks off, so does the exchange. */
  respond(answer: Answer): void;
  /** Answers in the gateway's own words, or breaks off an answer that has begun. `last` ends the connection. */
  refuse(status: number, text: string, options?: { last: boolean }): void;
  abort(): void;
}

export function refusalHeaders(text: string): Header[] {
  return [
    ['Content-Type', 'text/plain; charset=utf-8'],
    ['Content-Length', String(Buffer.byteLength(text))],
    ['X-Content-Type-Options', 'nosniff'],
    ['Cache-Control', 'no-store'],
  ];
}
