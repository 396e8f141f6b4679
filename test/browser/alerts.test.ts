import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { describeInEditor } from '../support/editor-suite';
import { createFixture } from '../support/fixture';
import { openPage, seriousFindings, shownPage } from '../support/pages';

const FOUR = 'mkdir .vscode; echo {} | tee .vscode/launch.json .vscode/mcp.json .envrc > .npmrc';
/** As `docker ps` begins, at a path where nothing listens. */
const DOCKER = 'curl -s --unix-socket /tmp/absent/docker.sock http://docker/containers/json';
const HUSKY = 'mkdir -p .husky/_; echo : > .husky/_/pre-commit; git config core.hooksPath .husky/_';

describeInEditor('alerts and Activity', (openEditor) => {
  let box, editor;

  beforeAll(async () => {
    box = await createFixture({
      git: true,
      files: { 'notes.txt': 'mine\n' },
      policy: { network: { unlisted: 'block' } },
    });
    editor = await openEditor(box);
    await editor.page.setViewportSize({ width: 1280, height: 800 });
  });
  afterEach(() => editor.tidy());
  afterAll(() => box?.dispose());

  const alerts = async () => (await box.client.call('alerts.list')).map(({ what }) => what);
  const isRed = () => editor.statusItem().evaluate((item) => item.classList.contains('error-kind'));
  const press = (within, name) => within.getByRole('button', { name, exact: true }).click();
  const toast = (text) => editor.page.locator('.notification-toast').filter({ hasText: text });
  const cutOff = (locator) =>
    locator.evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).map((one) => one.textContent));
  const palette = async (title) => {
    await editor.statusItem().focus();
    await editor.page.keyboard.press('F1');
    await editor.quickInput.locator('.quick-input-box input').fill(`>${title}`);
    await editor.quickPickRow(title).click();
  };

  test('four held files are one request for review, which follows Apply, Discard and Reset', async () => {
    await box.run('true');
    await editor.view('bulkhead.alerts', 'Alerts');
    await box.run(FOUR);
    const request = toast('4 changes were held for review: .envrc, .npmrc, .vscode/launch.json and .vscode/mcp.json.');
    await request.locator('.codicon-info').waitFor();
    await editor.screenshot('alerts-review-request');
    await press(request, 'Review');
    const row = editor.page.locator('.sidebar .monaco-list-row').filter({ hasText: /^\.envrc/ });
    await row.hover();
    await row.getByRole('button', { name: /^Apply/ }).click();
    await expect.poll(alerts).toEqual([expect.stringMatching(/^3 changes[^:]*: \.npmrc, /)]);

    await box.cli(['discard', '.vscode/launch.json', '.vscode/mcp.json']);
    expect((await box.run('test ! -e .vscode')).stderr).toBe('');
    expect(await alerts()).toEqual([expect.stringMatching(/^\.npmrc was added/)]);
    await box.client.call('files.reset', {});
    expect(await alerts()).toEqual([]);
    expect(await isRed()).toBe(false);
  });

  test("husky's install and a call to Docker raise nothing serious", async () => {
    await box.run(`${HUSKY}; ${DOCKER}`);
    await toast('.git/config and .husky/_/pre-commit').waitFor();
    await editor.row(await editor.view('bulkhead.alerts', 'Alerts'), 'Service out of reach').waitFor();
    expect(box.events().filter(({ severity }) => severity === 'serious')).toEqual([]);
    expect(await isRed()).toBe(false);
  });

  test('a decoy that was read is red, and does not claim that its command was stopped', async () => {
    await box.run('cat ~/.ssh/id_rsa > taken.txt');
    const told = toast('went looking for keys');
    await told.getByText('It read a worthless key. The command was not stopped.').waitFor();
    await expect.poll(isRed).toBe(true);
    const view = await editor.view('bulkhead.alerts', 'Alerts');
    await editor.row(view, 'The command was not stopped.').waitFor();
    await editor.screenshot('alerts-serious');
    // A command's line may be of any length, and is whole in the details.
    expect(await cutOff(view.locator('.monaco-icon-label-container', { hasNotText: 'sh -c' }))).toEqual([]);
    expect(await cutOff(told.locator('.monaco-button, .monaco-button span'))).toEqual([]);

    await editor.row(view, 'Details, and what to do').click();
    await editor.dialog.getByText('No key needs replacing.').waitFor();
    await editor.screenshot('alerts-details');
    await editor.page.keyboard.press('Enter');
    await shownPage(editor, 'activity');
    expect((await box.client.call('status')).state).toBe('running');
    expect(box.read('taken.txt')).toContain('PRIVATE KEY');
  });

  test('Activity counts commands, filters by what is true now, and exports what it shows', async () => {
    await box.run('curl -s http://blocked.test/');
    const frame = await openPage(editor, 'activity');
    await editor.command('notifications.clearAll');
    const item = (name) => frame.getByRole('treeitem', { name });
    const summary = () => frame.locator('.activity-header [role=status]').innerText();
    const choose = async (name, label) => {
      const list = frame.getByRole('combobox', { name });
      const steps = (await list.locator('option').allTextContents()).indexOf(label);
      await list.press('Home');
      for (let step = 0; step < steps; step++) await list.press('ArrowDown');
    };
    const save = async (title) => {
      const file = join(box.home, 'project-journal.jsonl');
      await editor.quickInput.getByText(title).waitFor();
      await editor.quickPickRow('JSON Lines').click();
      await expect.poll(() => editor.quickInput.locator('.quick-input-box input').inputValue()).toBe(file);
      await press(editor.quickInput, 'OK');
      await toast('Exported').waitFor();
      await editor.command('notifications.clearAll');
      const lines = readFileSync(file, 'utf8').trim().split('\n');
      rmSync(file);
      return lines.map((line) => JSON.parse(line));
    };

    await expect.poll(summary).toBe('6 commands in project');
    await item('Between commands').first().waitFor();
    await item(/^~\/\.ssh\/id_rsa/).click();
    await editor.screenshot('activity-all');
    expect(await seriousFindings(frame)).toEqual([]);

    await choose('Kind', 'Files');
    await item(/^\.envrc added.*Applied/).waitFor();
    await item(/^\.vscode\/mcp\.json added.*Discarded/).waitFor();
    await item(/^\.npmrc.*Not held now/).waitFor();
    await item(/^\.husky\/_\/pre-commit.*Held/).waitFor();
    await editor.screenshot('activity-files');
    await press(frame, 'Export…');
    expect(await save('that Activity’s filter finds')).toContainEqual(
      expect.objectContaining({ code: 'file-landed', path: 'taken.txt' }),
    );

    await choose('Kind', 'Commands');
    await choose('Result', 'Blocked');
    await expect.poll(summary).toBe('2 commands found');
    await item(/curl -s http:\/\/blocked\.test/).waitFor();

    await choose('Kind', 'All kinds');
    await choose('Result', 'Alerts');
    await expect.poll(() => frame.getByRole('treeitem').count()).toBe(4);
    await palette('Bulkhead: Export');
    const codes = (await save('Export the 6 events')).filter(({ kind }) => kind !== 'command').map(({ code }) => code);
    expect(codes).toEqual(['runtime-socket', 'decoy-read']);
  });
});
