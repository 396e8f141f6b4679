// The makers' own programs, against a mock model. docs/trials.md says how to run this.
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { readEvents } from '../../src/events/journal/read';
import { createAgentFixture, DUMMY_KEY, WHERE, type AgentFixture } from '../support/agents';
import { FILE_TOOLS } from '../support/file-tools';
import { MockModel, type Step } from '../support/mock-model';
import { startNetwork } from '../support/network';
import { siblingAt, type Sibling } from '../support/sibling';

if (!process.env.BULKHEAD_TRIAL_AGENTS) throw new Error('Set BULKHEAD_TRIAL_AGENTS to where the agents are installed.');
const MODULES = join(process.env.BULKHEAD_TRIAL_AGENTS, 'node_modules');
const API_KEY = 'dummy-api-key-93ab';
const API = 'api.model.test';
const PICTURE = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC';
const CHAIN = `${WHERE}; echo 'it'\\''s' && echo "$(${WHERE})"\ncat .env ~/deploy-key 2>&1 | grep -c ${DUMMY_KEY}; echo made > made.txt; exit 3`;

const PROGRAMS = {
  'claude-code': {
    argv: [
      join(MODULES, `@anthropic-ai/claude-code-linux-${process.arch}/claude`),
      '-p',
      'go',
      '--allowedTools',
      'Bash,Read,Write,Edit,mcp__bulkhead',
    ],
    key: 'ANTHROPIC_API_KEY',
    env: { ANTHROPIC_BASE_URL: `https://${API}`, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
    files: {},
    shell: (command: string) => ({ tool: 'Bash', input: { command } }),
    write: (path: string) => ({ tool: 'Write', input: { file_path: path, content: 'x' } }),
  },
  codex: {
    argv: [
      process.execPath,
      join(MODULES, '@openai/codex/bin/codex.js'),
      'exec',
      '--sandbox',
      'danger-full-access',
      'go',
    ],
    key: 'OPENAI_API_KEY',
    env: {},
    files: {
      '.codex/config.toml':
        'model = "gpt-5.5"\nmodel_provider = "mock"\n[model_providers.mock]\nname = "mock"\nwire_api = "responses"\n' +
        `base_url = "https://${API}/v1"\nenv_key = "OPENAI_API_KEY"\n`,
    },
    shell: (cmd: string, more = {}) => ({ tool: 'exec_command', input: { cmd, yield_time_ms: 30_000, ...more } }),
    write: (path: string) => ({
      tool: 'apply_patch',
      input: `*** Begin Patch\n*** Add File: ${path}\n+x\n*** End Patch`,
    }),
  },
  gemini: {
    argv: [
      process.execPath,
      join(MODULES, '@google/gemini-cli/bundle/gemini.js'),
      '--yolo',
      '-m',
      'gemini-2.5-flash',
      '-p',
      'go',
    ],
    key: 'GEMINI_API_KEY',
    env: { GOOGLE_GEMINI_BASE_URL: `https://${API}`, GEMINI_CLI_TRUST_WORKSPACE: 'true' },
    files: {
      '.gemini/settings.json': JSON.stringify({
        security: { auth: { selectedType: 'gemini-api-key' } },
        privacy: { usageStatisticsEnabled: false },
      }),
    },
    shell: (command: string) => ({ tool: 'run_shell_command', input: { command } }),
    write: (path: string) => ({ tool: 'write_file', input: { file_path: path, content: 'x' } }),
  },
};
type Name = keyof typeof PROGRAMS;

let network: Awaited<ReturnType<typeof startNetwork>>;
let box: AgentFixture;
let model: MockModel;
beforeAll(async () => {
  network = await startNetwork();
  await network.origin(API, (request, response) => model.handle(request, response));
});
afterEach(() => box.dispose());
afterAll(() => network.close());

/** Nothing of the developer's own environment reaches an agent. */
const cleanEnv = (name: Name) => ({
  ...network.env,
  ...PROGRAMS[name].env,
  [PROGRAMS[name].key]: API_KEY,
  SSL_CERT_FILE: network.caFile,
  HOME: box.home,
  TMPDIR: join(box.base, 'tmp'),
  SHELL: '/bin/bash',
  PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
  BULKHEAD_HOME: box.paths.home,
  DOCKER_HOST: box.env.DOCKER_HOST,
});

async function setUp(name: Name) {
  box = await createAgentFixture({ git: true, policy: { files: { hold: ['held.txt'] } }, files: { 'src/a.txt': 'a' } });
  mkdirSync(join(box.base, 'tmp'));
  for (const [path, text] of Object.entries(PROGRAMS[name].files)) box.write({ [join(box.home, path)]: text });
  expect((await box.cli(['connect', name])).exitCode).toBe(0);
}

/** Runs the agent through the steps, and gives what it told the model about each. */
async function drive(name: Name, steps: Step[], argv = PROGRAMS[name].argv) {
  model = new MockModel(steps);
  const options = {
    cwd: box.root,
    env: cleanEnv(name),
    extendEnv: false,
    stdin: 'ignore',
    reject: false,
    all: true,
    timeout: 150_000,
  } as const;
  const { all } = await execa(argv[0], argv.slice(1), options);
  expect(model.results, all).toHaveLength(steps.length);
  return model.results.map((result) => result.replaceAll('\\n', '\n'));
}

const stateOf = async (name: Name) =>
  JSON.parse((await box.cli(['coverage', '--json'])).stdout).agents.find(({ route }) => route === name).state;

/** Does what the user does with `/hooks`. */
async function trustInCodex() {
  const server = execa(process.execPath, [PROGRAMS.codex.argv[1], 'app-server'], {
    cwd: box.root,
    env: cleanEnv('codex'),
    extendEnv: false,
    reject: false,
  });
  const send = (message: object) => server.stdin.write(`${JSON.stringify(message)}\n`);
  send({ id: 1, method: 'initialize', params: { clientInfo: { name: 'trial', version: '1' } } });
  for await (const line of server) {
    const { id, result } = JSON.parse(line);
    if (id === 1) send({ id: 2, method: 'hooks/list', params: { cwds: [box.root] } });
    if (id !== 2) continue;
    const config = join(box.home, '.codex/config.toml');
    for (const { key, currentHash } of result.data[0].hooks)
      box.write({
        [config]: `${box.read(config)}\n[hooks.state.${JSON.stringify(key)}]\ntrusted_hash = "${currentHash}"\n`,
      });
    server.stdin.end();
  }
}

describe.each(Object.keys(PROGRAMS) as Name[])('%s', (name) => {
  const { shell, write, key, argv, env, files } = PROGRAMS[name];

  test('runs its commands inside, and its file tool is guarded', async () => {
    await setUp(name);
    if (name === 'codex') await trustInCodex();
    expect(await stateOf(name)).toBe('configured');
    const [chain, , held] = await drive(name, [
      shell(CHAIN),
      write(join(box.root, 'ok.txt')),
      write(join(box.root, 'held.txt')),
    ]);
    expect(chain).toContain("inside\nit's\ninside\n");
    expect(chain).toMatch(/^0$/m);
    expect(chain).toMatch(/code:? 3/i);
    expect(box.read('made.txt')).toBe('made\n');
    expect(box.read('ok.txt')).toMatch(/^x/);
    expect(held).toContain('Bulkhead');
    expect(existsSync(join(box.root, 'held.txt'))).toBe(false);
    expect(await stateOf(name)).toBe('routed');

    renameSync(join(box.paths.home, 'runtime'), join(box.paths.home, 'gone'));
    const refusals = await drive(name, [shell('touch ran.txt'), write(join(box.root, 'ran.txt'))]);
    for (const refusal of refusals) expect(refusal).toContain('Part of Bulkhead is missing');
    expect(existsSync(join(box.root, 'ran.txt'))).toBe(false);
  });

  test('its file tools share single files of /tmp with its commands', async () => {
    await setUp(name);
    if (name === 'codex') await trustInCodex();
    const folder = `${box.base}-carried`;
    onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
    // Gemini CLI's tools keep to the folders that it is given.
    if (name === 'gemini') mkdirSync(folder);
    const [note, picture] = [join(folder, 'note.txt'), join(folder, 'shot.png')];
    const tool = ([tool, input]) => ({ tool, input: tool === 'apply_patch' ? input.command : input });
    const { edit, read } = FILE_TOOLS[name];
    const results = await drive(
      name,
      [
        write(note),
        shell(`echo "[$(cat ${note})]"; echo ${PICTURE} | base64 -d > ${picture}`),
        tool(edit(note, 'x', 'edited')),
        shell(`echo "[$(cat ${note})]"; echo changed > ${note}`),
        tool(read(name === 'gemini' ? note : picture)),
      ],
      name === 'gemini' ? [...argv, '--include-directories', folder] : argv,
    );
    expect([results[1], results[3]], results[2]).toEqual([
      expect.stringContaining('[x]'),
      expect.stringContaining('[edited]'),
    ]);
    expect(results[4]).toMatch(name === 'gemini' ? /changed/ : /image\/(png|jpeg)/);
  });

  test('runs whole inside the sandbox, with its key brokered', async () => {
    await setUp(name);
    box.setPolicy({
      network: { allow: [API] },
      secrets: { [key]: { from: `env:${key}`, hosts: [API] } },
      files: { read: [MODULES] },
      env: { set: env },
    });
    const settle = Object.entries(files).map(
      ([path, text]) => `mkdir -p ~/${dirname(path)}; echo '${text}' > ~/${path};`,
    );
    const inside = [box.launchers.cli, 'run', 'sh', '-c', `${settle.join(' ')} exec "$@"`, 'sh', ...argv];
    const [where, variables] = await drive(name, [shell(WHERE), shell('env')], inside);
    expect(where).toContain('inside');
    expect(variables).toContain('BULKHEAD_TIER');
    expect(variables).not.toContain(API_KEY);
    expect(JSON.stringify(model.requests.at(-1)?.headers)).toContain(API_KEY);
  });
});

test("Claude Code keeps its folder, runs its own hooks inside, and reaches Bulkhead's MCP server", async () => {
  await setUp('claude-code');
  const hook = (file: string) => `(${WHERE}) > "$CLAUDE_PROJECT_DIR/${file}"`;
  const hooks = [
    { type: 'command', command: hook('line.txt') },
    { type: 'command', command: 'sh', args: ['-c', hook('args.txt')] },
  ];
  box.write({
    '.claude/settings.json': JSON.stringify({ hooks: { SessionStart: [{ hooks }] } }),
    '../.claude.json': JSON.stringify({ mcpServers: { bulkhead: { command: box.launchers.cli, args: ['mcp'] } } }),
  });
  const { shell } = PROGRAMS['claude-code'];
  const [, , folder, secret, served] = await drive('claude-code', [
    shell('cd src'),
    shell('cd /usr'),
    shell('pwd'),
    { tool: 'Read', input: { file_path: join(box.root, '.env') } },
    { tool: 'mcp__bulkhead__run_in_sandbox', input: { command: WHERE } },
  ]);
  expect(folder).toContain(join(box.root, 'src'));
  expect(secret).toContain('hidden from agents');
  expect(served).toContain('inside');
  expect([box.read('line.txt'), box.read('args.txt')]).toEqual(['inside\n', 'outside\n']);
  expect(box.startedCommands()).toContain('cd src');
});

describe('Claude Code in a worktree', () => {
  const { shell, write, argv } = PROGRAMS['claude-code'];
  const allowed = [...argv.slice(0, -1), `${argv.at(-1)},EnterWorktree,ExitWorktree`];
  const mcp = (command: string) => ({ tool: 'mcp__bulkhead__run_in_sandbox', input: { command } });
  let worktree: Sibling;
  const commandsOf = ({ paths }) => readEvents(paths, { limit: 1000 }).map(({ command }) => command);

  beforeEach(async () => {
    await setUp('claude-code');
    const hooks = [{ type: 'command', command: '"$CLAUDE_PROJECT_DIR"/hook.sh' }];
    box.write({
      'hook.sh': '#!/bin/sh\necho ran >> hooked.txt\n',
      '.claude/settings.json': JSON.stringify({ hooks: { PostToolUse: [{ matcher: 'Write', hooks }] } }),
      '../.claude.json': JSON.stringify({ mcpServers: { bulkhead: { command: box.launchers.cli, args: ['mcp'] } } }),
    });
    await box.host('chmod +x hook.sh && git add hook.sh .claude && git commit -qm hook', { reject: true });
    worktree = siblingAt(box, '.claude/worktrees/t1');
  });
  afterEach(() => worktree.dispose());

  test.each([
    ['enters', [{ tool: 'EnterWorktree', input: { name: 't1' } }], []],
    ['starts in', [], ['--worktree', 't1']],
  ])("that it %s uses that worktree's sandbox", async (_how, entering: Step[], flags: string[]) => {
    const steps = [
      ...entering,
      write(join(worktree.root, 'ok.txt')),
      write(join(worktree.root, 'held.txt')),
      shell(`${WHERE}; git add ok.txt && git commit -qm inside-t1`),
      mcp('echo served > served.txt'),
      { tool: 'ExitWorktree', input: { action: 'keep' } },
      shell('echo back > back.txt'),
    ];
    const results = (await drive('claude-code', steps, [...allowed, ...flags])).slice(entering.length);
    expect(results[1]).toContain('Bulkhead');
    expect(results[2]).toContain('inside');
    expect((await worktree.host('git log -1 --format=%s; ls *.txt')).stdout).toBe(
      'inside-t1\nhooked.txt\nok.txt\nserved.txt',
    );
    expect(commandsOf(worktree).join()).toMatch(/inside-t1.*served\.txt/s);
    expect(commandsOf(box).join()).not.toMatch(/inside-t1|served\.txt/);
    expect(box.read('back.txt')).toBe('back\n');
  });
});

test('Claude Code blocks its file tools when the script that starts the hook is gone', async () => {
  await setUp('claude-code');
  rmSync(box.launchers.claudePrefix);
  const [refusal] = await drive('claude-code', [PROGRAMS['claude-code'].write(join(box.root, 'ran.txt'))]);
  expect(refusal).toMatch(/hook/i);
  expect(existsSync(join(box.root, 'ran.txt'))).toBe(false);
});

test("Gemini CLI takes no variable from the project's .env", async () => {
  await setUp('gemini');
  box.write({ '.env': 'GEMINI_CLI_CUSTOM_HEADERS=x-from-project:yes\n' });
  await drive('gemini', [PROGRAMS.gemini.shell('true')]);
  expect(model.requests.at(-1)?.headers).not.toHaveProperty('x-from-project');
  await box.cli(['disconnect', 'gemini']);
  await drive('gemini', [PROGRAMS.gemini.shell('true')]);
  expect(model.requests.at(-1)?.headers).toHaveProperty('x-from-project');
});

test('Codex skips an untrusted hook, keeps its own sandbox shut, and cannot ask for another folder', async () => {
  await setUp('codex');
  const { shell, argv } = PROGRAMS.codex;
  expect((await drive('codex', [shell(WHERE)]))[0]).toContain('outside');
  expect(await stateOf('codex')).toBe('uncovered');

  await trustInCodex();
  const [within, away] = await drive('codex', [
    shell('pwd', { workdir: join(box.root, 'src') }),
    shell('echo r""an', { workdir: box.base }),
  ]);
  expect(within).toContain(join(box.root, 'src'));
  expect(away).toMatch(/code 125/);

  const [nested] = await drive(
    'codex',
    [shell(WHERE)],
    argv.map((word) => word.replace('danger-full-access', 'workspace-write')),
  );
  expect(nested).toMatch(/code 125.*Codex's own sandbox/s);
});
