import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { Duplex, PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { encodeFrame } from '../../../src/base/frames';
import { classifyAddress } from '../../../src/network/access/addresses';
import { Authority } from '../../../src/network/proxy/tls/authority';
import { Malformed } from '../../../src/network/proxy/byte-reader';
import { readOpening } from '../../../src/network/proxy/tls/client-hello';
import { companyProxyFor } from '../../../src/network/proxy/company-proxy';
import { knownHostsFor } from '../../../src/network/known-hosts';
import { LeakCheck } from '../../../src/network/secrets/leaks';
import { LIMITS } from '../../../src/network/proxy/limits';
import { Relay } from '../../../src/network/proxy/relay';
import { Scrubber } from '../../../src/network/secrets/scrub';
import { readAgentRequest } from '../../../src/network/secrets/ssh-agent';

fc.configureGlobal({ seed: 4, numRuns: 500 });

const cuts = fc.array(fc.nat(), { maxLength: 12 });
const bytes = fc.uint8Array({ maxLength: 200 }).map((array) => Buffer.from(array));

function pieces(whole, at) {
  const edges = [...new Set([0, ...at.map((cut) => cut % (whole.length + 1)), whole.length])].sort((a, b) => a - b);
  return edges.slice(1).map((end, index) => whole.subarray(edges[index], end));
}

function resultOrMalformed(parse) {
  try {
    return parse();
  } catch (error) {
    if (error instanceof Malformed) return 'malformed';
    throw error;
  }
}

describe('a TLS hello', () => {
  const field = (width, ...parts) => {
    const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
    const length = Buffer.alloc(width);
    length.writeUIntBE(content.length, 0, width);
    return Buffer.concat([length, content]);
  };
  const record = (fragment) => Buffer.concat([Buffer.from([22, 3, 1]), field(2, fragment)]);
  const names = (...all) =>
    Buffer.concat([Buffer.alloc(2), field(2, field(2, ...all.flatMap((name) => [[0], field(2, name)])))]);
  const helloWith = (...extensions) =>
    record(
      Buffer.concat([
        Buffer.from([1]),
        field(3, Buffer.alloc(34), field(1), field(2, [0, 1]), field(1, [0]), field(2, ...extensions)),
      ]),
    );
  let real;

  beforeAll(async () => {
    real = await new Promise((resolve) => {
      connect({ socket: new Duplex({ read() {}, write: resolve }), servername: 'good.test' });
    });
  });

  test('gives its name however it is spread over records, and nothing before it is whole', () => {
    fc.assert(
      fc.property(cuts, fc.nat(), (at, short) => {
        const spread = Buffer.concat(pieces(real.subarray(5), at).map(record));
        expect(readOpening(spread)).toEqual({ tls: true, serverName: 'good.test' });
        expect(readOpening(spread.subarray(0, short % spread.length))).toBeUndefined();
      }),
    );
  });

  test('with two names, or past the bound, is refused', () => {
    expect(readOpening(helloWith(names('a.test')))).toEqual({ tls: true, serverName: 'a.test' });
    expect(() => readOpening(helloWith(names('a.test', 'b.test')))).toThrow(Malformed);
    expect(() => readOpening(helloWith(names('a.test'), names('b.test')))).toThrow(Malformed);
    expect(() => readOpening(helloWith([0, 21], field(2, Buffer.alloc(LIMITS.clientHelloBytes))))).toThrow('too long');
  });

  test('fuzz: a damaged one is read or refused, and a name is never made up', () => {
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 6 });
    fc.assert(
      fc.property(edits, bytes, (changes, more) => {
        const damaged = Buffer.concat([real, more]);
        for (const [at, value] of changes) damaged[at % real.length] = value;
        const opening = resultOrMalformed(() => readOpening(damaged));
        return damaged.includes(opening?.serverName ?? '', 0, 'latin1');
      }),
      { numRuns: 20_000 },
    );
  });
});

test('fuzz: only a request to list, bind or sign is ever passed to the SSH agent', () => {
  const passed = { list: 11, sign: 13, bind: 27 };
  const fields = fc.array(bytes, { maxLength: 3 }).map((all) => all.map((each) => encodeFrame(0, each).subarray(1)));
  fc.assert(
    fc.property(fc.nat(30), fields, bytes, (type, parts, rest) => {
      const { kind } = resultOrMalformed(() => readAgentRequest(Buffer.concat([Buffer.from([type]), ...parts, rest])));
      return (passed[kind] ?? type) === type;
    }),
    { numRuns: 5000 },
  );
});

