import { once } from 'node:events';
import { createServer as createHttpServer, request as httpRequest } from 'node:http';
import { connect as connectHttp2 } from 'node:http2';
import { connect, createServer } from 'node:net';
import { connect as connectTls, createServer as createTlsServer } from 'node:tls';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Authority } from '../../../src/network/proxy/tls/authority';
import { allow, readAll, startGateway } from './harness';

let gateway, shared;

beforeAll(async () => {
  gateway = await startGateway();
  shared = await gateway.origin(['good.test', 'neighbour.test', 'xn--bcher-kva.test']);
  const credentials = await gateway.publicAuthority.issue('good.test', 'neighbour.test');
  await gateway.place(
    createTlsServer(credentials, (socket) => socket.end('secure')),
    ['good.test'],
    8443,
  );
  const greeter = createServer({ allowHalfOpen: true }, async (socket) => {
    socket.write('banner ');
    socket.end(`after ${await readAll(socket)}`);
  });
  await gateway.place(greeter, ['good.test'], 5432);
});
afterAll(() => gateway.close());

const status = async (...args) => (await gateway.curl('-o', '/dev/null', '-w', '%{http_code}', ...args)).stdout;
const reached = (host) => shared.requests.some((request) => request.host === host);

describe('names', () => {
  test.each([[{}], [allow()], [{ network: { allow: null } }]])('under %j nothing connects', async (policy) => {
    gateway.begin(policy);
    expect((await gateway.curl('https://good.test/')).exitCode).toBe(56);
    expect(await status('http://good.test/')).toBe('403');
    expect([gateway.resolved, gateway.dialled]).toEqual([[], []]);
  });

  test.each([
    ['GOOD.test', 'good.test'],
    ['good.test.', 'good.test'],
    ['xn--BCHER-kva.test', 'xn--bcher-kva.test'],
  ])('%s is matched, logged and sent as %s', async (spelt, canonical) => {
    gateway.begin(allow('good.test', 'bücher.test'));
    const answer = await readAll(gateway.raw().end(`GET http://${spelt}/ HTTP/1.1\r\nHost: ${spelt}\r\n\r\n`));
    expect(answer).toContain(`hello from ${canonical}\n`);
    expect(gateway.events).toMatchObject([{ verdict: 'allowed', host: canonical }]);
  });

  test.each([
    'good.test\0.neighbour.test',
    'good%2etest',
    'good.test..',
    'notgood.test',
    'good.test.neighbour.test',
    'gооd.test',
    'good.test@neighbour.test',
    '203.0.113.1',
    '3405803777',
    '0xcb.0.113.1',
    '[::ffff:203.0.113.1]',
  ])('%j is refused without a look-up', async (name) => {
    gateway.begin(allow('good.test'));
    const { answer, socket } = await gateway.tunnel(`${name}:443`);
    socket.destroy();
    expect(answer).toMatch(/^HTTP\/1.1 40[03]/);
    await readAll(gateway.raw(await gateway.entrance('name', name, 5432)));
    expect([gateway.codes().length, gateway.resolved, gateway.dialled]).toEqual([2, [], []]);
  });

  test('methods and paths hold, in disguise too', async () => {
    gateway.begin(allow({ host: 'good.test', methods: ['GET'], paths: ['/v1/**'] }));
    expect(await status('https://good.test/v1/a')).toBe('200');
    const before = shared.requests.length;
    for (const args of [
      ['-d', 'x', 'https://good.test/v1/a'],
      ['-H', 'X-HTTP-Method-Override: DELETE', 'https://good.test/v1/a'],
      ['https://good.test/v2/a'],
      ['--path-as-is', 'https://good.test/v1/../v2/a'],
      ['https://good.test/v1/%2e%2e/v2/a', '--path-as-is'],
    ]) {
      expect(await status(...args), args.join(' ')).toBe('403');
    }
    expect(shared.requests).toHaveLength(before);
  });

  test('a header that rewrites the path passes only where no rule looks at paths', async () => {
    const passed = async (network) => {
      gateway.begin({ network });
      await gateway.curl('-H', 'X-Original-URL: /admin', 'https://good.test/v1');
      return shared.requests.at(-1).headers['x-original-url'];
    };
    expect(await passed({ allow: ['good.test'] })).toBe('/admin');
    expect(await passed({ allow: [{ host: 'good.test', paths: ['/v1'] }] })).toBeUndefined();
    expect(await passed({ allow: ['good.test'], deny: [{ host: 'good.test', paths: ['/admin'] }] })).toBeUndefined();
  });

  test('a hundred blocks tell the command once, and make one entry', async () => {
    gateway.begin({ network: { allow: ['*.good.test'], deny: ['bad.good.test'] } });
    const { stdout } = await gateway.curl('http://elsewhere.test/[1-100]');
    expect(stdout).toContain('bulkhead allow elsewhere.test');
    await gateway.curl('https://bad.good.test/');
    expect(gateway.told).toEqual([
      expect.stringMatching(/elsewhere.test is not on the allow list[^]*bulkhead allow elsewhere.test$/),
      expect.stringContaining('denied by the rule bad.good.test'),
    ]);
    expect(gateway.blocks.list().slice(0, 2)).toMatchObject([
      { host: 'bad.good.test', count: 1, allowable: false },
      { host: 'elsewhere.test', count: 100, allowable: true },
    ]);
  });
});

