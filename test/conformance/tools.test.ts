import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createFixture, IS_REMOTE, type Fixture } from '../support/fixture';
import { npmProgram, writeOwnPrograms } from '../support/tools';

let box: Fixture;

beforeAll(async () => {
  box = await createFixture({ files: npmProgram('greet', 'inside') });
  writeOwnPrograms(join(box.home, '.local/bin'), 'greet', 'other');
  box.env.PATH = `${box.home}/.local/bin:${box.env.PATH}`;
});
afterAll(() => box.dispose());

test("`npm i -g` needs no flag, and the next command runs what it installed, beside the user's own", async (context) => {
  if (!(await box.has('npm'))) context.skip();
  const installed = await box.run('npm i -g --no-audit --install-links ./greet');
  expect(installed).toMatchObject({ exitCode: 0, stderr: '' });
  expect((await box.cli(['run', 'greet'])).stdout).toBe('inside');
  // A microVM has its image's tools, and none of the user's.
  if (!IS_REMOTE) expect((await box.run('other')).stdout).toBe('yours');
  expect((await box.host('greet')).stdout).toBe('yours');
  expect(existsSync(join(box.home, '.local/bulkhead'))).toBe(false);
});

test("a setting that a command changed outlasts a restart, and a home that cannot take Bulkhead's still starts", async () => {
  await box.run('echo mine >> ~/.config/pnpm/rc; rm -rf ~/.pki ~/.config/yarn; touch ~/.pki ~/.config/yarn');
  await box.cli(['stop']);
  expect((await box.run('tail -n 1 ~/.config/pnpm/rc')).stdout).toBe('mine');
});
