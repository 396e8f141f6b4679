import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect as connectHttp2 } from 'node:http2';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import fc from 'fast-check';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { LIMITS } from '../../../src/network/proxy/limits';
import { allow, bodyOf, readAll, startGateway } from './harness';

const LARGE = randomBytes(3 * 1024 * 1024);
const sha = (bytes) => createHash('sha256').update(bytes).digest('hex');
const limits = { ...LIMITS };
let gateway, modern, old;
let heldResponse;

async function handle(request, response) {
  const [path] = request.url.split('?');
  if (path === '/echo') request.pipe(response);
  else if (path === '/body') response.end(`got ${await bodyOf(request)}`);
  else if (path === '/events') (heldResponse = response).write('first\n');
  else if (path === '/empty') response.writeHead(204).end();
  else if (path === '/cookies') response.writeHead(200, { 'set-cookie': ['a=1', 'b=2'] }).end();
  else if (path === '/cut') response.write('half', () => (response.stream ?? response).destroy(new Error('cut')));
  else response.end('hello');
}

beforeAll(async () => {
  gateway = await startGateway();
  modern = await gateway.origin('modern.test', handle);
  old = await gateway.origin('old.test', handle, { http1Only: true });
  new WebSocketServer({ server: old.https }).on('connection', (socket) =>
    socket.on('message', (data) => socket.send(`echo ${data}`)),
  );
});
afterEach(() => void Object.assign(LIMITS, limits));
afterAll(() => gateway.close());

const begin = () => gateway.begin(allow('modern.test', 'old.test'));
async function http2To(host) {
  const socket = await gateway.tls(host, { ALPNProtocols: ['h2'] });
  return connectHttp2(`https://${host}`, { createConnection: () => socket }).on('error', () => {});
}

describe.each([
  ['HTTP/2', '--http2', 'https://modern.test'],
  ['HTTP/2 to an origin without it', '--http2', 'https://old.test'],
  ['HTTP/1.1', '--http1.1', 'https://modern.test'],
  ['plain HTTP', '--http1.1', 'http://old.test'],
])('%s', (_, version, base) => {
  test('carries large bodies both ways, unchanged', async () => {
    begin();
    const [sent, received] = [join(gateway.folder, 'sent'), join(gateway.folder, 'received')];
    writeFileSync(sent, LARGE);
    const result = await gateway.curl(version, '-T', sent, `${base}/echo`, '-o', received);
    expect(result.stderr).toBe('');
    expect(sha(readFileSync(received))).toBe(sha(LARGE));
  });

  test('keeps HEAD, empty answers and repeated headers', async () => {
    begin();
    const { stdout } = await gateway.curl(
      version,
      '-I',
      '--suppress-connect-headers',
      `${base}/`,
      `${base}/empty`,
      `${base}/cookies`,
    );
    expect(stdout.match(/^HTTP\S+ \d+|^set-cookie: \S+/gim).map((line) => line.split(' ')[1])).toEqual([
      '200',
      '204',
      '200',
      'a=1',
      'b=2',
    ]);
  });

  test('passes a stream on as it comes', async () => {
    begin();
    const curl = gateway.curl(version, '-N', `${base}/events`);
    await once(curl.stdout, 'data');
    heldResponse.end('second');
    expect((await curl).stdout).toBe('first\nsecond');
  });

  test('does not let half an answer pass for a whole one', async () => {
    begin();
    expect((await gateway.curl(version, '-f', `${base}/cut`)).exitCode).not.toBe(0);
    expect((await gateway.curl(version, `${base}/`)).stdout).toBe('hello');
  });

  test('ends a download when its rule is removed', async () => {
    begin();
    const curl = gateway.curl(version, '-N', `${base}/events`);
    await once(curl.stdout, 'data');
    const originClosed = once(heldResponse, 'close');
    gateway.setPolicy({});
    expect((await curl).exitCode).not.toBe(0);
    await originClosed;
    expect(gateway.codes()).toEqual(['rule-removed']);
  });
});

test('shares one upstream connection between clients, in the version that they use', async () => {
  begin();
  for (const [version, spoken] of [
    ['--http2', '2.0'],
    ['--http1.1', '1.1'],
  ]) {
    await gateway.curl(version, 'https://modern.test/');
    const before = modern.connections;
    await gateway.curl(version, 'https://modern.test/');
    expect([modern.connections, modern.requests.at(-1).httpVersion]).toEqual([before, spoken]);
  }
});