describe('two sites on one address', () => {
  test.each([
    ['inspected', 'good.test', 443],
    ['not inspected', { host: 'good.test', inspect: false }, 443],
    ['on a plain TCP port', 'good.test:8443', 8443],
  ])('the SNI must name the tunnel: %s', async (_, rule, port) => {
    gateway.begin(allow(rule));
    const shake = async (servername) => {
      const { socket } = await gateway.tunnel(`good.test:${port}`);
      const secured = connectTls({ socket, servername, rejectUnauthorized: false });
      await once(secured, 'secureConnect').finally(() => secured.destroy());
    };
    await shake('good.test');
    await expect(shake('neighbour.test')).rejects.toThrow();
    expect(gateway.events.at(-1)).toMatchObject({ code: 'name-mismatch', severity: 'serious' });
  });

  test('without inspection, the origin shows its own certificate and a hello needs a name', async () => {
    gateway.begin(allow({ host: 'good.test', inspect: false }));
    const ca = gateway.publicAuthority.certificate;
    (await gateway.tls('good.test', { ca })).destroy();
    await expect(gateway.tls('good.test', { ca, servername: '' })).rejects.toThrow();
    expect(gateway.codes()).toEqual(['no-server-name']);
  });

  test.each([
    'GET / HTTP/1.1\r\nHost: neighbour.test',
    'GET / HTTP/1.1\r\nHost: good.test\r\nHost: neighbour.test',
    'GET / HTTP/1.1\r\nHost: good.test:8443',
    'GET https://neighbour.test/ HTTP/1.1\r\nHost: good.test',
  ])('a reused connection refuses %j', async (request) => {
    gateway.begin(allow('good.test', 'neighbour.test'));
    const socket = await gateway.tls('good.test');
    socket.write(`GET / HTTP/1.1\r\nHost: good.test\r\n\r\n${request}\r\nConnection: close\r\n\r\n`);
    expect((await readAll(socket)).match(/HTTP\/1.1 \d+/g)).toEqual(['HTTP/1.1 200', 'HTTP/1.1 403']);
    expect([gateway.codes(), reached('neighbour.test')]).toEqual([['name-mismatch'], false]);
  });

  test('so does each stream of HTTP/2, and plain HTTP', async () => {
    gateway.begin(allow('good.test'));
    const socket = await gateway.tls('good.test', { ALPNProtocols: ['h2'] });
    const session = connectHttp2('https://good.test', { createConnection: () => socket });
    const ask = async (headers) => (await once(session.request(headers).resume(), 'response'))[0][':status'];
    expect(await ask({})).toBe(200);
    expect(await ask({ ':authority': 'neighbour.test' })).toBe(403);
    expect(await ask({ ':authority': 'good.test', host: 'neighbour.test' })).toBe(403);
    session.destroy();
    expect(await status('-H', 'Host: neighbour.test', 'http://good.test/')).toBe('403');
    expect(reached('neighbour.test')).toBe(false);
  });
});

