// Opens what `scripts/release/record.ts` had each release store. Every test starts from that state as it was left.
import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { PINNED } from '../../scripts/release/pinned';
import { restoreSnapshot } from '../../scripts/release/snapshot';
import { projectRecord } from '../../src/base/project-record';
import { createAgentFixture, WHERE, type AgentFixture } from '../support/agents';
import { CLI } from '../support/fixture';

/** No release's code is committed, so this build stands in for the copy that its shim runs, unless one is named. */
const SHIM_DIST = process.env.BULKHEAD_TEST_RELEASED_DIST ?? dirname(CLI);

describe.each(readdirSync(PINNED))('state that %s wrote', (version) => {
  const snapshot = JSON.parse(readFileSync(join(PINNED, version, 'state.json'), 'utf8'));
  let box: AgentFixture;

  beforeEach(async () => {
    box = await createAgentFixture();
    restoreSnapshot(snapshot, box.base);
  });
  afterEach(() => box.dispose());

  function printed({ exitCode, stdout, stderr }) {
    expect(exitCode, stderr).toBe(0);
    return stdout;
  }
  const cli = async (...args: string[]) => printed(await box.cli(args));
  const json = async (...args: string[]) => JSON.parse(await cli(...args));
  const git = async (line: string) => printed(await box.host(`git ${line}`));
  const exists = (path: string) => existsSync(join(box.root, path));
  const held = async () => (await json('changes', '--json')).map(({ path, change }) => `${change} ${path}`).sort();

  test("keeps the user's policies and the approval in force, and what was not approved waiting", async () => {
    expect(await json('policy', 'check')).toMatchObject({ tier: 'process', limits: { processes: 300 } });
    const decide = async (name: string) =>
      JSON.parse((await box.cli(['policy', 'explain', '--json', `https://${name}.example.test/`])).stdout).allowed;
    expect(await Promise.all(['approved', 'granted', 'waiting'].map(decide))).toEqual([true, true, false]);
    expect((await json('status', '--json')).pending).toMatchObject([
      { description: expect.stringContaining('waiting.example.test') },
    ]);
  });

  test('lists, shows and applies held files and a held commit', async () => {
    expect(await held()).toEqual(['added .envrc', 'modified .git', 'modified .vscode/tasks.json']);
    const shown = await cli('changes');
    expect(shown).toContain('-{ "tasks": [] }\n+{ "tasks": [1] }');
    expect(shown).toContain('+export A=1');
    expect(shown).toContain('Add a task');
    expect(await git('log --format=%s')).toBe('first');

    await cli('apply');
    expect(box.read('.envrc')).toBe('export A=1\n');
    expect(box.read('.vscode/tasks.json')).toBe('{ "tasks": [1] }\n');
    expect(await git('log --format=%s')).toBe('Add a task\nfirst');
    expect(await git('show HEAD:.vscode/tasks.json')).toBe('{ "tasks": [1] }');
    await git('fsck --strict');
    expect(await held()).toEqual([]);
  });

  test('learns whose state it is', async () => {
    await cli('history');
    expect(projectRecord(box.paths).read()?.root).toBe(box.root);
  });

  test('shows and undoes what a command changed', async () => {
    const entries = await json('history', '--json');
    expect(entries).toMatchObject([{ command: expect.stringContaining('echo second'), total: 3 }]);
    expect(await cli('history', entries[0].id)).toContain('-first\n+second');

    await cli('undo', entries[0].id);
    expect([box.read('notes.txt'), box.read('old.txt'), exists('new.txt')]).toEqual(['first\n', 'old\n', false]);
  });

  test("lands the work that only the copy has, keeps the sandbox's home, and goes on holding", async () => {
    expect(await box.cli(['reset'])).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('would lose') });
    expect([box.read('draft.txt'), exists('late.txt')]).toEqual(['draft\n', false]);

    expect(printed(await box.run('cat ~/.cache/kept .envrc; git log -1 --format=%s'))).toBe(
      'cached\nexport A=1\nAdd a task',
    );
    // A deletion that nobody saw is not passed on.
    expect(['draft.txt', 'late.txt', 'scrap.txt'].map(box.read)).toEqual(['finished\n', 'late\n', 'scrap\n']);
    expect(await held()).toEqual(['added .envrc', 'modified .git', 'modified .vscode/tasks.json']);
    expect(exists('.envrc')).toBe(false);
  });

  test('reads the alerts and the journal, and carries its chain on', async () => {
    const events = async () => (await cli('events', '--json')).split('\n').map((line) => JSON.parse(line));
    const before = await events();
    const stored = snapshot.find(({ path }) => path.includes('/journal/')).text;
    expect(before.map(({ seq }) => seq)).toEqual([...stored.matchAll(/"seq":([1-9]\d*)/g)].map(([, seq]) => +seq));
    expect(before).toContainEqual(
      expect.objectContaining({ kind: 'secret', code: 'decoy-read', severity: 'serious', path: '~/.ssh/id_rsa' }),
    );
    expect(await box.client.call('alerts.list')).toContainEqual(
      expect.objectContaining({
        severity: 'serious',
        verdict: 'held',
        what: expect.stringMatching(/^\.envrc was added/),
      }),
    );

    await cli('run', 'true');
    await cli('stop');
    const after = await events();
    expect(after.slice(0, before.length)).toEqual(before);
    expect(after.length).toBeGreaterThan(before.length);
    expect(await cli('events', '--check')).toContain(`The chain is whole: ${after.length} events`);
  });

  test("runs connected agents' commands inside, before and after the shim is renewed, and disconnects them", async () => {
    const { copy } = JSON.parse(box.read(join(box.paths.home, 'agents/runtime.json')));
    cpSync(SHIM_DIST, join(box.paths.home, 'runtime', copy), { recursive: true });
    const files = ['../.claude/settings.json', '../.codex/hooks.json'];
    const settings = files.map(box.read);
    const [claude, codex] = settings.map((text) => JSON.parse(text));

    async function expectRouted() {
      const input = JSON.stringify({ cwd: box.root, tool_name: 'Bash', tool_input: { command: WHERE } });
      const answer = printed(await box.spawn('sh', ['-c', codex.hooks.PreToolUse[0].hooks[0].command], { input }));
      const line = JSON.parse(answer).hookSpecificOutput.updatedInput.command;
      expect(printed(await box.spawn('bash', ['-c', line]))).toBe('inside');
      expect(printed(await box.spawn(claude.env.CLAUDE_CODE_SHELL_PREFIX, [WHERE]))).toBe('inside');
      expect(printed(await box.spawn(join(box.paths.home, 'shells/any/bash'), ['-c', WHERE]))).toBe('inside');
    }

    await cli('run', 'true');
    await expectRouted();
    expect(await cli('coverage', '--json')).not.toContain('changed or removed');
    await cli('connect', 'codex');
    await expectRouted();
    // Codex would skip an entry that had changed.
    expect(JSON.parse(box.read(files[1])).hooks.PreToolUse[0]).toEqual(codex.hooks.PreToolUse[0]);

    for (const agent of ['claude-code', 'codex']) await cli('disconnect', agent);
    expect(box.read(files[0])).toBe('{\n\t"model": "mine"\n}\n');
    expect(exists(files[1])).toBe(false);
  });
});
