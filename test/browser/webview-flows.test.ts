import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { layerFile } from '../../src/policy/layers/sources';
import { loadPolicy } from '../../src/policy/layers/load';
import { describeInEditor } from '../support/editor-suite';
import { createFixture, writeFiles } from '../support/fixture';
import { startNetwork } from '../support/network';
import { openPage, seriousFindings, shownPage } from '../support/pages';
import { click, until } from '../support/vscode';

const POLICY = '.bulkhead/policy.jsonc';
const MARKUP = '<img src=x><b>bold<b>$(zap)';

describeInEditor('the pages', (openEditor) => {
  let network, box, editor;

  beforeAll(async () => {
    network = await startNetwork();
    await network.origin('late.test');
    box = await createFixture({
      env: { ...network.env, MY_TOKEN: 'dummy-from-env' },
      files: { 'notes.txt': 'mine\n' },
    });
    editor = await openEditor(box, { settings: { 'files.autoSave': 'off' } });
    // A toast may come at any moment, and cover what is about to be clicked.
    await editor.command('notifications.toggleDoNotDisturbMode');
  });

  afterEach(async () => {
    await editor.command('workbench.action.files.saveFiles');
    await editor.tidy();
    box.setPolicy({ network: { unlisted: 'block' } });
    for (const file of [
      join(box.root, POLICY),
      layerFile(box.paths, 'workspace'),
      join(box.paths.state, 'approved.json'),
    ]) {
      rmSync(file, { force: true });
    }
  });

  afterAll(async () => {
    await box?.dispose();
    await network?.close();
  });

  const inForce = () => loadPolicy(box.paths, {}, box.env).policy;
  const press = (frame, name) => click(frame.getByRole('button', { name, exact: true }).first());
  // Given a string, Playwright ignores case, and finds "In use" in "Measure again" and the "Use" button after it.
  const see = (frame, text) => {
    const pattern = new RegExp(text.replace(/[^\w ]/g, '\\$&').replaceAll(' ', '\\s+'));
    return frame.getByText(pattern).first().waitFor();
  };
  const policyDocument = () =>
    editor.evaluate((api) => {
      const document = api.workspace.textDocuments.find(({ fileName }) => fileName.endsWith('.bulkhead/policy.jsonc'));
      return { text: document.getText(), dirty: document.isDirty };
    });
  const enter = async (frame, label, text) => {
    const input = frame.getByRole('textbox', { name: label, exact: true });
    await input.fill(text);
    await input.press('Enter');
  };
  const activeTab = () => editor.evaluate((api) => api.window.tabGroups.activeTabGroup.activeTab?.label);

  test('the walkthrough leads from an empty timeline to a protected agent and a blocked request', async () => {
    await see(await openPage(editor, 'activity'), 'No commands yet');
    const stepNamed = (title) => editor.page.locator('.getting-started-step', { hasText: title });
    // The command tries only so many times.
    await until('the walkthrough', async () => {
      await editor.command('bulkhead.getStarted');
      return stepNamed('Protect your agent').isVisible();
    });
    const step = async (title, action) => {
      await click(stepNamed(title));
      // VS Code may still be opening the page, which folds the step again.
      await stepNamed(title).getByRole('button', { name: action, includeHidden: true }).dispatchEvent('click');
    };
    await step('Protect your agent', "Protect VS Code's Agent");
    await editor.clickDialog('Protect');
    await expect
      .poll(() => readFileSync(join(editor.folder, 'data/User/settings.json'), 'utf8'))
      .toContain('chat.tools.terminal.terminalProfile');
    await stepNamed('Protect your agent').locator('.codicon.complete').waitFor();
    await expect.poll(() => editor.statusItem().getAttribute('aria-label')).toContain('Protection is set up');
    await editor.screenshot('walkthrough');
    await step('See a request get blocked', 'Try a Blocked Request');
    await editor.clickNotification('blocked.example', 'Deny');
    await step('Follow what commands do', 'Show Activity');
    await (
      await shownPage(editor, 'activity')
    )
      .getByRole('treeitem', { name: /blocked\.example.*Blocked/ })
      .first()
      .waitFor();
  });

  test('the tier picker measures a tier, switches to it, and follows the advisor', async () => {
    const frame = await openPage(editor, 'tiers');
    const card = (name) => frame.getByRole('region', { name, exact: true });
    await see(card('Process'), 'In use');
    await see(card('Container'), 'Not measured');
    await press(frame, 'Measure: Container');
    await see(card('Container'), release());
    await frame.getByRole('button', { name: 'Measure again: Container' }).waitFor();
    expect(readdirSync(join(box.paths.home, 'workspaces'))).toEqual([box.paths.id]);
    await frame.getByRole('button', { name: 'Use Container' }).press('Enter');
    await see(card('Container'), 'In use');
    expect(inForce().tier).toBe('container');

    await frame.getByLabel("A stranger's repository").check();
    await see(frame, 'MicroVM would be better, and is not set up.');
    await press(frame, /^Apply \d+ Changes/);
    await see(frame, 'The changes are in force');
    expect(inForce()).toMatchObject({ tier: 'gvisor', files: { hold: ['**'] } });
    await press(frame, 'Set Up MicroVM: MicroVM');
    await editor.quickInput.waitFor();
  });

  test('the policy editor edits the text document: comments, dirty mark, undo and outside edits', async () => {
    const before = '{\n  // Kept.\n  "network": {\n    "allow": ["a.test"]\n  }\n}\n';
    box.setPolicy({ network: { allow: ['mine.test'] } });
    box.write({ [POLICY]: before });
    await editor.evaluate(
      (api, path) => api.commands.executeCommand('vscode.open', api.Uri.file(path)),
      join(box.root, POLICY),
    );
    const frame = await shownPage(editor, 'policy');
    const row = (name) => frame.getByRole('grid', { name: 'Allowed sites' }).getByRole('row', { name });
    await row(/^mine\.test All my projects/).waitFor();
    await row(/^a\.test Needs approval/).waitFor();

    await enter(frame, 'New allowed site', 'https://b.test/docs');
    await see(frame, 'Write "b.test" for the whole site');
    expect(await seriousFindings(frame)).toEqual([]);
    expect(await policyDocument()).toEqual({ text: before, dirty: false });
    await enter(frame, 'New allowed site', 'HTTPS://B.Test/');
    await row(/^b\.test Not saved/).waitFor();
    expect(await policyDocument()).toEqual({ text: expect.stringMatching(/Kept.*"b\.test"/s), dirty: true });
    await frame.getByRole('grid', { name: 'Allowed sites' }).press('Control+z');
    await expect.poll(policyDocument).toEqual({ text: before, dirty: false });
    await row(/^b\.test/).waitFor({ state: 'detached' });

    await frame.getByRole('grid', { name: 'Allowed sites' }).press('Home');
    await editor.page.keyboard.press('Delete');
    await row(/^a\.test/).waitFor({ state: 'detached' });
    await frame.getByRole('combobox', { name: 'Any other site' }).selectOption('block');
    await enter(frame, 'Memory', '2g');
    await frame.getByRole('group', { name: 'Package managers' }).getByRole('checkbox', { name: 'pip' }).press('Space');
    await frame.getByRole('textbox', { name: 'New secret' }).fill('MY_TOKEN');
    const hosts = frame.getByRole('textbox', { name: 'Sites', exact: true });
    await hosts.fill('mine.test');
    // The user moves on before the edit is answered, and keeps the focus.
    await hosts.evaluate((input) => {
      input.dispatchEvent(new KeyboardEvent('keydown', { key: 'Enter', bubbles: true, composed: true }));
      document.querySelector('#heading-ports').focus();
    });
    await frame.getByRole('row', { name: 'MY_TOKEN' }).waitFor();
    await expect.poll(() => hosts.inputValue()).toBe('');
    expect(await frame.evaluate(() => document.activeElement.id)).toBe('heading-ports');
    await editor.page.keyboard.press('Control+s');
    await expect.poll(() => box.read(POLICY)).toContain('MY_TOKEN');
    expect(JSON.parse(box.read(POLICY).replace('// Kept.', ''))).toEqual({
      network: { allow: [], unlisted: 'block', presets: ['pip'] },
      limits: { memory: '2g' },
      secrets: { MY_TOKEN: { from: 'env:MY_TOKEN', hosts: ['mine.test'] } },
    });

    await expect.poll(policyDocument).toMatchObject({ dirty: false });
    box.write({ [POLICY]: '{ "network": { "allow": ["outside.test"] } }' });
    await row(/^outside\.test/).waitFor();
  });

  test('a file in UTF-16 with CRLF reads as a clean one, and a broken one is named and left alone', async () => {
    const odd = '\ufeff// Note\r\n{\r\n  "files": { "hide": ["café/**",], },\r\n}\r\n';
    box.write({ [POLICY]: Buffer.from(odd, 'utf16le') });
    const frame = await openPage(editor, 'policy');
    await frame.getByRole('row', { name: 'café/**' }).waitFor();
    await enter(frame, 'New hidden pattern', 'keys');
    await press(frame, 'Save');
    await expect.poll(() => inForce().files.hide).toEqual(['café/**', 'keys']);

    await expect.poll(policyDocument).toMatchObject({ dirty: false });
    const broken = '{\n  "tier": "process",\n  "tier": "gvisor"\n}';
    box.write({ [POLICY]: Buffer.from(`\ufeff${broken}`, 'utf16le') });
    await see(frame.locator('.problems'), 'Duplicate key "tier"');
    expect(await frame.getByRole('textbox').count()).toBe(0);
    expect(await seriousFindings(frame)).toEqual([]);
    await editor.screenshot('policy-broken');
    await press(frame, 'Line 3, column 3');
    await expect.poll(() => editor.evaluate((api) => api.window.activeTextEditor?.selection.active.line)).toBe(2);
    expect(readFileSync(join(box.root, POLICY), 'utf16le').slice(1)).toBe(broken);
  });

  test('the text editor completes keys from the schema, and marks what the schema cannot see', async () => {
    box.write({ [POLICY]: '{ "limits": {  }, "network": { "allow": ["203.0.113.9"] } }' });
    const ask = () =>
      editor.evaluate(
        async (api, path) => {
          const { uri } = (await api.window.showTextDocument(await api.workspace.openTextDocument(path))).document;
          const { items } = await api.commands.executeCommand(
            'vscode.executeCompletionItemProvider',
            uri,
            new api.Position(0, 14),
          );
          return [
            ...items.map(({ label }) => label),
            ...api.languages.getDiagnostics(uri).map(({ message }) => message),
          ];
        },
        join(box.root, POLICY),
      );
    await expect.poll(ask).toEqual(expect.arrayContaining(['memory', expect.stringContaining('Rules name sites')]));
  });

  test('a blocked request becomes a suggested rule, which counts only as it was approved', async () => {
    await box.run('curl -s -d x http://late.test/v1/report');
    const frame = await openPage(editor, 'policy');
    await enter(frame, 'URL or file to test', 'POST http://late.test/v1/report');
    await see(frame, 'late.test is not on the allow list');
    const suggestion = frame.locator('.suggestions > li', { hasText: 'late.test' });
    // Only the first suggestion starts open, and earlier tests have left others.
    if ((await suggestion.locator('details').getAttribute('open')) === null) await click(suggestion.locator('summary'));
    await see(suggestion, 'A command tried to send data');
    await click(suggestion.getByRole('button', { name: /^Add/ }).first());
    await see(frame, 'Until this policy is saved, the answer is: blocked.');
    await frame.getByRole('combobox', { name: 'What to test' }).selectOption('path');
    await enter(frame, 'URL or file to test', '.vscode/tasks.json');
    await see(frame, 'wait for your review');
    await press(frame, 'Save');
    await expect.poll(() => inForce().network.allow).toHaveLength(1);
    await expect.poll(policyDocument).toMatchObject({ dirty: false });
    // The same rule for a further method is someone else's word.
    const asked = { host: 'late.test', methods: ['POST', 'PUT'], paths: ['/v1/report'] };
    box.write({ [POLICY]: JSON.stringify({ network: { allow: [asked] } }) });
    await press(frame, 'Review');

    const review = await shownPage(editor, 'review');
    await see(review, 'late.test');
    box.write({ [POLICY]: JSON.stringify({ ...JSON.parse(box.read(POLICY)), files: { mode: 'direct' } }) });
    await press(review, 'Approve 1 Change');
    await see(review, 'nothing was approved');
    // The second half of a double click approves nothing either.
    await review.getByRole('button', { name: 'Approve 2 Changes' }).dispatchEvent('click', { detail: 2 });
    expect(inForce()).toMatchObject({ files: { mode: 'gated' }, network: { allow: [{ methods: ['POST'] }] } });
    expect(await review.locator('.points > li').first().innerText()).toContain('files.mode');

    box.write({ [POLICY]: JSON.stringify({ ...JSON.parse(box.read(POLICY)), files: undefined }) });
    await press(review, 'Approve 2 Changes');
    await press(review, 'Approve 1 Change');
    await review.getByText('Approved', { exact: true }).waitFor();
    expect(inForce().network.allow).toMatchObject([asked]);
    expect((await box.run('curl -s -d x http://late.test/v1/report')).stdout).toContain('hello from late.test');
    expect((await box.run('curl -s http://late.test/other')).stdout).not.toContain('hello');
  });

  test('an import lists what it leaves out, and widens only with consent', async () => {
    const settings = {
      network: { allowedDomains: ['Imported.test'], allowUnixSockets: ['/run/example.sock'] },
      filesystem: { allowWrite: ['./build'] },
    };
    writeFiles(box.home, { '.srt-settings.json': `\ufeff${JSON.stringify(settings)}` });
    const frame = await openPage(editor, 'import');
    await see(frame.getByRole('region', { name: 'Not carried over' }), 'allowUnixSockets');
    await see(frame.getByRole('region', { name: 'Carried over', exact: true }), 'imported.test');
    expect(await frame.getByRole('button', { name: 'Add to Policy' }).getAttribute('aria-disabled')).toBe('true');
    await frame.getByText('I accept that this allows more').click();
    await press(frame, 'Add to Policy');
    await (await shownPage(editor, 'policy')).getByRole('row', { name: /^imported\.test Not saved/ }).waitFor();
    expect(existsSync(join(box.root, POLICY))).toBe(false);
  });

  test('the timeline is live, shows hostile text as text, and allows, reviews and undoes in place', async () => {
    const frame = await openPage(editor, 'activity');
    const item = (name) => frame.getByRole('treeitem', { name });
    await box.run(`curl -s http://late.test/in-place; echo new > notes.txt; echo x > .envrc; touch '${MARKUP}'`);
    await frame.getByRole('textbox', { name: 'Search activity' }).fill('in-place');
    await see(frame, '1 command found');
    await item(`${MARKUP} Added`).waitFor();
    expect(await frame.locator('main img, main b').count()).toBe(0);

    await click(item(/^late\.test|^GET late\.test/).getByRole('button', { name: 'Allow' }));
    await editor.pick('Everything');
    await editor.pickSpan('Until the sandbox stops');
    await see(frame, 'late.test is allowed until the sandbox stops.');
    expect((await box.run('curl -s http://late.test/')).stdout).toContain('hello from late.test');

    await frame.getByRole('tree').press('Home');
    await editor.page.keyboard.press('ArrowLeft');
    await expect.poll(() => frame.getByRole('treeitem').count()).toBe(1);
    await editor.page.keyboard.press('ArrowRight');
    await editor.page.keyboard.press('Tab');
    await editor.page.keyboard.press('Enter');
    await expect.poll(() => box.read('notes.txt')).toBe('mine\n');
    await expect.poll(() => existsSync(join(box.root, MARKUP))).toBe(false);

    await frame.getByRole('combobox', { name: 'Result' }).selectOption('held');
    await click(item(/^\.envrc/).getByRole('button', { name: 'Review' }));
    await expect.poll(activeTab).toContain('.envrc');
  });

  test("no secret's value reaches a page, and a page can neither load nor run anything else", async () => {
    box.setPolicy({
      secrets: {
        ONE: { from: 'env:MY_TOKEN', hosts: ['late.test'] },
        TWO: { from: 'command:echo dummy-in-command', hosts: ['late.test'] },
      },
      env: { set: { DEPLOY_TOKEN: 'dummy-in-file' } },
    });
    await editor.command('bulkhead.editUserPolicy');
    const frame = await shownPage(editor, 'policy');
    await frame.evaluate(() => {
      window.seen = [];
      window.addEventListener('message', ({ data }) => window.seen.push(JSON.stringify(data)));
      document.addEventListener('securitypolicyviolation', (event) => window.seen.push(event.effectiveDirective));
      document.body.append(Object.assign(document.createElement('script'), { textContent: 'window.ran = true' }));
      document.body.append(Object.assign(new Image(), { src: 'data:image/gif;base64,R0lGODlhAQABAAAAACw=' }));
    });
    await enter(frame, 'New published port', '3000');
    await frame.getByRole('row', { name: '3000' }).waitFor();
    const seen = await frame.evaluate(() => window.seen.join('\n'));
    for (const text of ['env:MY_TOKEN', 'DEPLOY_TOKEN', 'script-src', 'img-src']) expect(seen).toContain(text);
    expect(seen).not.toContain('dummy');
    expect(await frame.evaluate(() => window.ran)).toBeUndefined();
  });

  test('a page that cannot load says why, and can try again', async () => {
    box.write({ [POLICY]: '{ "version": 99 }' });
    const frame = await openPage(editor, 'tiers');
    await see(frame, 'Version 99 is newer');
    expect(await seriousFindings(frame)).toEqual([]);
    await editor.screenshot('page-failed');
    box.write({ [POLICY]: '{}' });
    await press(frame, 'Try Again');
    await see(frame, 'Help me choose');
  });
});
