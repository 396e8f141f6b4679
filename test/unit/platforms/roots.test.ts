import { existsSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { expand } from '../../../src/tiers/local/expand';
import { SYSTEM_PARTS } from '../../../src/tiers/local/toolchains';
import { scratch } from '../policy/support';
import { pretend } from './support';

const { blocking, system } = vi.hoisted(() => ({ blocking: vi.fn(() => []), system: { root: '' } }));
vi.mock('node:tls', () => ({ rootCertificates: [], getCACertificates: blocking }));
vi.mock('node:fs', async (original) => {
  const fs = await original<typeof import('node:fs')>();
  const readFileSync = (path, options) => fs.readFileSync(`${path}`.replace(/^\/etc/, `${system.root}/etc`), options);
  return { ...fs, readFileSync };
});

const pem = (name: string) => `-----BEGIN CERTIFICATE-----\n${btoa(name)}\n-----END CERTIFICATE-----\n`;

/** As a new supervisor has it. */
async function freshRoots() {
  vi.resetModules();
  const { hostRoots } = await import('../../../src/network/proxy/tls/trust');
  return async () => (await hostRoots([])).map(String);
}

beforeEach(() => void blocking.mockClear());

test("Fedora 44's roots are trusted, and its settings for OpenSSL are shown without its private keys", async () => {
  const { base, write } = scratch();
  system.root = base;
  write('etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem', pem('company'));
  for (const file of ['openssl.cnf', 'openssl.d/a.conf', 'private/key.pem']) write(`etc/pki/tls/${file}`, '');
  expect(await (await freshRoots())()).toEqual(['company']);
  expect(SYSTEM_PARTS.flatMap((pattern) => expand(base, pattern)).map((path) => relative(base, path))).toEqual([
    'etc/pki/ca-trust',
    'etc/pki/tls/openssl.cnf',
    'etc/pki/tls/openssl.d',
  ]);
});

test('on macOS, another process reads the keychain, and only the first supervisor waits for it', async () => {
  const { base, write } = scratch();
  const [answer, realNode] = [join(base, 'answer'), process.execPath];
  system.root = base;
  process.execPath = write('node', `#!/bin/sh\nuntil [ -s ${answer} ]; do sleep 0.05; done; cat ${answer}`, 0o755);
  vi.stubEnv('BULKHEAD_HOME', join(base, 'state'));
  onTestFinished(() => {
    process.execPath = realNode;
    vi.unstubAllEnvs();
  });
  pretend('darwin');

  const first = (await freshRoots())();
  write('answer', pem('old'));
  expect(await first).toEqual(['old']);

  rmSync(answer);
  const next = await freshRoots();
  expect([await next(), existsSync(answer)]).toEqual([['old'], false]);
  write('answer', pem('new'));
  await expect.poll(next).toEqual(['new']);
  expect(blocking).not.toHaveBeenCalled();
});
