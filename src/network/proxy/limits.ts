/** The gateway's bounds. docs/network.md lists them. */
export const LIMITS = {
  /** Above the guest's own bound, so that only a guest that lies meets it. */
  connections: 1500,
  /** Into published ports. With `connections`, this leaves streams for commands and files. */
  publishedConnections: 256,
  requests: 2048,
  /** Above what `connections` and `requests` can start, so that only dials whose clients have left meet it. */
  dials: 4096,
  methodLength: 32,
  streamsPerConnection: 128,
  requestHeadBytes: 64 * 1024,
  responseHeadBytes: 256 * 1024,
  clientHelloBytes: 32 * 1024,
  /** For a TLS handshake, and for the whole head of a connection's first request. */
  headMs: 30_000,
  /** Between requests, and between two pieces of an HTTP/1 request's body. */
  idleMs: 120_000,
  halfClosedMs: 120_000,
  /** To resolve a name, connect, pass a company proxy and shake hands. */
  dialMs: 30_000,
  pooledMs: 30_000,
};
