import { mkdirSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { planHostImage } from '../../../src/tiers/local/host-image';
import { lastingPath } from '../../../src/tiers/local/toolchains';
import { scratch } from '../policy/support';

test("a toolchain that is a classic snap is found and shown, in place of snapd's launchers", () => {
  const { base, home, paths, write } = scratch();
  const launcher = write('snapd', '', 0o755);
  mkdirSync(join(base, 'snap/bin'), { recursive: true });
  for (const [name, confinement] of [
    ['go', 'classic'],
    ['firefox', 'strict'],
  ]) {
    write(`snap/${name}/17/meta/snap.yaml`, `name: ${name}\nconfinement: ${confinement}\n`);
    for (const file of [`bin/${name}`, 'bin/gofmt', 'src/a.go']) write(`snap/${name}/17/${file}`, '', 0o755);
    symlinkSync('17', join(base, 'snap', name, 'current'));
    symlinkSync(launcher, join(base, 'snap/bin', name));
  }
  const PATH = `/usr/bin:${base}/snap/bin`;
  expect(lastingPath(PATH)).toBe(`/usr/bin:${base}/snap/go/current/bin`);
  const shown = planHostImage({ HOME: home, PATH }, paths).paths.filter((path) => path.startsWith(base));
  expect(shown.map((path) => relative(base, path))).toEqual(['snap/go/current/bin', 'snap/go/current/src']);
});
