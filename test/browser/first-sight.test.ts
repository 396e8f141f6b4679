import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { describeInEditor } from '../support/editor-suite';
import { createFixture, type Fixture } from '../support/fixture';
import { click, type Editor } from '../support/vscode';

const SERVER = `require('http').createServer(({ headers }, answer) => answer.end('cookies: ' + headers.cookie)).listen(4322)`;

describeInEditor('the status menu, terminals and servers', (openEditor) => {
  let box: Fixture;
  let editor: Editor;

  beforeAll(async () => {
    box = await createFixture({ files: { 'server.js': SERVER } });
    box.setPolicy({ tier: undefined, network: { unlisted: 'block' } });
    editor = await openEditor(box, { viewport: { width: 1280, height: 800 } });
  });
  afterEach(() => editor.tidy());
  afterAll(() => box?.dispose());

  const status = () => editor.statusItem().innerText();
  const terminal = async () => (await editor.terminalText()).replaceAll('\n', '');
  const prompt = () => expect.poll(() => editor.terminalText()).toMatch(/[$#]\s*$/);
  const fromMenu = async (item: string | RegExp) => {
    await editor.clickStatusItem();
    await editor.pick(item);
  };

  test("the editor's own terminal has `bulkhead`, which speaks to a person there and to an agent in a pipe", async () => {
    await editor.palette('Terminal: Create New Terminal');
    await prompt();
    await editor.typeInTerminal('bulkhead run curl -s http://one.test/; echo "ended $?"');
    await expect.poll(terminal).toContain('ended 0');
    expect(await terminal()).toContain('You can allow it');
    expect(await terminal()).not.toContain('the user');
    await editor.screenshot('first-sight-terminal');
    const { stdout, stderr } = await box.run('curl -s http://two.test/');
    for (const text of [stdout, stderr]) expect(text).toContain('Ask the user to allow it');
    await box.client.call('network.dismiss', {});
  });

  test('changing tier asks before it closes an idle terminal, and not once that has gone', async () => {
    await editor.palette('Bulkhead: Open Sandbox Terminal');
    await prompt();
    await expect.poll(status).toContain('Sandbox (Process): ready');
    await editor.clickStatusItem();
    await editor.quickPickRow('works here: Process').waitFor();
    await editor.screenshot('first-sight-menu');
    await editor.pick(/^Container/);
    await expect.poll(() => editor.dialog.innerText()).toContain('closes 1 sandbox terminal');
    await editor.screenshot('first-sight-switch');
    await editor.page.keyboard.press('Escape');
    await editor.typeInTerminal('echo still $((40+2))');
    await expect.poll(terminal).toContain('still 42');
    expect(await status()).toContain('(Process)');

    await editor.typeInTerminal('exit');
    await expect.poll(async () => (await box.client.call('status')).terminals).toBe(0);
    await fromMenu(/^Container/);
    await expect.poll(status).toContain('Sandbox (Container): stopped');
    await fromMenu(/^Auto/);
    await expect.poll(status).toContain('Sandbox (Auto): stopped');
  });

  test("a server opens away from the editor's origin and cookies, and is offered again after a stop", async () => {
    const context = editor.page.context();
    await context.addCookies([{ name: 'session', value: 'of-the-editor', url: new URL(editor.page.url()).origin }]);
    await editor.command('bulkhead.run', 'node server.js');
    await editor.notification('listens on port 4322');
    await editor.screenshot('first-sight-port');
    const opened = context.waitForEvent('page');
    await editor.clickNotification('listens on port 4322', 'Open in Browser');
    const page = await opened;
    await page.getByText('cookies: undefined').waitFor();
    expect(page.url()).toBe('http://sandbox.localhost:4322/');
    await page.close();

    await fromMenu('Stop Sandbox');
    await expect.poll(status).toContain('stopped');
    await editor.tidy();
    await editor.command('bulkhead.run', 'node server.js');
    // A toast, since the closed notification centre still has the first offer's row.
    await editor.page.locator('.notifications-toasts').getByText('listens on port 4322').waitFor();
  });

  test('Protect and Stop Protecting are in the menu, ask in plain words, and say what they did', async () => {
    const settings = () => readFileSync(join(editor.folder, 'data/User/settings.json'), 'utf8');
    const before = settings();
    await expect.poll(status).toContain('agents not set up');
    await fromMenu('Protect Agent Terminals');
    expect(await editor.dialog.innerText()).not.toMatch(/[{}]/);
    await editor.screenshot('first-sight-protect');
    await editor.clickDialog('Protect');
    await editor.notification('Protection is set up');
    await expect.poll(status).toContain('agent set up');
    await click(editor.statusItem().locator('.statusbar-item-label'));
    await editor.quickPickRow('Show What Is Protected').waitFor();
    await editor.screenshot('first-sight-protected');

    await editor.pick('Stop Protecting Agent Terminals');
    await editor.dialog.waitFor();
    await editor.screenshot('first-sight-unprotect');
    await editor.clickDialog('Stop Protecting');
    await editor.notification('Stopped protecting');
    expect(settings()).toBe(before);

    await fromMenu('Protect Another Agent');
    await editor.pick('Claude Code');
    expect(await editor.dialog.innerText()).toMatch(/^[^{}]*~\/\.claude\/settings\.json[^{}]*$/);
    await editor.screenshot('first-sight-claude');
  });
});