describe('ports', () => {
  test('plain TCP lets the server speak first, and each side end by itself', async () => {
    gateway.begin(allow('good.test:5432'));
    const socket = gateway.raw(await gateway.entrance('name', 'good.test', 5432));
    expect(String((await once(socket, 'data'))[0])).toBe('banner ');
    expect(await readAll(socket.end('query'))).toBe('after query');
  });

  test('a TCP connection ends with its rule', async () => {
    gateway.begin(allow('good.test:5432'));
    const socket = gateway.raw(await gateway.entrance('name', 'good.test', 5432));
    await once(socket, 'data');
    gateway.setPolicy(allow('good.test'));
    expect(await readAll(socket)).toBe('');
  });

  test('another port, and anything but TLS on 443, are refused', async () => {
    gateway.begin(allow('good.test'));
    expect((await gateway.tunnel('good.test:5432')).answer).toContain('403');
    const { socket } = await gateway.tunnel('good.test:443');
    socket.write('GET / HTTP/1.1\r\nHost: good.test\r\n\r\n');
    expect(await readAll(socket)).toBe('');
    expect(await status('http://good.test:443/')).toBe('403');
    expect([gateway.codes(), gateway.dialled]).toEqual([['port-not-allowed', 'not-tls', 'not-tls'], []]);
  });

  test("the host's loopback is reached only on a granted port, whatever the guest announces", async () => {
    await gateway.place(
      createServer((socket) => socket.end('database')),
      ['unused.test'],
      5432,
      '127.0.0.1',
    );
    gateway.begin({ ports: { host: [5432] } });
    expect(await readAll(gateway.raw(await gateway.entrance('host', '', 5432)))).toBe('database');
    expect(await readAll(gateway.raw(await gateway.entrance('host', '', 5433)))).toBe('');
    expect([gateway.codes(), gateway.dialled]).toEqual([['host-port'], ['127.0.0.1 5432']]);
  });
});

describe('addresses', () => {
  test.each([
    ['127.0.0.1', 'host-address'],
    ['0.0.0.0', 'host-address'],
    ['::1', 'host-address'],
    ['::ffff:127.0.0.1', 'host-address'],
    ['198.51.100.1', 'host-address'],
    ['169.254.169.254', 'forbidden-address'],
    ['::ffff:a9fe:a9fe', 'forbidden-address'],
    ['64:ff9b::a9fe:a9fe', 'forbidden-address'],
    ['2002:a9fe:a9fe::', 'forbidden-address'],
    ['fe80::1%eth0', 'forbidden-address'],
    ['fd00:ec2::254', 'forbidden-address'],
    ['100.100.100.200', 'forbidden-address'],
    ['224.0.0.1', 'forbidden-address'],
  ])('%s is never dialled, even with "private": true', async (address, code) => {
    gateway.begin(allow({ host: 'moved.test', private: true }));
    gateway.records.set('moved.test', [address]);
    expect(await status('http://moved.test/')).toBe('403');
    expect([gateway.codes(), gateway.dialled]).toEqual([[code], []]);
  });

  test('a private address needs "private": true, or an exact name proved by a certificate', async () => {
    await gateway.origin('mirror.corp.test', undefined, { address: '10.1.2.3' });
    const statuses = async (rule) => {
      gateway.begin(allow(rule));
      return [await status('https://mirror.corp.test/'), await status('http://mirror.corp.test/')];
    };
    expect(await statuses({ host: '*.corp.test', private: true })).toEqual(['200', '200']);
    expect(await statuses('mirror.corp.test')).toEqual(['200', '403']);
    expect(await statuses({ host: 'mirror.corp.test', inspect: false })).toEqual(['000', '403']);
    expect(await statuses('*.corp.test')).toEqual(['403', '403']);
    expect(gateway.dialled).toEqual([]);
  });

  test('a resolver that changes its answer is asked once for each dial, and only checked addresses are dialled', async () => {
    gateway.begin(allow('shifty.test:5432'));
    const answers = [['10.0.0.1', '203.0.113.200', '127.0.0.1', '2001:db8::1'], ['127.0.0.1']];
    gateway.records.set('shifty.test', () => answers.shift());
    expect((await gateway.tunnel('shifty.test:5432')).answer).toContain('502');
    expect((await gateway.tunnel('shifty.test:5432')).answer).toContain('403');
    expect(gateway.dialled).toEqual(['203.0.113.200 5432', '2001:db8::1 5432']);
    expect(gateway.resolved).toHaveLength(2);
  });
});

test('an origin with a bad certificate gets no request', async () => {
  const origins = [
    await gateway.origin('unsigned.test', undefined, { signedBy: await Authority.create() }),
    await gateway.origin('misnamed.test', undefined, { certificateNames: ['other.test'] }),
  ];
  gateway.begin(allow('unsigned.test', 'misnamed.test'));
  expect([await status('https://unsigned.test/'), await status('--http1.1', 'https://misnamed.test/')]).toEqual([
    '502',
    '502',
  ]);
  expect(gateway.codes()).toEqual(['bad-certificate', 'bad-certificate']);
  expect(origins.flatMap(({ requests }) => requests)).toEqual([]);
});

