import { cpSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createFixture, writeFiles } from '../support/fixture';
import { CHECKOUT, expectInstalledCliToWork } from '../support/installed';

test('the npm tarball installs with no network and no Go, and runs the main job', async () => {
  const box = await createFixture();
  const [source, prefix] = [join(box.base, 'source'), join(box.base, 'prefix')];
  // `npm pack` would build again, under the suites that are using dist.
  const { scripts, ...manifest } = JSON.parse(readFileSync(join(CHECKOUT, 'package.json'), 'utf8'));
  writeFiles(source, { 'package.json': JSON.stringify(manifest) });
  cpSync(join(CHECKOUT, 'dist'), join(source, 'dist'), { recursive: true });
  await box.host(`npm install --offline --prefix ${prefix} "./$(npm pack --silent)"`, { cwd: source, reject: true });
  await expectInstalledCliToWork(box, prefix);
});

test('the VSIX holds both guests and no source, within 11 MB', async () => {
  const vsix = join(CHECKOUT, 'out/bulkhead.vsix');
  const files = (await (await createFixture()).host(`unzip -Z1 "$VSIX"`, { env: { VSIX: vsix } })).stdout.split('\n');
  const wanted = ['guest/linux-x64', 'guest/linux-arm64', 'extension.js', 'cli.js', 'third-party-notices.txt'];
  expect(files).toEqual(expect.arrayContaining(wanted.map((file) => `extension/dist/${file}`)));
  expect(files.filter((file) => /\.(ts|go)$|node_modules|screenshots/.test(file))).toEqual([]);
  expect(statSync(vsix).size).toBeLessThan(11_000_000);
});
