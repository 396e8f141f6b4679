import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readHostPattern } from '../../../src/policy/rules/host-patterns';
import { canonicalHost, hostMatches, isAddress, splitAuthority } from '../../../src/policy/rules/names';
import { canonicalPath, pathMayMatch, pathSurelyMatches } from '../../../src/policy/rules/url-paths';

const runs = { seed: 7, numRuns: 500 };
const joined = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((all) => all.join(''));

describe('host names', () => {
  test.each([
    ['Example.TEST', 'example.test'],
    ['example.test.', 'example.test'],
    ['bücher.test', 'xn--bcher-kva.test'],
    ['ｅxample。test', 'example.test'],
    ['_dmarc.a-b.test', '_dmarc.a-b.test'],
    ['1password.test', '1password.test'],
  ])('%s is %s', (text, name) => expect(canonicalHost(text)).toBe(name));

  test.each([
    ...[
      '',
      '.',
      'a..test',
      '.a.test',
      'a.test..',
      'evil.test\0.a.test',
      'a%2etest',
      'a.test\n',
      'a\t.test',
      'a b.test',
    ],
    ...['u@a.test', 'a.test/x', 'a.test\\x', 'a.test#', 'a.test:80', '*.a.test', '-a.test', 'evil.test／.a.test'],
    ...[`${'a'.repeat(64)}.test`, `${'a.'.repeat(127)}test`],
  ])('%j is refused', (text) => expect(canonicalHost(text)).toBeUndefined());

  test.each([
    '127.0.0.1',
    '127.1',
    '2130706433',
    '0x7f.1',
    '0177.0.0.1',
    '１２７.0.0.1',
    '1.2.3.4.',
    '::1',
    '[::ffff:1.2.3.4]',
  ])('%s is an address and no name', (text) =>
    expect([isAddress(text), canonicalHost(text)]).toEqual([true, undefined]),
  );

  test('a canonical name is plain ASCII, no address, and its own canonical form', () => {
    const text = fc.oneof(
      fc.string({ unit: 'binary' }),
      joined('a', 'B', '.', '。', '0x', '7', '%2e', '\0', 'ß', '-', 'xn--'),
    );
    fc.assert(
      fc.property(text, (typed) => {
        const name = canonicalHost(typed);
        return name === undefined || (/^[a-z0-9_.-]+$/.test(name) && !isAddress(name) && canonicalHost(name) === name);
      }),
      runs,
    );
  });

  test('a wildcard is one or more whole labels', () => {
    const hosts = ['a.x.test', 'a.b.x.test', 'x.test', 'ax.test', 'x.test.evil.test'];
    expect(hosts.map((host) => hostMatches('*.x.test', host))).toEqual([true, true, false, false, false]);
  });

  test('an authority splits into host and port', () => {
    expect(['a.test:443', '[::1]:80', 'a.test', 'a.test:0', 'a.test:65536', 'a:b:c'].map(splitAuthority)).toEqual([
      { host: 'a.test', port: 443 },
      { host: '[::1]', port: 80 },
      { host: 'a.test' },
      ...[undefined, undefined, undefined],
    ]);
  });
});

describe('hosts as people type them', () => {
  test.each([
    [' API.Example.com ', { host: 'api.example.com' }],
    ['https://Example.com/', { host: 'example.com' }],
    ['https://example.com:8443', { host: 'example.com', port: 8443 }],
    ['ssh://git.example.com', { host: 'git.example.com', port: 22 }],
    ['*.example.co.uk', { host: '*.example.co.uk' }],
    ['*.corp', { host: '*.corp' }],
  ])('%s is accepted', (typed, pattern) => expect(readHostPattern(typed, 'allow')).toEqual(pattern));

  test.each([
    ['*.com', 'Anyone can'],
    ['*.CO.UK.', 'Anyone can'],
    ['*.github.io', 'Anyone can'],
    ['*', 'every site'],
    ['a*.example.com', 'not the name of a site'],
    ['10.0.0.5:5432', 'not addresses'],
    ['localhost:5432', '"ports.host"'],
    ['https://me:pw@example.com', '"secrets"'],
    ['https://example.com/org/repo?x', 'also put "/org/repo/**"'],
  ])('%s is refused with the right form', (typed, help) => {
    expect(readHostPattern(typed, 'allow')).toEqual({ problem: expect.stringContaining(help) });
  });

  test('a whole suffix may be denied', () => expect(readHostPattern('*.com', 'deny')).toEqual({ host: '*.com' }));
});

describe('paths', () => {
  test.each([
    '/v1/../a',
    '/v1/%2e%2E/a',
    '/v1/..%2fa',
    '/v1/%252e%252e/a',
    '/v1/..;/a',
    '/v1\\..\\a',
    '/v1/./a',
    '/a%00',
    '/%c0%ae',
    'a',
    '/a b',
  ])('%s is refused', (path) => expect(canonicalPath(path)).toBeUndefined());

  test('escapes have one spelling, and the query is left out', () => {
    expect(canonicalPath('/%61/@s%2fp/..a/%c3%a9?x=/../')).toBe('/a/@s%2Fp/..a/%C3%A9');
  });

  test.each([
    ['/v1/**', '/v1', true],
    ['/v1/**', '/v1/a/b', true],
    ['/v1/**', '/v10', false],
    ['/v1/*', '/v1/a/b', false],
    ['/v1/*', '/v1/a%2Fb', false],
    ['/*/x/*.tgz', '/a/x/b.tgz', true],
    ['/v1/**', '/V1/a', false],
  ])('the allow pattern %s on %s: %s', (pattern, path, matches) =>
    expect(pathSurelyMatches(pattern, path)).toBe(matches),
  );

  test.each(['/admin', '/ADMIN/x', '//admin/x', '/admin;a/x', '/admin%2Fx', '/%2561dmin/'])(
    'a denial catches %s',
    (path) => {
      expect(pathMayMatch('/admin/**', path)).toBe(true);
    },
  );

  test('globs agree with the regular expression that they stand for', () => {
    fc.assert(
      fc.property(joined('a', 'b', '/x', 'a*', 'b**'), joined('a', 'b', '/x'), (pattern, path) => {
        const expression = pattern.replace(/\*+/g, (stars) => (stars === '*' ? '[^/]*' : '.*'));
        return pathSurelyMatches(`/${pattern}`, `/${path}`) === new RegExp(`^/${expression}$`).test(`/${path}`);
      }),
      runs,
    );
  });

  test('a pattern that would stall a regular expression is answered', () => {
    expect(pathSurelyMatches(`/${'*a'.repeat(100)}b`, `/${'a'.repeat(4000)}`)).toBe(false);
  });

  test('no path that a rule for a folder allows resolves outside it', () => {
    fc.assert(
      fc.property(joined('/', '..', '.', '%2e', '%2f', '%25', '2e', '\\', ';', 'a'), (rest) => {
        const path = canonicalPath(`/v1/${rest}`);
        if (path === undefined || !pathSurelyMatches('/v1/**', path)) return true;
        return [path, unescape(path), unescape(unescape(path))].every((each) =>
          new URL(`http://h${each}`).pathname.startsWith('/v1/'),
        );
      }),
      runs,
    );
  });
});
