import { existsSync } from 'node:fs';
import type { Locator } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { describeInEditor } from '../support/editor-suite';
import { createFixture, type Fixture } from '../support/fixture';
import { startNetwork } from '../support/network';
import { printed } from '../support/processes';
import { addWorktree, listed } from '../support/vanished';
import { click, type Editor } from '../support/vscode';

type Worktree = Awaited<ReturnType<typeof addWorktree>>;

/** The tests build on each other. */
describeInEditor("a repository's worktrees", (openEditor) => {
  let network: Awaited<ReturnType<typeof startNetwork>>;
  let box: Fixture;
  let editor: Editor;
  let login: Worktree, docs: Worktree;
  let sandboxes: Locator;

  const textOf = async (view: Locator) => (await view.locator('.monaco-list-row').allTextContents()).join('\n');
  const stateOf = async (tree: Worktree) => (await listed(box, tree.root))[0].state;
  const dialog = () => editor.dialog.isVisible();

  beforeAll(async () => {
    network = await startNetwork();
    await network.origin(['asked.test']);
    box = await createFixture({ git: true, files: { 'a.txt': 'a\n' }, env: network.env });
    box.setPolicy({ network: { unlisted: 'ask', deny: ['denied.test'] } });
    editor = await openEditor(box, { viewport: { width: 1280, height: 900 } });
    await editor.view('bulkhead.blocked', 'Blocked network attempts');
  });

  afterEach(() => editor.tidy());

  afterAll(async () => {
    await box?.cli(['stop', '--all']);
    await box?.dispose();
    await network?.close();
  });

  test("a new worktree's question comes to the repository's window, by its branch, and is answered there", async () => {
    const header = editor.page.locator('.pane-header .title').getByText('Sandboxes', { exact: true });
    expect(await header.count()).toBe(0);
    login = await addWorktree(box, 'fix/login');
    docs = await addWorktree(box, 'docs$(bug)');
    await header.waitFor();
    sandboxes = await editor.view('bulkhead.sandboxes', 'Sandboxes');
    await expect
      .poll(() => textOf(sandboxes))
      .toMatch(/^main.*\ndocs\$.\(bug\)no sandbox yet\nfix\/loginno sandbox yet$/);

    await login.run('true');
    await expect.poll(() => textOf(sandboxes)).toMatch(/fix\/loginrunning · process · [\d.]+ MB/);
    const asking = login.run('curl -s -o /dev/null -w "%{http_code}" https://asked.test/');
    await expect.poll(() => editor.statusItem('question').innerText()).toContain('fix/login: Allow asked.test?');
    await expect.poll(() => textOf(sandboxes)).toMatch(/1 question to answer\n.*curl/);
    await editor.screenshot('worktree-question');
    await editor.clickNotification('fix/login: Let the sandbox connect to asked.test?', 'Allow Reading');
    expect((await asking).stdout).toBe('200');
    expect(await box.client.isRunning()).toBe(false);
  });

  test('its blocks, holds and alerts are listed under its branch', async () => {
    await login.run('curl -s https://denied.test/; cat ~/.aws/credentials');
    await editor.notification(/fix\/login: .*credentials/);
    await docs.run('echo "export A=1" > .envrc');
    await editor.notification(/docs\$.\(bug\): .*\.envrc/);
    await editor.tidy();
    for (const [id, title, rows] of [
      ['blocked', 'Blocked network attempts', /^fix\/login\ndenied\.test/],
      ['changes', 'Changes', /^docs\$.\(bug\)\n\.envrc/],
      ['alerts', 'Alerts', /fix\/login\n/],
    ] as const) {
      const view = await editor.view(`bulkhead.${id}`, title);
      await expect.poll(() => textOf(view)).toMatch(rows);
    }
    await expect.poll(() => textOf(sandboxes)).toContain('1 change to review');
    await editor.screenshot('worktree-sandboxes');
  });

  test('review opens the diff, and applying changes that worktree alone', async () => {
    const diff = editor.page.locator('.monaco-diff-editor .view-lines').filter({ hasText: 'export' }).first();
    await editor.clickRowAction(sandboxes, 'docs', 'Review Changes', () => diff.isVisible());
    expect(await editor.page.locator('.tab.active').innerText()).toMatch(/^docs.*\.envrc/);
    await editor.screenshot('worktree-review');
    await editor.command('bulkhead.applyAllChanges');
    expect(box.read(`${docs.root}/.envrc`)).toBe('export A=1\n');
    expect(existsSync(`${box.root}/.envrc`)).toBe(false);
    await expect.poll(() => textOf(sandboxes)).not.toContain('to review');
  });

  test('stop names the command that it ends, and leaves the other worktree running', async () => {
    const server = login.start('echo up; exec sleep 600');
    await printed(server, 'up');
    await expect.poll(() => textOf(sandboxes)).toContain('sleep 600');
    await editor.clickRowAction(sandboxes, 'fix/login', 'Stop', dialog);
    expect(await editor.dialog.innerText()).toMatch(/fix\/login[^]*sleep 600/);
    await editor.clickDialog('Stop');
    expect((await server).exitCode).toBe(125);
    await expect.poll(() => textOf(sandboxes)).toContain('fix/loginstopped · process');
    expect(await stateOf(docs)).toBe('running');
  });

  test("remove frees a worktree's sandbox and leaves its files", async () => {
    await editor.clickRowAction(sandboxes, 'fix/login', 'Remove Sandbox…', dialog);
    await editor.clickDialog('Remove');
    await expect.poll(() => textOf(sandboxes)).toMatch(/fix\/loginstopped · process · [\d.]+ KB/);
    expect(login.stores('copy')).toBe(false);
    expect(box.read(`${login.root}/a.txt`)).toBe('a\n');
  });

  test('a removed worktree with held work stays listed, and removing it says what is lost', async () => {
    await docs.run('echo "export B=2" > .envrc');
    await docs.remove();
    await expect.poll(() => textOf(sandboxes)).toMatch(/folder gone.*\n1 change to review\nIt is kept for work/);
    await editor.tidy();
    const diff = editor.page.locator('.monaco-diff-editor .view-lines').filter({ hasText: 'B=2' }).first();
    await click(editor.row(sandboxes, '1 change to review'));
    await diff.waitFor();
    await editor.command('bulkhead.applyAllChanges');
    await editor.notification('no longer exists');
    await editor.clickRowAction(sandboxes, 'docs', 'Remove Sandbox…', dialog);
    expect(await editor.dialog.innerText()).toContain('will be lost: 1 held change');
    await editor.screenshot('worktree-remove');
    await editor.clickDialog('Remove, and Lose That Work');
    await expect.poll(() => textOf(sandboxes)).not.toContain('docs');
    expect(existsSync(docs.paths.state)).toBe(false);
    await expect.poll(() => editor.statusItem().innerText()).not.toContain('held');
  });

  test('Remove All Sandboxes frees every project', async () => {
    await box.run('true');
    await editor.confirm('Remove All', 'bulkhead.removeAllSandboxes');
    await editor.notification('The sandboxes were removed');
    expect(existsSync(`${box.paths.state}/copy`)).toBe(false);
  });

  test('open gives the worktree a window of its own', async () => {
    const pages = () =>
      editor.page
        .context()
        .pages()
        .filter((page) => page !== editor.page);
    const before = pages();
    const opened = () => pages().find((page) => !before.includes(page));
    await editor.row(sandboxes, 'fix/login').hover();
    await editor.row(sandboxes, 'fix/login').getByRole('button', { name: 'Open in New Window' }).click();
    await expect.poll(() => decodeURIComponent(opened()?.url() ?? '')).toContain(`folder=${login.root}`);
    await opened().close();
  });
});
