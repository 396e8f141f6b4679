import { execFileSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Authority } from '../../../src/network/proxy/tls/authority';
import { nssCertificateStore } from '../../../src/network/proxy/tls/nss';
import { scratch } from '../policy/support';

test('SQLite finds the store sound, with the certificate and one trust in it, for servers', async () => {
  const { certificate } = await Authority.create();
  const file = join(scratch().base, 'cert9.db');
  writeFileSync(file, nssCertificateStore(certificate));
  const query = 'PRAGMA integrity_check; SELECT hex(a11), hex(ace536358) FROM nssPublic ORDER BY id';
  const der = new X509Certificate(certificate).raw.toString('hex').toUpperCase();
  expect(execFileSync('sqlite3', [file, query], { encoding: 'utf8' })).toBe(`ok\n${der}|\n|CE534352\n`);
});
