import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { workspacePaths } from '../../src/base/paths';
import { SupervisorClient } from '../../src/control/client';
import { describeInEditor } from '../support/editor-suite';
import { createFixture, writeFiles, type Fixture } from '../support/fixture';
import { click, type Editor } from '../support/vscode';

describeInEditor('a window with two folders, in Restricted Mode', (openEditor) => {
  let box: Fixture;
  let editor: Editor;
  let second: SupervisorClient;

  const status = () => editor.statusItem().innerText();
  const output = () =>
    editor.evaluate((api) =>
      api.workspace.textDocuments.flatMap((text) => (text.uri.scheme === 'output' ? [text.getText()] : [])).join(''),
    );

  beforeAll(async () => {
    const policy = { env: { set: { MARK: 'from the project' } }, network: { allow: ['wide.test'] } };
    box = await createFixture({
      git: true,
      name: 'first',
      files: { '.bulkhead/policy.jsonc': JSON.stringify(policy) },
    });
    await box.cli(['policy', 'approve', '--yes'], { reject: true });
    const other = join(box.home, 'second');
    writeFiles(other, { 'notes.txt': 'second\n' });
    second = new SupervisorClient(workspacePaths(other, box.paths.home), () => ({ env: box.env }));
    editor = await openEditor(box, { trust: true, folders: [other] });
  }, 400_000);

  afterAll(async () => {
    if (await second?.isRunning()) await second.call('stop', { exit: true });
    await box?.dispose();
  });

  test("a command runs with no question about trust, and without the project's policy", async () => {
    expect(await editor.evaluate((api) => api.workspace.isTrusted)).toBe(false);
    await editor.command('bulkhead.run', `test -e /.bulkhead/guest && printf '\\033[31mmark=[%s]\\n' "$MARK"; exit 3`);
    await expect.poll(output).toContain('\nmark=[]\nFinished with status 3.');
    expect(await editor.dialog.isVisible()).toBe(false);
    await editor.screenshot('restricted');
  });

  test('each folder has a sandbox of its own, and the status bar follows the file in focus', async () => {
    await expect.poll(status).toMatch(/ready.*first/);
    await editor.evaluate(async (api) => {
      await api.window.showTextDocument(api.Uri.joinPath(api.workspace.workspaceFolders![1]!.uri, 'notes.txt'));
    });
    await expect.poll(status).toMatch(/stopped.*second/);
    await editor.palette('Bulkhead: Run in Sandbox');
    await editor.pick('second');
    await editor.answer('Type a command', 'cat notes.txt; ls ../first');
    await expect.poll(output).toMatch(/\nsecond\n.*No such file/);
  });

  test("once the workspace is trusted, the project's approved policy applies, in a real terminal", async () => {
    await editor.command('workbench.trust.manage');
    const buttons = editor.page.locator('.workspace-trust-editor').getByRole('button', { name: /^Trust\b/ });
    await click(buttons.first());
    await expect.poll(() => editor.evaluate((api) => api.workspace.isTrusted)).toBe(true);
    await editor.begin('bulkhead.run');
    await editor.pick('first');
    await editor.answer('Type a command', 'echo "mark=[$MARK]"');
    await expect.poll(() => editor.terminalText()).toContain('mark=[from the project]');
  });

  test("a window reload neither ends a command nor runs it again, and an agent's terminal is still known", async () => {
    await editor.tidy();
    await editor.evaluate((api) => api.window.createTerminal({ env: { COPILOT_AGENT: '1' } }).processId);
    await editor.begin('bulkhead.run');
    await editor.pick('first');
    await editor.answer('Type a command', 'echo run >> runs.txt; echo "waits $((1+1))"; read word; echo "got $word"');
    await expect.poll(() => editor.terminalText()).toContain('waits 2');
    await editor.reload();
    const afterClosing = () =>
      editor.evaluate(async (api) => {
        await api.commands.executeCommand('bulkhead.closeAgentTerminals');
        return api.window.terminals.length;
      });
    await expect.poll(afterClosing).toBe(1);
    await editor.command('workbench.action.terminal.focus');
    await expect.poll(() => editor.terminalText()).toContain('waits 2');
    await editor.typeInTerminal('it');
    await expect.poll(() => editor.terminalText()).toMatch(/got it[^]*status 0/);
    expect(box.read('runs.txt')).toBe('run\n');
  });
});
