import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { npm } from '../../../src/network/presets/npm';

test("npm inside gets the user's habits, and nothing else of their settings", () => {
  const home = mkdtempSync(join(tmpdir(), 'bh-npm-'));
  onTestFinished(() => rmSync(home, { recursive: true }));
  const settings = ['save-exact=true', 'fund = false', 'audit=${TOKEN}', '//a.test/:_authToken=abc', 'prefix=/opt'];
  writeFileSync(join(home, '.npmrc'), settings.join('\r\n'));
  const paths = workspacePaths(join(home, 'project'), join(home, 'state'));
  const { env, files } = npm.settings({ env: { HOME: home, TOKEN: 'dummy-token-1234' }, paths });
  expect(env.NPM_CONFIG_USERCONFIG).toBe(join(home, '.config/bulkhead/npmrc'));
  expect(files['.config/bulkhead/npmrc']).toBe('save-exact=true\nfund=false\n');
});
