import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Locator } from 'playwright-core';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { DOUBLE_CLICK_MS } from '../../src/extension/ui/double-click';
import { describeInEditor } from '../support/editor-suite';
import { createFixture, type Fixture } from '../support/fixture';
import { startNetwork } from '../support/network';
import { openPage } from '../support/pages';
import { until, type Editor } from '../support/vscode';

const SHOP = 'api.shop.test';
const FILES = {
  'notes.txt': 'mine\n',
  '.envrc': 'echo mine\n',
  ...Object.fromEntries(Array.from({ length: 60 }, (_, n) => [`src/file${n}.js`, `${n}\n`])),
};

describeInEditor('the side bar and the network prompt', (openEditor) => {
  let network: Awaited<ReturnType<typeof startNetwork>>;
  let origin: Awaited<ReturnType<typeof network.origin>>;
  let box: Fixture;
  let editor: Editor;
  let blocked: Locator, changes: Locator;

  const setPolicy = (unlisted = 'block') =>
    box.setPolicy({
      network: { unlisted, allow: [{ host: SHOP, methods: ['GET'], paths: ['/v1/items'] }] },
      secrets: { SHOP_TOKEN: { from: 'env:SHOP_TOKEN', hosts: [SHOP] } },
    });
  const shop = (method: string, path: string) =>
    `curl -s -o /dev/null -w '%{http_code} ' -X ${method} -H "Authorization: Bearer $SHOP_TOKEN" https://${SHOP}${path}`;
  const exists = (path: string) => existsSync(join(box.root, path));
  const held = async () => (await box.client.call('files.held')).map(({ path }) => path);
  const toast = (text: string) => editor.page.locator('.notification-toast').filter({ hasText: text });
  const isTold = async (text: string) => (await editor.notifications()).join().includes(text);
  const rowsOf = (view: Locator) => view.locator('.monaco-list-row[aria-level="1"]').allInnerTexts();
  const cutOff = (parts: Locator) =>
    parts.evaluateAll((all) =>
      all.filter((part) => part.scrollWidth > part.clientWidth).map((part) => part.textContent),
    );

  /** Presses a row's button with the mouse, again where VS Code lost the click in a redraw. */
  async function press(view: Locator, row: string | RegExp, name: string, isDone: () => unknown, clicks = 1) {
    await until(`"${name}" on ${row}`, async () => {
      await sleep(DOUBLE_CLICK_MS);
      if (await isDone()) return true;
      await editor.row(view, row).hover({ timeout: 5000 });
      const { x, y } = (await editor.row(view, row).getByRole('button', { name, exact: true }).boundingBox())!;
      const pressed = [editor.page.mouse.click(x + 8, y + 8)];
      // The second comes as late as a slow double click's, so that the list has had time to move.
      if (clicks === 2) pressed.push(sleep(300).then(() => editor.page.mouse.click(x + 9, y + 8)));
      await Promise.all(pressed);
      return until('its effect', async () => isDone(), 20_000);
    });
    if (clicks === 2) await sleep(DOUBLE_CLICK_MS);
  }
  const chooser = () => editor.quickPickRow('Everything').isVisible();
  const dialog = () => editor.dialog.isVisible();

  async function openDiff(path: string, text: string) {
    const diff = editor.page.locator('.monaco-diff-editor .view-lines').filter({ hasText: text }).first();
    await until(`the diff of ${path}`, async () => {
      await editor.row(changes, path).click({ position: { x: 60, y: 10 } });
      return diff.waitFor({ timeout: 10_000 }).then(() => true);
    });
  }

  beforeAll(async () => {
    network = await startNetwork();
    origin = await network.origin([SHOP, 'asked.test', 'late.test']);
    box = await createFixture({ git: true, files: FILES, env: { ...network.env, SHOP_TOKEN: 'the-real-token' } });
    setPolicy();
    editor = await openEditor(box, { viewport: { width: 1280, height: 800 } });
    changes = await editor.view('bulkhead.changes', 'Changes');
    blocked = await editor.view('bulkhead.blocked', 'Blocked network attempts');
  });

  afterEach(async () => {
    await editor.tidy();
    await box.client.call('network.dismiss', {});
    if ((await held()).length > 0) await box.client.call('files.discard', {});
    setPolicy();
  });

  afterAll(async () => {
    await box?.dispose();
    await network?.close();
  });

  test('what needs a decision comes first, and the rest is folded', async () => {
    const headers = editor.page.locator('.sidebar .pane-header');
    await expect
      .poll(() => headers.evaluateAll((all) => all.map((header) => header.getAttribute('aria-expanded'))))
      .toEqual(['true', 'true', 'true', 'false', 'false']);
    await editor.screenshot('side-bar-empty');
  });

  test("Activity's row and the side bar offer the request first, and a DELETE still does not go out", async () => {
    await box.run(`${shop('GET', '/admin')}; ${shop('POST', '/v1/orders/7')}`);
    const frame = await openPage(editor, 'activity');
    const row = frame.getByRole('treeitem', { name: /^GET.*\/admin/ });
    await row.hover();
    await row.getByRole('button', { name: 'Allow' }).click();
    await expect.poll(() => editor.quickPickRow('Everything').innerText()).toMatch(/real SHOP_TOKEN[^]*every method/);
    await editor.screenshot('chooser');
    expect(await cutOff(editor.quickInput.locator('.monaco-icon-label-container'))).toEqual([]);
    await editor.page.keyboard.press('Enter');
    await editor.pickSpan('Until the sandbox stops');
    await frame.getByText(`${SHOP} is allowed until the sandbox stops. Only GET, HEAD /admin.`).waitFor();

    await expect.poll(() => blocked.innerText()).toMatch(/attempts[^/]*POST \/v1\/orders\/7\s+sh -c/);
    await press(blocked, SHOP, 'Allow…', chooser);
    await editor.screenshot('chooser-post');
    expect(await cutOff(editor.quickInput.locator('.monaco-icon-label-container'))).toEqual([]);
    await editor.quickPickRow('narrowest').click();
    await editor.quickPickRow('Always').waitFor();
    await editor.screenshot('chooser-span');
    await editor.pickSpan('Always');
    await expect.poll(() => rowsOf(blocked)).toEqual([]);
    const tries = [shop('GET', '/admin'), shop('POST', '/v1/orders/7'), shop('DELETE', '/admin'), shop('GET', '/b')];
    expect((await box.run(tries.join('; '))).stdout.trim()).toBe('200 200 403 403');
    expect(origin.requests.map(({ method }) => method)).toEqual(['GET', 'POST']);
    expect(readFileSync(join(box.paths.state, 'policy.jsonc'), 'utf8')).toContain('"/v1/orders/7"');
  });

  test('a double click allows nothing unseen, and dismisses, applies and undoes one row', async () => {
    await box.run(
      'curl -s https://a.test https://b.test https://c.test; echo a > .envrc; echo b > .git/hooks/pre-push',
    );
    await editor.row(blocked, /^b\.test/).waitFor();
    await press(blocked, /^a\.test/, 'Allow…', chooser, 2);
    await editor.quickPickRow('Everything').dblclick({ delay: 60 });
    await editor.quickPickRow('For one command').waitFor();
    await editor.page.keyboard.press('Escape');
    const sites = async () => (await box.client.call('network.blocked')).map(({ host }) => host).sort();
    expect(await sites()).toEqual(['a.test', 'b.test', 'c.test']);
    await editor.screenshot('side-bar-full');
    await press(blocked, /^a\.test/, 'Dismiss', async () => (await sites()).length < 3, 2);
    expect(await sites()).toEqual(['b.test', 'c.test']);

    await press(changes, /^\.envrc/, 'Apply', () => box.read('.envrc') === 'a\n', 2);
    expect([await held(), exists('.git/hooks/pre-push')]).toEqual([['.git/hooks/pre-push'], false]);

    await box.run('echo theirs > notes.txt');
    const history = await editor.view('bulkhead.history', 'Command history');
    await press(history, /^sh -c 'echo theirs/, 'Undo', () => isTold('Undid'), 2);
    expect(box.read('notes.txt')).toBe('mine\n');
    expect((await box.client.call('files.history')).filter(({ command }) => command.startsWith('undo'))).toHaveLength(
      1,
    );
  });

  test('Undo of a running command asks to stop it, and nothing is written afterwards', async () => {
    const writer = box.run('while :; do date +%N > notes.txt; sleep 0.5; done');
    const history = await editor.view('bulkhead.history', 'Command history');
    await editor.row(history, /^sh -c 'while/).waitFor();
    expect(await box.cli(['undo'])).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('still running') });
    await press(history, /^sh -c 'while/, 'Undo', dialog);
    await editor.screenshot('undo-running');
    await editor.clickDialog('Stop and Undo');
    await writer;
    await editor.notification(/Undid “.*while/);
    expect([box.read('notes.txt'), (await box.run('cat notes.txt')).stdout]).toEqual(['mine\n', 'mine']);

    await box.run('(while :; do date +%N > notes.txt; sleep 0.5; done) >/dev/null 2>&1 &');
    await editor.row(history, 'a process left running').waitFor();
    expect((await box.cli(['undo'])).stderr).toContain('still running');
    await box.client.call('stop', {});
    await history.locator('.pane-header').click();
  });

  test('dropping a version that is newer than the diff says so, before and during the dialog', async () => {
    await box.run('echo seen > .envrc');
    await openDiff('.envrc', 'seen');
    await box.run('echo newer > .envrc');
    const keep = editor.page.locator('.editor-actions').getByRole('button', { name: 'Keep My Version' });
    await keep.click();
    await expect.poll(() => editor.dialog.innerText()).toContain('changed .envrc again after you opened it');
    await editor.screenshot('keep-newer');
    await box.run('echo newest > .envrc');
    await editor.clickDialog('Keep my file');
    await editor.notification('Nothing was dropped');
    expect(await held()).toEqual(['.envrc']);
    expect((await box.cli(['discard'])).stderr).toContain('.envrc had changed again since its diff was shown');
  });

  test('a mass deletion is answered with "Keep my 60 files" or "Delete 60 files"', async () => {
    await box.run('rm src/*');
    await press(changes, '60', 'Delete from My Project', dialog);
    await editor.dialog.getByRole('button', { name: 'Delete 60 files' }).waitFor();
    await editor.screenshot('delete-files');
    await editor.page.keyboard.press('Escape');
    await editor.dialog.waitFor({ state: 'hidden' });
    await editor.screenshot('mass-deletion');
    await until('the dialog', async () => {
      await editor.row(changes, 'Keep my 60 files…').click({ timeout: 5000 });
      return editor.dialog.waitFor({ timeout: 3000 }).then(() => true);
    });
    expect(await editor.dialog.innerText()).not.toMatch(/discard/i);
    await editor.screenshot('keep-files');
    await editor.clickDialog('Keep my 60 files');
    await expect.poll(held).toEqual([]);
    expect([box.read('src/file7.js'), (await box.run('cat src/file7.js')).stdout]).toEqual(['7\n', '7']);
  });

  test('the prompt has three whole buttons, and the question stays in sight without it', async () => {
    setPolicy('ask');
    await editor.command('bulkhead.run', 'curl -s https://asked.test/');
    const buttons = toast('connect to asked.test').locator('.monaco-button');
    await expect.poll(() => buttons.allInnerTexts()).toEqual(['Allow Reading', 'More…', 'Deny']);
    expect(await cutOff(buttons)).toEqual([]);
    await editor.row(blocked, 'Allow asked.test?').waitFor();
    await expect.poll(() => editor.terminalText()).toContain('for an answer in VS Code');
    await editor.screenshot('prompt');
    await editor.command('notifications.clearAll');
    await editor.statusItem('question').getByText('Allow asked.test?').click();
    await editor.quickPickRow('Only reading').click();
    await editor.pickSpan('For one command');
    await expect.poll(() => editor.terminalText()).toContain('hello from asked.test');
    await editor.statusItem('question').waitFor({ state: 'hidden' });
    await expect.poll(() => rowsOf(blocked)).toEqual([]);
  });

  test('Deny on a prompt that is out of date says what happened', async () => {
    setPolicy('ask');
    const allowed = box.run('curl -s https://late.test/');
    await editor.notification('connect to late.test');
    await box.client.call('network.allow', { host: 'late.test', port: 443, grant: 'session' });
    await allowed;
    await (await editor.notification('connect to late.test')).getByRole('button', { name: 'Deny' }).click();
    await editor.notification(/Deny came too late.*late\.test is allowed/);
    await editor.screenshot('deny-late');

    await editor.tidy();
    const stopped = box.run('curl -s https://gone.test/');
    await editor.notification('connect to gone.test');
    await box.client.call('stop', {});
    await stopped;
    await (await editor.notification('connect to gone.test')).getByRole('button', { name: 'Deny' }).click();
    await editor.notification('gone.test was no longer waiting, and had been blocked');
  });

  test("a site's row has all its commands, and outlives the supervisor", async () => {
    await box.run('curl -s https://kept.test/ # first');
    await box.run('curl -s https://kept.test/ # second');
    await box.client.call('stop', { exit: true });
    await expect.poll(() => box.client.isRunning()).toBe(false);
    await box.run('curl -s https://kept.test/ # third');
    await expect.poll(() => blocked.innerText()).toMatch(/kept\.test\s*3 attempts[^]*third[^]*second[^]*first/);
    await editor.screenshot('blocked-kept');
  });
});
