import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { bypassIn } from '../../../src/agents/catalog';
import { connectionPlan } from '../../../src/agents/connect';
import { agentCoverage, type Coverage } from '../../../src/agents/coverage';
import type { AgentName } from '../../../src/agents/names';
import { installRuntime, runtimeFault } from '../../../src/agents/runtime';
import { markSeen, seenFolder } from '../../../src/agents/last-used';
import { applyPlan } from '../../../src/agents/settings/store';
import { workspacePaths } from '../../../src/base/paths';
import { homeFile } from '../../../src/base/state-file';
import { protectionOf } from '../../../src/extension/agents/protection';

const top = mkdtempSync(join(tmpdir(), "bulkhead coverage's-"));
afterAll(() => rmSync(top, { recursive: true }));

function setUp() {
  const base = mkdtempSync(join(top, 'case-'));
  const write = (path: string, text: string) => {
    mkdirSync(dirname(join(base, path)), { recursive: true });
    writeFileSync(join(base, path), text);
  };
  const env = {
    HOME: base,
    BULKHEAD_HOME: join(base, 'state'),
    PATH: join(base, 'bin'),
    GEMINI_CLI_SYSTEM_SETTINGS_PATH: join(base, 'system.json'),
  };
  const paths = workspacePaths(join(base, 'project'), env.BULKHEAD_HOME);
  for (const name of ['cli', 'shim', 'hook', 'extension'])
    write(`dist/${name}.js`, `console.log('${name}', ...process.argv.slice(2))`);
  const install = () => installRuntime(paths.home, join(base, 'dist'));
  return {
    base,
    paths,
    env,
    write,
    install,
    connect: (agent: AgentName) => (install(), applyPlan(paths.home, connectionPlan(agent, env))),
    see(agent: AgentName, when = new Date(Date.now() + 1000)) {
      markSeen(paths, agent);
      utimesSync(join(seenFolder(paths), agent), when, when);
    },
    of: (agent: AgentName) => agentCoverage(paths, env).find(({ route }) => route === agent),
  };
}

describe('the launchers', () => {
  const run = (program: string, ...args: string[]) =>
    spawnSync(program, args, { env: { PATH: '/nowhere', NODE_OPTIONS: '--require=/nowhere' }, encoding: 'utf8' });

  test.each([
    ['a newer version that was built earlier stays', { buildVersion: '9.0.0', buildTime: -1 }, 'first'],
    ['an older version that was built later goes', { buildVersion: '0.0.0-beta', buildTime: 9 }, 'the second'],
    ['a later build of the same version stays', { buildTime: 9 }, 'first'],
  ])('%s', (_, installed, runs) => {
    const { paths, install, write } = setUp();
    write('dist/shim.js', "console.log('first')");
    install();
    const record = homeFile<object>(paths.home, 'runtime');
    record.write({ ...record.read(), ...installed });
    write('dist/shim.js', "console.log('the second')");
    expect(run(install().run).stdout).toBe(`${runs}\n`);
  });

  test('need no PATH, outlive the build that they came from, and follow an update', () => {
    const { base, install, write } = setUp();
    const shim = install().bash('tasks');
    rmSync(join(base, 'dist/shim.js'));
    expect(run(shim, '-c', 'a b').stdout).toBe('shim tasks -c a b\n');
    write('dist/shim.js', "console.log('new')");
    expect(install().bash('tasks')).toBe(shim);
    expect(run(shim).stdout).toBe('new\n');
  });

  test('refuse when the copy is gone, which is noticed and repaired', () => {
    const { install, paths } = setUp();
    const launchers = install();
    const [copy] = readdirSync(join(paths.home, 'runtime'));
    expect(readdirSync(join(paths.home, 'runtime', copy))).not.toContain('extension.js');
    rmSync(join(paths.home, 'runtime'), { recursive: true });
    expect(run(launchers.bash(), '-c', 'echo ran')).toMatchObject({ status: 125, stdout: '' });
    expect(run(launchers.hook, 'codex')).toMatchObject({ status: 2, stderr: expect.stringContaining('missing') });
    expect(runtimeFault(paths.home)).toMatch(/not fully installed/);
    install();
    expect(runtimeFault(paths.home)).toBeUndefined();
  });

  test.each(['process.exit(1)', 'process.exit(0)', 'console.log("a warning\\n{}")'])(
    'turn a hook that does %s into status 2, with a reason',
    (code) => {
      const { install, write } = setUp();
      write('dist/hook.js', code);
      expect(run(install().hook, 'codex')).toMatchObject({ status: 2, stderr: expect.stringContaining('blocked') });
    },
  );
});

