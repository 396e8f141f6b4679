import { relative } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { planDirectMounts } from '../../../src/files/rules/direct';
import { fs } from './folder-files';
import { put, QUICK_TMP } from './rig';

const root = fs.mkdtempSync(`${QUICK_TMP}/bh-direct-`);
afterAll(() => fs.rmSync(root, { recursive: true }));

const SECRETS = ['.next/standalone/.env', '.terraform/terraform.tfstate', 'env/prod.key'];
const OTHERS = [
  '.next/standalone/.npmrc',
  '.tox/py/cacert.pem',
  'env/pyvenv.cfg',
  'env/lib/site-packages/certifi/cacert.pem',
  'node_modules/a/test.key',
  'node_modules/a/licence.json',
];
put(root, Object.fromEntries([...SECRETS, ...OTHERS].map((path) => [path, ''])));

async function guarded(hide: string[]) {
  const { mounts } = await planDirectMounts(root, { hide, hold: [], private: [] }, '/state');
  return mounts.filter(({ access }) => access !== 'write').map(({ path }) => relative(root, path));
}

test("secrets are masked in private folders too, and installed packages' certificates are not", async () => {
  expect(await guarded([])).toEqual(SECRETS);
});

test('what the policy hides is masked among packages as well', async () => {
  expect(await guarded(['licence.json'])).toEqual([...SECRETS, 'node_modules/a/licence.json']);
});