test('journals the first request of a kind without its query, and counts the rest', async () => {
  begin();
  await gateway.curl('https://modern.test/a?token=private', 'https://modern.test/[1-3]');
  await gateway.judge.commandEnded(gateway.state.command);
  expect(gateway.events).toMatchObject([
    { verdict: 'allowed', host: 'modern.test', port: 443, path: '/a', rule: 'modern.test' },
    { verdict: 'allowed', host: 'modern.test', path: undefined, count: 3 },
  ]);
});

test('carries gRPC: both directions at once, trailers, and an answer of headers alone', async () => {
  await gateway.origin('grpc.test', ({ stream, url, headers }) => {
    stream.removeAllListeners('wantTrailers');
    if (url === '/missing') return stream.respond({ 'grpc-status': '12' }, { endStream: true });
    stream.respond({ 'content-type': 'application/grpc', 'seen-te': headers.te }, { waitForTrailers: true });
    stream
      .on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' }))
      .on('data', (data) => stream.write(data));
    stream.on('end', () => stream.end());
  });
  gateway.begin(allow('grpc.test'));
  const session = await http2To('grpc.test');
  const call = session.request({ ':method': 'POST', ':path': '/chat', te: 'trailers' });
  expect((await once(call, 'response'))[0]['seen-te']).toBe('trailers');
  for (const word of ['ping', 'pong']) {
    call.write(word);
    expect(String((await once(call, 'data'))[0])).toBe(word);
  }
  expect((await once(call.end(), 'trailers'))[0]['grpc-status']).toBe('0');

  const [headers, flags] = await once(session.request({ ':method': 'POST', ':path': '/missing' }).end('x'), 'response');
  expect([headers['grpc-status'], flags & 1]).toEqual(['12', 1]);
  session.destroy();
});

describe('upgrades', () => {
  async function openWebSocket() {
    const socket = await gateway.tls('old.test');
    return new WebSocket('wss://old.test/socket', { createConnection: () => socket });
  }

  test('a WebSocket passes', async () => {
    begin();
    const socket = await openWebSocket();
    await once(socket, 'open');
    socket.send('hi');
    expect(String((await once(socket, 'message'))[0])).toBe('echo hi');
    socket.close(4000);
    expect((await once(socket, 'close'))[0]).toBe(4000);
  });

  test('a read-only rule does not open one', async () => {
    gateway.begin(allow({ host: 'old.test', methods: ['GET'] }));
    await expect(once(await openWebSocket(), 'open')).rejects.toThrow('403');
  });

  test('an offer of h2c is dropped, and the request with its body still passes', async () => {
    begin();
    expect((await gateway.curl('--http2', '-d', 'data', 'http://old.test/body')).stdout).toBe('got data');
    expect(old.requests.at(-1).headers).not.toHaveProperty('upgrade');
  });

  test('such an offer ends its connection, so that offers cannot pile up on one', async () => {
    begin();
    const { stdout } = await gateway.curl('--http2', '-w', ' %{num_connects} ', 'http://old.test/[1-2]');
    expect(stdout).toBe('hello 1 hello 1 ');
  });
});

describe('framing', () => {
  const hidden = 'DELETE /hidden HTTP/1.1\r\nHost: old.test\r\n\r\n';

  test.each([
    ['a chunked GET', `Transfer-Encoding: chunked\r\n\r\n${hidden.length.toString(16)}\r\n${hidden}\r\n0\r\n\r\n`],
    ['a length named as hop-by-hop', `Connection: content-length\r\nContent-Length: ${hidden.length}\r\n\r\n${hidden}`],
  ])('the body of %s stays a body', async (_, rest) => {
    gateway.begin(allow({ host: 'old.test', methods: ['GET'] }));
    const answer = await readAll(gateway.raw().end(`GET http://old.test/body HTTP/1.1\r\nHost: old.test\r\n${rest}`));
    expect(answer).toContain(`got ${hidden}`);
    expect(old.requests.map(({ url }) => url)).not.toContain('/hidden');
  });

  test.each([
    [
      'two framings',
      'POST http://old.test/ HTTP/1.1\r\nHost: old.test\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n',
      400,
    ],
    ['no HTTP at all', '\0\x01\x02 junk\r\n\r\n', 400],
    ['no URL', 'GET / HTTP/1.1\r\nHost: old.test\r\n\r\n', 400],
    ['another scheme', 'GET ftp://old.test/ HTTP/1.1\r\nHost: old.test\r\n\r\n', 400],
    ['oversized headers', `GET http://old.test/ HTTP/1.1\r\nX: ${'x'.repeat(LIMITS.requestHeadBytes)}\r\n\r\n`, 431],
  ])('a request with %s is refused', async (_, request, status) => {
    begin();
    const before = old.requests.length;
    const socket = gateway.raw();
    socket.write(request);
    expect(String((await once(socket, 'data'))[0])).toMatch(`HTTP/1.1 ${status}`);
    expect([old.requests.length, gateway.codes()]).toEqual([before, ['malformed']]);
    socket.destroy();
  });
});