describe('coverage', () => {
  test('goes from not found to routed, and an older command is no evidence', () => {
    const { of, write, connect, see } = setUp();
    expect(of('gemini')).toBeUndefined();
    write('bin/gemini', '');
    expect(of('gemini')).toMatchObject({ state: 'uncovered', connected: false });
    see('gemini', new Date(0));
    connect('gemini');
    expect(of('gemini')?.state).toBe('configured');
    see('gemini');
    expect(of('gemini')).toMatchObject({ state: 'routed', lastSeen: expect.any(String) });
  });

  test.each([
    [
      'claude-code',
      'project/.claude/settings.json',
      '{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}',
      /another CLAUDE_CODE/,
    ],
    ['claude-code', '.claude/settings.json', '{}', /changed or removed/],
    ['claude-code', '.claude/settings.json', '{', /cannot read/],
    ['claude-code', 'state/bin/bulkhead-prefix', 'exec sh -c "$1"', /missing or was changed/],
    [
      'gemini',
      'project/.gemini/settings.json',
      '{"hooksConfig": {"disabled": ["bulkhead"]}}',
      /turns Bulkhead's hook off/,
    ],
    ['gemini', '.gemini/trustedFolders.json', '{"/": "DO_NOT_TRUST"}', /does not trust/],
    ['gemini', 'project/.gemini/settings.json', '{"advanced": {"ignoreLocalEnv": false}}', /project's .env/],
    ['gemini', 'system.json', '{"hooksConfig": {"enabled": false}}', /turns Bulkhead's hook off/],
    ['codex', '.codex/config.toml', '', /trust it/],
    ['codex', '.codex/config.toml', 'features.hooks = false', /turned off/],
  ] as const)('%s is not covered once %s is %j', (agent, file, text, why) => {
    const { of, write, connect, see } = setUp();
    connect(agent);
    see(agent);
    write(file, text);
    expect(of(agent)).toMatchObject({ state: 'uncovered', connected: true, reason: expect.stringMatching(why) });
  });

  test("a command from before the agent's settings were edited is no evidence", () => {
    const { of, base, connect, see } = setUp();
    connect('cursor');
    see('cursor');
    const later = new Date(Date.now() + 60_000);
    utimesSync(join(base, '.cursor/hooks.json'), later, later);
    expect(of('cursor')?.state).toBe('configured');
  });

  test.each([
    ['claude-code', '.claude/settings.json'],
    ['codex', '.codex/hooks.json'],
  ] as const)('%s ignores a file with a comment, so that is refused, and noticed later', (agent, file) => {
    const { of, base, write, connect } = setUp();
    for (const text of ['// mine\n{}', '{"a": 1,}']) {
      write(file, text);
      expect(() => connect(agent)).toThrow(/ignores all of it/);
      expect(readFileSync(join(base, file), 'utf8')).toBe(text);
    }
    write(file, '{}');
    connect(agent);
    write(file, `// mine\n${readFileSync(join(base, file), 'utf8')}`);
    expect(of(agent)).toMatchObject({ state: 'uncovered', reason: expect.stringMatching(/ignores all of it/) });
  });

  test('warns of skipped approvals until the agent is routed', () => {
    const { of, write, connect, see } = setUp();
    write('.claude/settings.json', '{"permissions": {"defaultMode": "bypassPermissions"}}');
    expect(of('claude-code')?.warning).toMatch(/bypassPermissions.*protects nothing/);
    connect('claude-code');
    see('claude-code');
    expect(of('claude-code')?.warning).toBeUndefined();
  });

  test("says that Claude Code's own hooks and servers move into the sandbox", () => {
    const { of, write, connect } = setUp();
    write('.claude/settings.json', '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say"}]}]}}');
    write('project/.mcp.json', '{"mcpServers": {"a": {"command": "a"}, "b": {"url": "https://b.test"}}}');
    connect('claude-code');
    expect(of('claude-code')?.notes.join()).toContain('1 hook and 1 local MCP server run in the sandbox');
  });

  test('names an agent that has no route', () => {
    const { write, paths, env } = setUp();
    write('bin/aider', '');
    expect(agentCoverage(paths, env)).toMatchObject([{ title: 'Aider', state: 'uncovered' }]);
  });

  test.each([
    ['A=1 /opt/claude -p hi --dangerously-skip-permissions', 'claude-code'],
    ['codex -a never', 'codex'],
    ['gemini -y', 'gemini'],
    ['gemini --yolo-free', undefined],
    ['bulkhead run claude --dangerously-skip-permissions', undefined],
  ])('%s skips approvals for %s', (line, agent) => expect(bypassIn(line)?.agent).toBe(agent));
});

describe('the status bar', () => {
  const route = (name: string, state: string, more = {}) =>
    ({ route: name, title: name, state, connected: true, reason: 'Why.', notes: [], gaps: [], ...more }) as Coverage;
  const unconnected = route('codex', 'uncovered', { connected: false });

  test.each([
    ['off', [unconnected]],
    ['unverified', [route('vscode', 'configured'), route('tasks', 'routed')]],
    ['protected', [route('vscode', 'routed'), unconnected]],
    ['unverified', [route('vscode', 'routed'), { ...unconnected, warning: 'It skips approvals.' }]],
    ['broken', [route('vscode', 'routed'), route('tasks', 'uncovered')]],
  ])('says %s (%#)', (state, coverage) => expect(protectionOf(coverage).state).toBe(state));

  test('names what is not covered', () => {
    expect(protectionOf([route('vscode', 'routed'), unconnected]).details).toContain('Not protected: codex.');
  });
});