describe("a relay's frames", () => {
  const relayOf = (chunks) => {
    const stream = Object.assign(new PassThrough({ autoDestroy: false }), { close() {} }).on('error', () => {});
    for (const chunk of chunks) stream.push(chunk);
    return [new Relay(stream), stream];
  };

  test('give the same bytes wherever they are cut', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(fc.string()), cuts, async (words, at) => {
        const frames = Buffer.concat([...words.map((word) => encodeFrame(0, word)), encodeFrame(1)]);
        expect(await text(relayOf(pieces(frames, at))[0])).toBe(words.join(''));
      }),
    );
  });

  test('fuzz: junk, or a stream that ends without the end frame, closes the relay and throws nothing', async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.array(
          fc.oneof(
            bytes,
            fc.tuple(fc.nat(2), bytes).map((frame) => encodeFrame(...frame)),
          ),
        ),
        async (chunks) => {
          const [relay, stream] = relayOf(chunks);
          const closed = new Promise((resolve) => relay.resume().once('close', resolve));
          setImmediate(() => stream.destroy());
          await closed;
        },
      ),
    );
  });
});

describe('wherever a stream is cut', () => {
  const around = fc.string({ unit: fc.constantFrom(...'secrt-1 '), maxLength: 30 });

  test('a secret is masked, and nothing else changes', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(around, { minLength: 1 }), cuts, async (parts, at) => {
        const whole = parts.join('secret-1');
        const scrubbed = Readable.from(pieces(Buffer.from(whole), at)).pipe(new Scrubber(['secret-1']));
        expect(await text(scrubbed)).toBe(whole.replaceAll('secret-1', '********'));
      }),
    );
  });

  test('a message that ends like the start of a secret is not kept waiting, and the rest is still masked', async () => {
    const scrubber = new Scrubber(['secret-1']);
    scrubber.write('se');
    expect(String((await once(scrubber, 'data'))[0])).toBe('se');
    expect(await text(scrubber.pause().end('cret-1!'))).toBe('******!');
  });

  test('a decoy is found', () => {
    const leaks = new LeakCheck('a.test', true, [{ path: 'key', spellings: ['DECOY-VALUE'] }], []);
    fc.assert(
      fc.property(around, around, cuts, (before, after, at) => {
        const send = (middle) => () => pieces(Buffer.from(before + middle + after), at).forEach(leaks.stream());
        expect(send('DECOY-VALU')).not.toThrow();
        expect(send('DECOY-VALUE')).toThrow('decoy');
      }),
    );
  });
});

test('an IPv4 address has the same class inside IPv6', () => {
  const edges = fc.constantFrom('10.0.0.1', '127.0.0.1', '169.254.0.1', '100.64.0.1', '172.31.0.1', '203.0.113.1');
  fc.assert(
    fc.property(fc.oneof(fc.ipV4(), edges), (address) => {
      const groups = Buffer.from(address.split('.').map(Number)).toString('hex').replace(/.{4}/, '$&:');
      const wrapped = [`::ffff:${address}`, `64:ff9b::${groups}`, `2002:${groups}::1`];
      return wrapped.every((each) => classifyAddress(each, []) === classifyAddress(address, []));
    }),
  );
  expect(
    ['172.31.0.1', '172.32.0.1', 'fd12::1', '2001:db8::1', 'junk'].map((each) => classifyAddress(each, [])),
  ).toEqual(['private', 'public', 'private', 'public', 'forbidden']);
});

test.each([
  ['*', true],
  ['corp.test', true],
  ['.corp.test', true],
  ['*.CORP.test', true],
  ['x, git.corp.test:443', true],
  ['git.corp.test:22', false],
  ['orp.test', false],
  ['10.0.0.0/8,,', false],
])('NO_PROXY=%s exempts git.corp.test:443: %s', (NO_PROXY, exempt) => {
  const proxy = companyProxyFor({ https_proxy: 'proxy.test:3128', NO_PROXY }, 'git.corp.test', 443, false);
  expect(proxy).toEqual(exempt ? undefined : { host: 'proxy.test', port: 3128, tls: false });
});

test('known hosts go in only for the hosts that rules name', () => {
  const file = [
    '# note',
    'git.test,secret.test ssh-ed25519 AAAA me@laptop',
    '[git.test]:2222 ssh-rsa BBBB',
    '@revoked git.test ssh-rsa CCCC',
  ];
  expect(knownHostsFor(file.join('\n'), [{ host: 'git.test', port: 22 }, { host: 'secret.test' }])).toBe(
    'git.test ssh-ed25519 AAAA\n@revoked git.test ssh-rsa CCCC\n',
  );
});

test('each authority is its own, and signs for names of any length', async () => {
  const [one, two] = [await Authority.create(), await Authority.create()];
  const host = `${'a'.repeat(63)}.${'b'.repeat(63)}.test`;
  const leaf = new X509Certificate((await one.issue(host)).cert);
  expect([one, two].map(({ certificate }) => leaf.verify(new X509Certificate(certificate).publicKey))).toEqual([
    true,
    false,
  ]);
  expect([leaf.checkHost(host), leaf.ca]).toEqual([host, false]);
});
