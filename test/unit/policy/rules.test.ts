import { describe, expect, test } from 'vitest';
import { requestOf } from '../../../src/network/access/typed-request';
import { decide } from '../../../src/policy/rules/rules';
import { policyOf } from './support';

const { network } = policyOf({
  network: {
    allow: [
      'a.test',
      '*.wild.test',
      'db.test:5432',
      { host: 'api.test', methods: ['get'], paths: ['/v1/**'] },
      { host: 'mirror.test:8443', methods: ['GET'] },
      { host: 'pinned.test', inspect: false },
      { host: 'inner.test', private: true },
      { host: 'watched.test', inspect: false },
    ],
    deny: ['bad.wild.test', { host: 'a.test', methods: ['DELETE'] }, { host: 'watched.test', paths: ['/admin/**'] }],
  },
});

describe('decide', () => {
  test.each([
    ['https://A.test./x', 'allowed'],
    ['http://a.test/../x', 'allowed'],
    ['x.y.wild.test', 'allowed'],
    ['https://api.test/v1/x?y=/../', 'allowed'],
    ['wild.test', 'unlisted'],
    ['a.test.evil.test', 'unlisted'],
    ['а.test', 'unlisted'],
    ['bad.wild.test', 'denied'],
    ['bad.wild.test:22', 'denied'],
    ['DELETE https://a.test/', 'denied'],
    ['https://watched.test//Admin/x', 'denied'],
    ['a.test:22', 'port-not-allowed'],
    ['https://db.test', 'port-not-allowed'],
    ['POST https://api.test/v1/x', 'method-not-allowed'],
    ['https://api.test/v2', 'path-not-allowed'],
    ['https://api.test/v1/../v2', 'bad-path'],
    ['https://watched.test/x/../admin', 'bad-path'],
    ['https://0x7f.1/', 'bare-address'],
    ['http://localhost:3000/', 'host-address'],
    ['app.LOCALHOST.', 'host-address'],
    ['https://a%2etest/', 'bad-name'],
  ])('%s: %s', (url, code) => expect(decide(network, requestOf(url)).code).toBe(code));

  test.each([
    ['a.test', 443, 'http', 'with-certificate'],
    ['x.wild.test', 443, 'http', 'no'],
    ['db.test', 5432, 'tcp', 'no'],
    ['mirror.test', 8443, 'http', 'with-certificate'],
    ['pinned.test', 443, 'tls', 'no'],
    ['pinned.test', 80, 'http', 'with-certificate'],
    ['inner.test', 443, 'http', 'yes'],
    ['watched.test', 443, 'http', 'with-certificate'],
  ])('a connection to %s:%i is carried as %s', (host, port, transport, privateAddress) => {
    expect(decide(network, { host, port })).toMatchObject({ allowed: true, transport, privateAddress });
  });

  test.each([{}, { network: null }, { network: { allow: null } }, { network: { allow: [] } }])(
    '%j allows nothing',
    (file) => {
      expect(decide(policyOf(file).network, { host: 'a.test', port: 443 }).code).toBe('unlisted');
    },
  );

  test.each([
    ['POST https://api.test/v1/x', 'POST /v1/x on api.test is outside the rule api.test (GET; /v1/**)'],
    ['DELETE https://a.test/', 'DELETE / on a.test is denied by the rule a.test (DELETE)'],
    ['pinned.test', 'pinned.test is allowed by the rule pinned.test (not inspected)'],
    ['inner.test', 'inner.test is allowed by the rule inner.test (private)'],
    ['mirror.test:8443', 'mirror.test is allowed by the rule mirror.test:8443 (GET)'],
  ])('the reason for %s gives its rule in words', (url, reason) => {
    expect(decide(network, requestOf(url)).reason).toBe(`${reason} in your own policy`);
  });

  test('a refusal names its rule, and shows a hostile name as text', () => {
    expect(decide(network, requestOf('bad.wild.test'))).toMatchObject({
      allowable: false,
      reason: 'bad.wild.test is denied by the rule bad.wild.test in your own policy',
    });
    expect(decide(network, { host: '\x1b[2J', port: 443 }).host).toBe('\\x1b[2J');
  });
});
