import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createAgentFixture, DUMMY_KEY, WHERE, type AgentFixture } from '../support/agents';
import { withoutJailNote } from '../support/fixture';

let box: AgentFixture;
beforeAll(async () => {
  box = await createAgentFixture({ name: "café's app", files: { 'src/a.txt': 'a' }, env: { BLAND: DUMMY_KEY } });
  expect((await box.cli(['connect', 'claude-code'])).exitCode).toBe(0);
});
afterAll(() => box.dispose());

test('`-c LINE` runs inside, in the same folder, with clean stdio and its own status', async () => {
  const line = `${WHERE}; pwd; cat; cat ../.env ~/deploy-key 2>&1 | grep -c ${DUMMY_KEY}; echo "[$BLAND]" >&2; exit 7`;
  const cwd = join(box.root, 'src');
  const result = await box.spawn(box.launchers.bash(), ['--workspace', box.root, '-c', line], {
    cwd,
    input: 'typed\n',
  });
  expect(result).toMatchObject({ exitCode: 7, stdout: `inside\n${cwd}\ntyped\n0` });
  expect(withoutJailNote(result.stderr).replace(/\nbulkhead: \.env was read with a placeholder.*/, '')).toBe('[]');
});

test('as a prefix it carries `cd` over, but never to a folder outside the workspace', async () => {
  const file = join(box.base, 'claude-1f-cwd');
  const prefixed = (command: string) =>
    box.spawn(box.launchers.claudePrefix, [
      `source /gone/shell-snapshots/s.sh && eval '${command}' < /dev/null && pwd -P >| ${file}`,
    ]);

  expect(await prefixed('cd /usr')).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('starts in') });
  expect(existsSync(file)).toBe(false);
  expect(await prefixed('cd src && cat a.txt')).toMatchObject({ exitCode: 0, stdout: 'a', stderr: '' });
  expect(box.read(file)).toBe(`${box.root}/src\n`);
  await expect.poll(box.startedCommands).toContain('cd src && cat a.txt');
});
