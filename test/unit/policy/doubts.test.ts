import { expect, test } from 'vitest';
import { surroundingsOf } from '../../../src/network/access/surroundings';
import { doubtsOf } from '../../../src/policy/layers/doubts';
import { layerOf, policyOf, scratch } from './support';

async function doubts(documentIn) {
  const { paths, write, home } = scratch();
  write('project/usr/local/a', '');
  const document = documentIn(paths.root);
  const env = { HOME: home, npm_config_registry: 'https://registry.test/' };
  const surroundings = await surroundingsOf(policyOf(document), { paths, env });
  return doubtsOf(layerOf(document), surroundings).map(({ message }) => message);
}

const secret = (host) => ({ T: { from: 'env:T', hosts: [host] } });

test.each([
  [() => ({ network: { deny: [{ host: 'a.test', methods: ['GTE'] }] } }), /^GTE is not an HTTP method.*GET\?$/],
  [() => ({ network: { allow: ['b.test'] }, secrets: secret('a.test') }), /^a.test is not an allowed site/],
  [() => ({ env: { set: { HTTPS_PROXY: 'http://proxy.test' } } }), /^Bulkhead sets HTTPS_PROXY itself/],
  [() => ({ env: { pass: ['SSL_CERT_FILE'] } }), /^Bulkhead sets SSL_CERT_FILE itself/],
  [(root) => ({ files: { hide: [`${root}/keys/a.txt`] } }), /is a full path.*Write "keys\/a.txt"/],
  [() => ({ files: { hold: ['/etc/passwd'] } }), /is a full path/],
])('a file that cannot do what it seems to (%#) loads, and is doubted', async (document, message) => {
  expect(await doubts(document)).toEqual([expect.stringMatching(message)]);
});

test('values that do work raise no doubt', async () => {
  const document = {
    network: { allow: ['*.a.test', { host: 'b.test', methods: ['get', 'PROPFIND'] }], presets: ['npm'] },
    secrets: { ...secret('x.a.test'), U: { from: 'env:U', hosts: ['registry.test'] } },
    env: { set: { JAVA_TOOL_OPTIONS: '-Xmx1g', CI: '1' } },
    files: { hide: ['/secrets/**', '/tmp', '/usr/local', 'etc/passwd'] },
  };
  expect(await doubts(() => document)).toEqual([]);
});