describe('bounds', () => {
  test('a stalled head, hello or body is ended, while others go on', async () => {
    begin();
    const other = await gateway.tls('old.test');
    other.write('GET /events HTTP/1.1\r\nHost: old.test\r\nConnection: close\r\n\r\n');
    await once(other, 'data');
    const { socket: hello } = await gateway.tunnel('old.test:443');
    Object.assign(LIMITS, { headMs: 200, idleMs: 200 });
    const [head, body] = [gateway.raw(), gateway.raw()];
    head.write('GET http://old.test/ HTTP/1.1\r\nHo');
    body.write('POST http://old.test/body HTTP/1.1\r\nHost: old.test\r\nContent-Length: 9\r\n\r\nhalf');
    const { socket: silent } = await gateway.tunnel('old.test:443');
    silent.write(Buffer.from([22, 3, 1]));

    expect(await Promise.all([head, body, silent].map(readAll))).toEqual([
      expect.stringContaining('408'),
      expect.stringContaining('408'),
      '',
    ]);
    heldResponse.end('still here');
    expect(await readAll(other)).toContain('still here');
    hello.destroy();
  });

  test('requests past the bound are refused, and count no more once they end', async () => {
    begin();
    LIMITS.requests = 1;
    const first = gateway.curl('-N', 'https://modern.test/events');
    await once(first.stdout, 'data');
    expect((await gateway.curl('https://modern.test/')).stdout).toContain('too many requests');
    heldResponse.end();
    await first;
    expect((await gateway.curl('https://modern.test/')).stdout).toBe('hello');
  });

  test('a request whose client has left counts for as long as its dial', async () => {
    let resolve;
    gateway.records.set('slow.test', () => new Promise((settle) => (resolve = settle)));
    gateway.begin(allow('slow.test', 'modern.test'));
    LIMITS.requests = 1;
    const socket = gateway.raw();
    socket.write('GET http://slow.test/ HTTP/1.1\r\nHost: slow.test\r\n\r\n');
    await expect.poll(() => gateway.resolved).toEqual(['slow.test']);
    socket.resetAndDestroy();
    expect((await gateway.curl('https://modern.test/')).stdout).toContain('too many requests');
    resolve(gateway.records.get('old.test'));
    await expect.poll(async () => (await gateway.curl('https://modern.test/')).stdout).toBe('hello');
  });

  test('dials past the bound are refused, and so are look-ups that outlast theirs', async () => {
    await gateway.place(createServer(), ['db.test'], 5432);
    let resolve;
    gateway.records.set('slow.test', () => new Promise((settle) => (resolve = settle)));
    gateway.begin(allow('slow.test:5432', 'db.test:5432'));
    const answer = async (host) => (await gateway.tunnel(`${host}:5432`)).answer.split(' ')[1];
    Object.assign(LIMITS, { dials: 1, dialMs: 100 });
    expect((await Promise.all(['slow.test', 'slow.test'].map(answer))).sort()).toEqual(['502', '503']);
    expect(await answer('db.test')).toBe('503');
    LIMITS.dialMs = limits.dialMs;
    resolve([]);
    expect(await answer('db.test')).toBe('200');
  });

  test('a method too long for the journal is refused', async () => {
    begin();
    const send = (length) => gateway.curl('--http2', '-X', 'M'.repeat(length), 'https://modern.test/');
    expect((await send(LIMITS.methodLength)).stdout).toBe('hello');
    expect((await send(LIMITS.methodLength + 1)).stdout).toContain('method is too long');
  });

  test('an origin that never shakes hands is given up on', async () => {
    await gateway.place(createServer(), ['mute.test'], 443);
    gateway.begin(allow('mute.test'));
    LIMITS.dialMs = 100;
    expect((await gateway.curl('https://mute.test/')).stdout).toContain('did not answer in time');
  });
});

