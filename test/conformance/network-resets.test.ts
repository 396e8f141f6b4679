import { createSecureServer } from 'node:http2';
import { createServer, type Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createFixture } from '../support/fixture';
import { startNetwork } from '../support/network';

const HEAD = 'HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n';
const HOST_PORT = 4811;

let network, box;

/** The path says how the answer ends. A reset that comes with the last bytes is read differently from a later one. */
function answer(socket: Socket, raw: Socket): void {
  // A reset drops whatever the kernel has held back.
  raw.setNoDelay();
  socket.on('error', () => {});
  socket.once('data', (request) => {
    const path = /\/(\w+)/.exec(String(request))?.[1];
    const reset = () => raw.resetAndDestroy();
    if (path === 'whole') socket.end(`${HEAD}body`);
    else if (path === 'closed') socket.end(`${HEAD}body`, reset);
    else if (path === 'sized') socket.write('HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nbody', reset);
    else socket.write(`${HEAD}half`, () => (path === 'late' ? setTimeout(reset, 30) : reset()));
  });
}

beforeAll(async () => {
  network = await startNetwork();
  const plain = (socket) => answer(socket, socket);
  for (const port of [80, 8080]) await network.tcp('plain.test', port, plain);
  await network.listen(createServer(plain), HOST_PORT, '127.0.0.1');
  for (const name of ['read.test', 'unread.test']) {
    const credentials = await network.authority.issue(name);
    await network.tcp(name, 443, (raw) => answer(new TLSSocket(raw, { isServer: true, ...credentials }), raw));
  }
  const raws = new Map();
  const http2 = createSecureServer(await network.authority.issue('two.test')).on('stream', (stream, headers) => {
    const raw = raws.get(stream.session.socket.remotePort);
    stream.on('error', () => {}).respond();
    const path = headers[':path'];
    if (path === '/whole') return stream.end('body');
    const reset = () => (path === '/stream' ? stream.destroy(new Error('reset')) : raw.resetAndDestroy());
    stream.write('half', () => (path === '/late' ? setTimeout(reset, 30) : setImmediate(reset)));
  });
  await network.tcp('two.test', 443, (raw) => {
    raws.set(raw.remotePort, raw);
    http2.emit('connection', raw);
  });
  const inspected = ['read.test', 'two.test'].map((host) => ({ host, methods: ['GET'] }));
  box = await createFixture({
    env: network.env,
    files: { 'ca.pem.txt': network.authority.certificate },
    policy: {
      network: { allow: ['plain.test', 'plain.test:8080', { host: 'unread.test', inspect: false }, ...inspected] },
      ports: { host: [HOST_PORT] },
    },
  });
});

afterAll(() => network.close());

test('an answer that its origin resets fails inside wherever it fails outside, and a whole one never does', async ({
  skip,
}) => {
  if (!(await box.has('curl'))) skip();
  const ways = [
    'http://plain.test',
    '--http1.0 http://plain.test',
    '--noproxy "*" http://plain.test',
    '--noproxy "*" http://plain.test:8080',
    '--proxytunnel http://plain.test:8080',
    `http://localhost:${HOST_PORT}`,
    'https://read.test',
    '--http1.1 https://read.test',
    '--http1.0 https://read.test',
    '--cacert ca.pem.txt https://unread.test',
  ];
  const requests = [
    ...ways.flatMap((way) => ['whole', 'sized', 'early', 'late'].map((path) => `${way}/${path}`)),
    // TLS has said goodbye before this reset.
    'https://read.test/closed',
    '--cacert ca.pem.txt https://unread.test/closed',
    ...['whole', 'early', 'late', 'stream'].map((path) => `https://two.test/${path}`),
  ];
  const script = requests
    .map((request) => `body=$(curl -s -m 20 ${request}) && echo "$body" || echo "failed $?"`)
    .join('\n');
  const outcomes = ({ stdout }) => stdout.split('\n').map((line, at) => `${requests[at]}: ${line}`);
  const outside = outcomes(await box.host(script, { env: { CURL_CA_BUNDLE: network.caFile, no_proxy: '*' } }));
  const inside = outcomes(await box.run(script));
  const expected = requests.map((request) => `${request}: ${/whole|sized|closed/.test(request) ? 'body' : 'failed'}`);
  // Where the gateway frames the body itself, curl has another number for the same failure.
  const unnumbered = (lines) => lines.map((line) => line.replace(/failed (?!28)\d+/, 'failed'));
  expect(unnumbered(outside)).toEqual(expected);
  expect(unnumbered(inside)).toEqual(expected);
});
