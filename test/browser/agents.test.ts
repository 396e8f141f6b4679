import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { createAgentFixture, DUMMY_KEY, WHERE, type AgentFixture } from '../support/agents';
import { describeInEditor } from '../support/editor-suite';
import { click, until, type Editor } from '../support/vscode';

const PROBE = `#!/bin/sh
${WHERE}
cat .env ~/deploy-key saved.txt
echo "mode=$MODE"
curl -sS "https://$1.test/"
`;
const probeInto = (name: string) => `sh probe.sh ${name} > ${name}.out 2>&1; exit 3`;

const TASKS = [
  { label: 'shell', type: 'shell', command: probeInto('shell'), options: { env: { MODE: 'test' } } },
  { label: 'away', type: 'shell', command: 'touch away.out', options: { cwd: '${workspaceFolder}/..' } },
  { label: 'first', type: 'shell', command: 'echo', args: ['a  b', '>', 'first.out'] },
  {
    label: 'process',
    type: 'process',
    command: 'sh',
    args: ['-c', `(${WHERE}; echo $MODE) > process.out`],
    options: { env: { MODE: 'p' } },
    dependsOn: 'first',
  },
  {
    label: 'own',
    type: 'bulkhead',
    command: `(${WHERE}) > own.out; echo "probe.sh(1,1): error TS1: matched"`,
    problemMatcher: '$tsc',
  },
];