test('a client that pins certificates is told how to go on', async () => {
  gateway.begin(allow('good.test'));
  const { env } = gateway.state.command.caller;
  expect((await gateway.curl('--cacert', env.NODE_EXTRA_CA_CERTS, 'https://good.test/')).exitCode).toBe(60);
  await expect.poll(() => gateway.told).toEqual([expect.stringContaining('"inspect": false')]);
});

describe('a company proxy', () => {
  const PASSWORD = 'p@ss/word';
  const credential = Buffer.from(`me:${PASSWORD}`).toString('base64');
  const setting = (password = PASSWORD, scheme = 'http') => ({
    HTTPS_PROXY: `${scheme}://me:${encodeURIComponent(password)}@proxy.test:${scheme === 'http' ? 3128 : 3129}`,
  });
  const asked = [];

  beforeAll(async () => {
    const admits = ({ method, url, headers }) =>
      asked.push(`${method} ${url}`) && headers['proxy-authorization'] === `Basic ${credential}`;
    const proxy = createHttpServer((request, response) => {
      if (!admits(request)) return response.writeHead(407).end();
      if (request.url.endsWith('/quote')) return response.end(JSON.stringify(request.headers));
      const headers = { host: request.headers.host };
      httpRequest({ port: shared.http.address().port, host: '127.0.0.1', headers }, (answer) =>
        answer.pipe(response),
      ).end();
    }).on('connect', (request, socket) => {
      if (!admits(request)) return socket.end('HTTP/1.1 407 No\r\n\r\n');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket
        .pipe(connect(shared.https.address().port, '127.0.0.1').on('error', () => {}))
        .pipe(socket)
        .on('error', () => {});
    });
    await gateway.place(proxy, ['proxy.test'], 3128, '10.0.0.8');
    const secure = createTlsServer(await gateway.publicAuthority.issue('proxy.test'), (socket) =>
      proxy.emit('connection', socket),
    );
    await gateway.place(secure, ['proxy.test'], 3129);
  });

  test.each(['http', 'https'])(
    'over %s, carries allowed traffic after the check, and resolves its names',
    async (scheme) => {
      gateway.begin(allow('good.test'), setting(PASSWORD, scheme));
      asked.length = 0;
      const { stdout } = await gateway.curl('https://good.test/', 'http://good.test/', 'https://neighbour.test/');
      expect(stdout).toBe('hello from good.test\nhello from good.test');
      expect(asked).toEqual(['CONNECT good.test:443', 'GET http://good.test/']);
      expect(new Set(gateway.resolved)).toEqual(new Set(['proxy.test']));
      expect(shared.requests.at(-2).headers).not.toHaveProperty('proxy-authorization');
    },
  );

  test('its password stays outside, even when it is wrong or the proxy quotes it', async () => {
    gateway.begin(allow('good.test'), setting());
    expect((await gateway.curl('http://good.test/quote')).stdout).toContain(`Basic ${'*'.repeat(credential.length)}`);
    gateway.begin(allow('good.test'), setting('mistaken'));
    const { stdout } = await gateway.curl('https://good.test/', 'http://good.test/');
    expect(stdout.match(/answered 407/g)).toHaveLength(2);
    expect(JSON.stringify([stdout, gateway.events, gateway.told])).not.toContain('mistaken');
  });

  test("NO_PROXY exempts a host, and the editor's proxy serves a command that has none", async () => {
    gateway.editor.setProxy(setting());
    gateway.begin(allow('good.test'));
    await gateway.curl('http://good.test/from-editor');
    gateway.begin(allow('good.test'), { ...setting(), no_proxy: 'other.test, .good.test' });
    expect(await status('http://good.test/direct')).toBe('200');
    expect(asked.at(-1)).toBe('GET http://good.test/from-editor');
    gateway.editor.setProxy({});
  });

  test('a setting that cannot be used fails, and nothing goes round it', async () => {
    gateway.begin(allow('good.test'), { HTTPS_PROXY: 'socks5://proxy.test:1080' });
    expect(await status('https://good.test/')).toBe('502');
    expect([gateway.told, gateway.dialled]).toEqual([[expect.stringContaining('proxy setting')], []]);
  });
});
