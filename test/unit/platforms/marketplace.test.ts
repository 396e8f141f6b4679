import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readmeForStore } from '../../../scripts/lib/readme';

test('the packaged README has no picture that the Marketplace could not load', () => {
  const readme = readFileSync(join(__dirname, '../../../README.md'), 'utf8');
  expect(readmeForStore(readme, true)).toContain('](media/');
  expect(readmeForStore(readme, false)).not.toMatch(/!\[.*\]\((?!https:)|<img/);
});
