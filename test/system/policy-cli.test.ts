import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createFixture } from '../support/fixture';

const FILE = '.bulkhead/policy.jsonc';

test('init proposes presets, which wait for approval and are then named by explain', async () => {
  const env = { npm_config_registry: 'https://registry.test/' };
  const box = await createFixture({ files: { 'package.json': '{}' }, env });
  const explain = (...words: string[]) => box.cli(['policy', 'explain', ...words]);
  expect((await box.cli(['policy', 'init'])).stderr).toContain('presets for npm');
  const written = box.read(FILE);
  expect(box.read('.bulkhead/.npmignore')).toBe('*\n');
  expect(await box.cli(['policy', 'init'])).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('exists') });
  expect(box.read(FILE)).toBe(written);

  expect(await explain('https://registry.test/ms')).toMatchObject({
    stdout: 'blocked: registry.test is not on the allow list',
    stderr: expect.stringContaining('bulkhead allow --preset npm'),
  });
  expect(await box.cli(['policy', 'approve'])).toMatchObject({
    exitCode: 125,
    stderr: expect.stringContaining('--yes'),
  });
  const pending = await box.cli(['policy', 'check']);
  expect(JSON.parse(pending.stdout).network.presets).toEqual([]);
  expect(pending.stderr).toContain('Allow downloads from your npm registry');

  expect((await box.cli(['policy', 'approve', '--yes'])).exitCode).toBe(0);
  expect((await explain('https://registry.test/ms')).stdout).toContain('allowed by the npm preset');
  expect(JSON.parse((await explain('--json', 'PUT', 'https://registry.test/ms')).stdout).code).toBe(
    'method-not-allowed',
  );
});

test('a misspelt key is named with its place and a suggestion, and nothing runs', async () => {
  const box = await createFixture({ files: { [FILE]: '{\n  "files": { "denyread": ["keys"] }\n}' } });
  for (const args of [
    ['run', '--', 'touch', 'ran'],
    ['policy', 'check'],
    ['policy', 'check', FILE],
    ['policy', 'approve', '--yes'],
  ]) {
    const { exitCode, stdout, stderr } = await box.cli(args);
    expect({ exitCode, stdout }).toEqual({ exitCode: 125, stdout: '' });
    expect(stderr).toContain('policy.jsonc:2:14: files.denyread: Unknown key. Did you mean "hide"?');
  }
  expect(existsSync(join(box.root, 'ran'))).toBe(false);
});

test('import prints a policy that check accepts, and lists the rest on stderr as text', async () => {
  const settings = { network: { allowedDomains: ['A.test'], allowUnixSockets: [], '\x1b[2J': 1 } };
  const box = await createFixture({
    files: { 'srt.json': Buffer.from(`\ufeff${JSON.stringify(settings)}`, 'utf16le') },
  });
  const { stdout, stderr } = await box.cli(['policy', 'import', 'srt.json']);
  expect(stderr).toMatch(/Not carried over:\n.*sockets.*\n.*allowUnixSockets\n.*no such setting\.\n.*\\x1b\[2J/);
  box.write({ 'imported.json': String(stdout) });
  expect(JSON.parse((await box.cli(['policy', 'check', 'imported.json'])).stdout).network.allow).toEqual(['a.test']);
});