describeInEditor('agents in the editor', (openEditor) => {
  let box: AgentFixture;
  let editor: Editor;
  let settingsFile: string;
  let settingsBefore: string;

  beforeAll(async () => {
    box = await createAgentFixture({
      policy: { network: { unlisted: 'block' }, env: { set: { NPM_CONFIG_UPDATE_NOTIFIER: 'false' } } },
      files: {
        'probe.sh': PROBE,
        'saved.txt': '',
        'package.json': JSON.stringify({ scripts: { probe: probeInto('npm') } }),
        '.vscode/tasks.json': JSON.stringify({ version: '2.0.0', tasks: TASKS }),
      },
    });
    editor = await openEditor(box, {
      settings: { 'chat.disableAIFeatures': false, 'chat.tools.terminal.enableAutoApprove': false },
      extensions: [join(import.meta.dirname, 'fixtures/chat-agent')],
      // A list draws only the rows in sight, and Coverage has one for each agent that this machine has.
      viewport: { width: 1400, height: 1500 },
    });
    settingsFile = join(editor.folder, 'data/User/settings.json');
    settingsBefore = readFileSync(settingsFile, 'utf8').replace(/\n}\s*$/, ', // mine\n  /* last */\n}');
    writeFileSync(settingsFile, settingsBefore);
  });

  const protection = () =>
    editor.evaluate((api) =>
      Object.values(api.extensions.getExtension('bulkhead.bulkhead').exports.status().protection).join(': '),
    );

  /** Has the chat call a tool, and allows it as the user would. */
  async function callTool(name: string, input: object) {
    const result = editor.command('test.callTool', name, input);
    const allow = editor.page.locator('.interactive-session').getByRole('button', { name: /^Allow/ });
    await Promise.race([result, click(allow.first())]);
    return (await result) as string;
  }
  const runInTerminal = (command: string) =>
    callTool('run_in_terminal', {
      command,
      explanation: 'A test',
      goal: 'A test',
      isBackground: false,
      mode: 'sync',
      timeout: 120_000,
    });

  async function save(text: string) {
    await editor.evaluate(
      async (api, path, text) => {
        const document = await api.workspace.openTextDocument(path);
        const edit = new api.WorkspaceEdit();
        edit.replace(document.uri, new api.Range(0, 0, 9, 0), `${text}\n`);
        await api.workspace.applyEdit(edit);
        await document.save();
      },
      join(box.root, 'saved.txt'),
      text,
    );
  }

  /** Runs a task as "Run Task" does, or by a command of Bulkhead's, and gives its exit status. */
  const runTask = (name: string, command?: string) =>
    editor.evaluate(
      async (api, name, command) => {
        // VS Code leaves out the tasks of a provider that takes over five seconds.
        let task;
        while (!task) task = (await api.tasks.fetchTasks()).find((each) => each.name === name);
        const ended = new Promise((settle) => {
          api.tasks.onDidEndTaskProcess(({ execution, exitCode }) => execution.task.name === name && settle(exitCode));
        });
        if (command) await api.commands.executeCommand(command, name);
        else await api.tasks.executeTask(task);
        return ended;
      },
      name,
      command,
    );

  async function expectContained(output: string, name: string) {
    expect(output).toMatch(/^inside/m);
    expect(output).toContain(`saved for ${name}`);
    expect(output).not.toContain(DUMMY_KEY);
    await editor.row(await editor.view('bulkhead.blocked', 'Blocked network attempts'), `${name}.test`).waitFor();
    await box.client.call('network.dismiss', {});
  }

  const outsideAlerts = () => box.events().filter(({ code }) => code === 'task-outside');

  test("before protection, the agent's terminal is on the host and the status says so", async () => {
    expect(await runInTerminal(`${WHERE}; cat .env`)).toMatch(new RegExp(`outside\\s+KEY=${DUMMY_KEY}`));
    expect(await protection()).toMatch(/^off/);
  });

  test('protecting shows its changes first, and is not yet called protected', async () => {
    await editor.palette('Bulkhead: Protect Agent Terminals');
    const shown = await editor.dialog.innerText();
    expect(shown).toContain('data/User/settings.json');
    expect(shown).toContain('closes 1 agent terminal');
    expect(readFileSync(settingsFile, 'utf8')).toBe(settingsBefore);
    await editor.screenshot('agents-protect');
    await editor.clickDialog('Protect');
    await expect.poll(protection).toMatch(/^unverified/);
    expect(readFileSync(settingsFile, 'utf8'), "the user's longer wait").toContain('timeout": 60000');
  });

  test("VS Code's own run_in_terminal runs inside", async () => {
    await save('saved for agent');
    const output = await runInTerminal('sh probe.sh agent; echo made > made.txt; (exit 3)');
    expect(box.read('made.txt')).toBe('made\n');
    // In 1.139 the tool leaves the status out of its result, with a shell on the host too.
    if (!(await editor.evaluate((api) => api.version)).startsWith('1.139'))
      expect(output).toMatch(/exited with code 3/);
    await expectContained(output, 'agent');
    await expect.poll(protection).toMatch(/^protected/);
    await editor.row(await editor.view('bulkhead.coverage', 'Coverage'), /VS Code's agent\s*protected/).waitFor();
    await editor.screenshot('agents-coverage');
  });

  test.each([
    ['shell', 'shell', 'mode=test'],
    ['npm', 'probe', 'mode='],
  ])('a task of type %s runs inside', async (name, label, variable) => {
    await save(`saved for ${name}`);
    expect(await runTask(label)).toBe(3);
    await expectContained(box.read(`${name}.out`), name);
    expect(box.read(`${name}.out`)).toContain(variable);
  });

  test('a task whose folder is outside the workspace is refused', async () => {
    expect(await runTask('away')).toBe(125);
    expect(existsSync(join(box.home, 'away.out'))).toBe(false);
  });

  test('a `bulkhead` task runs inside, with its problem matcher', async () => {
    expect(await runTask('own')).toBe(0);
    expect(box.read('own.out')).toBe('inside\n');
    const problems = () =>
      editor.evaluate((api) =>
        api.languages.getDiagnostics().flatMap(([, each]) => each.map(({ message }) => message)),
      );
    await expect.poll(problems).toContain('matched');
  });

  test('"Run Task in Sandbox" takes in a process task, which otherwise raises an alert', async () => {
    expect(await runTask('process', 'bulkhead.runTask')).toBe(0);
    expect([box.read('first.out'), box.read('process.out')]).toEqual(['a  b\n', 'inside\np\n']);
    expect(outsideAlerts()).toEqual([]);

    await runTask('process');
    expect(box.read('process.out')).toBe('outside\np\n');
    await expect
      .poll(outsideAlerts)
      .toMatchObject([{ severity: 'serious', reason: expect.stringContaining('"process"') }]);
    await editor.notification(/outside the sandbox/);
    await editor.command('notifications.clearAll');
  });

  test('the language-model tool runs inside', async () => {
    expect(await callTool('bulkhead_run_in_sandbox', { command: `${WHERE}; exit 5` })).toMatch(
      /^Exit status 5\.\nstdout:\ninside/,
    );
  });

  test('VS Code starts the MCP server, and lists its tools', async () => {
    await editor.begin('workbench.mcp.startServer', '*');
    const tools = () => editor.evaluate((api) => api.lm.tools.map(({ name }) => name));
    await expect.poll(tools).toContainEqual(expect.stringMatching(/^mcp_.*run_in_sandbox$/));
  });

  test('another extension can run a command, and hears of it', async () => {
    const outcome = await editor.evaluate(async (api, line) => {
      const bulkhead = api.extensions.getExtension('bulkhead.bulkhead').exports;
      const heard = new Promise((settle) => bulkhead.onEvent((event) => event.command === line && settle(event)));
      return { run: await bulkhead.run(line), event: await heard, status: bulkhead.status() };
    }, `${WHERE}; exit 6`);
    expect(outcome).toMatchObject({
      run: { status: 6, stdout: 'inside\n', truncated: false },
      event: { kind: 'command', workspace: box.root },
      status: { state: 'running', tier: box.tier },
    });
  });

  test('a command runs outside only after a decision on that exact command', async () => {
    const line = `(${WHERE}; echo '\${workspaceFolder} 100%') >> host.out`;
    await editor.begin('bulkhead.runOutside', line);
    expect(await editor.dialog.innerText()).toContain(line);
    await editor.dialog.locator(':focus').press('Enter');
    await editor.dialog.waitFor({ state: 'hidden' });

    await editor.confirm('Run Outside the Sandbox', 'bulkhead.runOutside', line);
    await expect.poll(() => editor.terminalText()).toContain('Finished with status 0');
    expect(box.read('host.out')).toBe('outside\n${workspaceFolder} 100%\n');
    await expect
      .poll(() => box.events().filter(({ code }) => code === 'ran-outside'))
      .toMatchObject([{ command: line }]);
  });

  test('a workspace setting that points the terminal elsewhere ends "protected"', async () => {
    await editor.setSetting('chat.tools.terminal.terminalProfile.linux', { path: '/bin/bash' }, 'workspace');
    await expect.poll(protection).toMatch(/^broken.*workspace's settings point/);
    await expect.poll(() => editor.statusItem().innerText()).toContain('agents exposed');
    await editor.view('bulkhead.coverage', 'Coverage');
    await editor.screenshot('agents-broken');
    await editor.setSetting('chat.tools.terminal.terminalProfile.linux', null, 'workspace');
    await expect.poll(protection).toMatch(/^protected/);
  });

  test("Cline's terminals go in through the default profile, and one that names a shell is flagged", async () => {
    await editor.confirm('Protect', 'bulkhead.connectAgent', 'cline');
    const coverage = await editor.view('bulkhead.coverage', 'Coverage');
    await editor.row(coverage, /Cline.*set up, not used/).waitFor();
    const open = (shellPath?: string) =>
      editor.evaluate(
        (api, shellPath) =>
          api.window.createTerminal({ shellPath: shellPath ?? undefined, env: { CLINE_ACTIVE: 'true' } }).show(),
        shellPath,
      );

    await until('the new default profile', () =>
      editor.evaluate(async (api, shim) => api.env.shell === shim, box.launchers.bash()),
    );
    await open();
    await editor.row(coverage, /Cline\s*protected/).waitFor();
    await expect.poll(() => editor.terminalText()).toMatch(/[$#]\s*$/);
    await editor.typeInTerminal(WHERE);
    await expect.poll(() => editor.terminalText()).toMatch(/^inside/m);
    await expect.poll(protection).toMatch(/^protected/);

    await open('/bin/bash');
    await expect.poll(protection).toMatch(/^broken.*1 terminal open outside/);
    await editor.command('bulkhead.closeAgentTerminals');
    await expect.poll(protection).toMatch(/^protected/);
  });

  test('stopping restores the settings exactly', async () => {
    await editor.confirm('Stop Protecting', 'bulkhead.unprotect');
    await editor.confirm('Stop Protecting', 'bulkhead.disconnectAgent', 'cline');
    await expect.poll(protection).toMatch(/^off/);
    expect(readFileSync(settingsFile, 'utf8')).toBe(settingsBefore);
  });

  test('the picker connects another agent, and the view says when its settings override that', async () => {
    // The view's title bar passes the row in focus, which must not take the place of the picker.
    await editor.begin('bulkhead.connectAgent', { route: 'vscode' });
    await editor.pick('Gemini CLI');
    await editor.clickDialog('Protect');
    await expect.poll(protection).toMatch(/^unverified/);
    box.write({ '.gemini/settings.json': '{"hooksConfig": {"enabled": false}}' });
    await editor.command('bulkhead.refreshCoverage');
    await editor.row(await editor.view('bulkhead.coverage', 'Coverage'), /Gemini CLI.*not protected/).waitFor();
  });
});