test('the gateway lives through a reset at each stage of a request', async () => {
  const credentials = await gateway.publicAuthority.issue('flaky.test');
  const head = 'HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 4\r\n\r\n';
  const answers = { request: '', head: head.slice(0, 20), body: `${head}ha`, status: 'HTTP/1.1 000 \x01\r\n\r\n' };
  let stage, raw;
  const secure = createTlsServer(credentials, (socket) => {
    socket.on('error', () => {});
    if (stage === 'handshake') return raw.destroy();
    socket.once('data', () =>
      stage in answers ? socket.write(answers[stage], () => raw.destroy()) : socket.end(`${head}fine`),
    );
  });
  const server = createServer((socket) => {
    raw = socket;
    if (stage === 'accept') socket.resetAndDestroy();
    else if (stage === 'hello') socket.once('data', () => socket.resetAndDestroy());
    else secure.emit('connection', socket);
  });
  await gateway.place(server, ['flaky.test'], 443);
  gateway.begin(allow('flaky.test'));
  for (stage of ['accept', 'hello', 'handshake', ...Object.keys(answers)]) {
    expect((await gateway.curl('-f', 'https://flaky.test/')).exitCode, stage).not.toBe(0);
  }
  stage = 'none';
  expect((await gateway.curl('https://flaky.test/')).stdout).toBe('fine');
});

test('a GET is sent again when its pooled connection turns out to be closed', async () => {
  const served = new WeakSet();
  await gateway.origin('stale.test', ({ socket }, response) => {
    if (served.has(socket)) return socket.destroy();
    served.add(socket);
    response.end('fresh ');
  });
  gateway.begin(allow('stale.test'));
  expect((await gateway.curl('http://stale.test/', 'http://stale.test/')).stdout).toBe('fresh fresh ');
});

test('a request that the origin never answers is journalled all the same', async () => {
  const silent = await gateway.origin('silent.test', () => {});
  gateway.begin(allow('silent.test'));
  const socket = gateway.raw();
  socket.write('GET http://silent.test/data HTTP/1.1\r\nHost: silent.test\r\n\r\n');
  await expect.poll(() => silent.requests).toHaveLength(1);
  expect(gateway.events).toMatchObject([{ verdict: 'allowed', path: '/data' }]);
  socket.destroy();
});

test('fuzz: no series of requests, whole or damaged, throws in the gateway or reaches another host', async () => {
  const head = (line, more = '') => `${line} HTTP/1.1\r\nHost: old.test\r\n${more}\r\n`;
  const piece = fc.oneof(
    fc.string({ unit: 'binary-ascii' }),
    ...[
      head('GET http://old.test/'),
      head('GET /'),
      head('HEAD http://modern.test/'),
      head('CONNECT old.test:80'),
      head('CONNECT old.test:443'),
      head('GET http://old.test/', 'Connection: upgrade\r\nUpgrade: h2c\r\n'),
      head('GET http://old.test/', 'Connection: upgrade\r\nUpgrade: websocket\r\n'),
      head('POST http://old.test/body', 'Transfer-Encoding: chunked\r\nExpect: 100-continue\r\nTrailer: x\r\n'),
      '1\r\nx\r\n0\r\nx: y\r\n\r\n',
    ].map((text) => fc.constant(text)),
  );
  gateway.begin(allow('old.test'));
  Object.assign(LIMITS, { headMs: 50, idleMs: 50 });
  const before = modern.requests.length;
  const series = fc.sample(fc.tuple(fc.array(piece, { minLength: 1, maxLength: 5 }), fc.nat(400)), {
    seed: 4,
    numRuns: 300,
  });
  await Promise.all(
    series.map(([parts, lost]) => readAll(gateway.raw().end([...parts.join('')].toSpliced(lost, 1).join('')))),
  );
  Object.assign(LIMITS, limits);
  expect([modern.requests.length, (await gateway.curl('https://old.test/')).stdout]).toEqual([before, 'hello']);
});
