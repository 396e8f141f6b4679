import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createFixture } from '../support/fixture';

test('the CLI keeps its compiled code, uses it, and runs the same when that is damaged or cannot be kept', async () => {
  const box = await createFixture();
  const cache = join(box.paths.home, 'cache');
  const help = async (env = {}) => (await box.cli(['--help'], { env, reject: true })).stdout;
  rmSync(cache, { recursive: true, force: true });
  const expected = await help();
  expect(expected).toContain('Usage: bulkhead');

  const file = join(cache, readdirSync(cache)[0]);
  const [first, code] = [statSync(file).ino, readFileSync(file)];
  expect(await help()).toBe(expected);
  expect(statSync(file).ino).toBe(first);

  for (const damaged of [code.subarray(0, code.length / 2), Buffer.alloc(code.length)]) {
    writeFileSync(file, damaged);
    expect(await help()).toBe(expected);
    expect(readFileSync(file).equals(damaged)).toBe(false);
  }
  rmSync(file);
  mkdirSync(file);
  expect(await help()).toBe(expected);
  rmSync(file, { recursive: true });

  const unused = join(box.base, 'unused');
  expect(await help({ BULKHEAD_HOME: unused })).toBe(expected);
  expect(existsSync(unused)).toBe(false);
});
