import { existsSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { loadPolicy } from '../../src/policy/layers/load';
import { layerFile } from '../../src/policy/layers/sources';
import { describeInEditor } from '../support/editor-suite';
import { createFixture, writeFiles } from '../support/fixture';
import { openPage, seriousFindings, shownPage } from '../support/pages';
import { click } from '../support/vscode';

const POLICY = '.bulkhead/policy.jsonc';

describeInEditor('the policy pages, at 1280 x 800 with the side bar open', (openEditor) => {
  let box, editor, frame;

  beforeAll(async () => {
    box = await createFixture({ name: 'storefront', files: { '.env': 'MINE=1\n', id_rsa: 'dummy\n' } });
    editor = await openEditor(box, {
      trust: true,
      viewport: { width: 1280, height: 800 },
      settings: { 'files.autoSave': 'off' },
    });
  }, 400_000);

  afterEach(async () => {
    await editor.command('workbench.action.revertAndCloseActiveEditor');
    await editor.tidy();
  });

  afterAll(() => box?.dispose());

  const loaded = () => loadPolicy(box.paths, {}, box.env);
  const sites = () => loaded().policy.network.allow.map(({ host }) => host);
  const button = (name) => frame.getByRole('button', { name, exact: true });
  const field = (name) => frame.getByRole('textbox', { name, exact: true });
  const row = (name) => frame.getByRole('row', { name });
  const see = (text, within = frame) => within.getByText(text).first().waitFor();
  const keys = (key) => editor.page.keyboard.press(key);
  const type = async (name, text, key) => {
    await field(name).click();
    await editor.page.keyboard.type(text);
    if (key) await keys(key);
  };
  const tabs = () => editor.page.locator('.tabs-container .tab .label-name').allInnerTexts();
  const isDirty = () => editor.evaluate((api) => api.window.tabGroups.activeTabGroup.activeTab.isDirty);
  const shoot = async (name) => {
    await editor.command('notifications.clearAll');
    await editor.screenshot(`800-${name}`);
  };
  const forget = () => {
    for (const file of [dirname(join(box.root, POLICY)), join(box.paths.state, 'approved.json')])
      rmSync(file, { recursive: true, force: true });
  };

  test('the approval page follows trust, a file that breaks and a file that changes', async () => {
    box.write({ [POLICY]: '{ "network": { "allow": ["a.test"] }, "ports": { "host": [5432] } }' });
    frame = await openPage(editor, 'review');
    await see('This workspace is not trusted');
    await shoot('review-untrusted');
    await button('Manage Workspace Trust').click();
    await click(
      editor.page
        .locator('.workspace-trust-editor')
        .getByRole('button', { name: /^Trust\b/ })
        .first(),
    );
    await expect.poll(() => editor.evaluate((api) => api.workspace.isTrusted)).toBe(true);
    await keys('Escape');
    frame = await openPage(editor, 'review');
    await button('Approve 2 Changes').waitFor();
    await shoot('review');

    box.write({ [POLICY]: '{ "netwrok": {} }' });
    await see('The policy cannot be read');
    await shoot('review-broken');
    box.write({ [POLICY]: '{ "network": { "allow": ["a.test"] } }' });
    await see('this list is out of date');
    await shoot('review-outdated');
    await button('Show the New List').click();
    await button('Approve 1 Change').click();
    await see(/^Approved$/);

    box.write({ [POLICY]: '{ "network": { "allow": ["a.test", "b.test"] } }' });
    await see('b.test');
    box.write({ [POLICY]: '{ "network": { "allow": ["a.test", "c.test"] } }' });
    await button('Approve 1 Change').click();
    await see('nothing was approved');
    box.write({ [POLICY]: '{ "network": { "allow": ["a.test"] } }' });
    await see('Nothing waits for approval');
    expect(sites()).toEqual(['a.test']);
  });

  test('opening makes no file, each layer has its own name, and Ctrl+S saves and approves all that is typed', async () => {
    forget();
    frame = await openPage(editor, 'policy');
    await button('Only me, here').click();
    await expect.poll(tabs).toHaveLength(2);
    await editor.command('bulkhead.editUserPolicy');
    await expect.poll(tabs).toEqual(['Project Policy', 'My Policy: This Folder', 'My Policy: All Projects']);
    await editor.page.getByRole('tab', { name: 'Project Policy' }).click();
    await shoot('policy');
    expect([join(box.root, '.bulkhead'), layerFile(box.paths, 'workspace')].filter(existsSync)).toEqual([]);

    await type('New allowed site', 'typed.test');
    await type('Memory', 'lots', 'Control+s');
    await see('Not saved: “Memory” needs correcting.');
    await shoot('policy-refused');
    expect(existsSync(join(box.root, POLICY))).toBe(false);
    await field('Memory').selectText();
    await editor.page.keyboard.type('2g');
    await keys('Control+s');
    await expect.poll(loaded).toMatchObject({ pending: [], policy: { limits: { memoryBytes: 2 ** 31 } } });
    expect(sites()).toEqual(['typed.test']);

    await type('New port on your computer', '5432', 'Control+s');
    await expect.poll(() => loaded().policy.ports.host).toEqual([5432]);
    await type('New published port', '3000');
    await editor.command('workbench.action.files.save');
    await expect.poll(() => loaded().policy.ports.publish).toEqual([3000]);
    await expect.poll(isDirty).toBe(false);
    expect(await frame.getByText(/Needs approval|not approved/).count()).toBe(0);
    expect((await editor.notifications()).join()).not.toContain('policy');
  });

  test("Ctrl+Z undoes letters, Update outlives other edits, and a save approves nobody else's change", async () => {
    box.write({ [POLICY]: '{ "network": { "allow": ["other.test"] } }' });
    rmSync(join(box.paths.state, 'approved.json'), { force: true });
    frame = await openPage(editor, 'policy');
    await row(/^other\.test Needs approval/).waitFor();
    await type('New allowed site', 'one.test', 'Control+s');
    await expect.poll(sites).toEqual(['one.test']);
    await type('New denied site', 'oops', 'Control+z');
    await expect.poll(() => field('New denied site').inputValue()).not.toBe('oops');
    await keys('Escape');

    await type('New allowed site', 'half.test');
    await row(/^one\.test/).hover();
    await button('Edit one.test').click();
    await type('New denied site', 'never.test', 'Enter');
    await row(/^never\.test/).waitFor();
    await field('Edited allowed site').fill('two.test');
    await button('Update allowed site').click();
    await row(/^two\.test/).waitFor();
    expect(await field('New allowed site').inputValue()).toBe('half.test');
    await row(/^other\.test Needs approval/).waitFor();
    await shoot('policy-network');
    await button('Save').click();
    await expect.poll(sites).toEqual(['two.test', 'half.test']);
    expect(loaded().pending).toMatchObject([{ description: expect.stringContaining('other.test') }]);
  });

  test("a secret's options are ticked in its form, and outlast an edit of its sites", async () => {
    const saved = () => JSON.parse(box.read(POLICY)).secrets.KEY;
    box.write({ [POLICY]: '{ "secrets": { "KEY": { "from": "env:KEY", "hosts": ["a.test"], "in": ["path"] } } }' });
    frame = await openPage(editor, 'policy');
    await frame.getByRole('combobox', { name: 'Any other site' }).selectOption('read');
    await row(/KEY env:KEY → a.test · in path/).dblclick();
    await frame.getByRole('checkbox', { name: /URL’s query/ }).press('Space');
    await frame.getByRole('checkbox', { name: /^Allow other credentials/ }).press('Space');
    await shoot('secret-options');
    await field('Sites').fill('b.test');
    await button('Update secret').click();
    await row(/b.test · in query, path · other credentials allowed/).waitFor();
    await keys('Control+s');
    await expect
      .poll(saved)
      .toEqual({ from: 'env:KEY', hosts: ['b.test'], in: ['query', 'path'], otherCredentials: 'allow' });
    await expect.poll(() => loaded().policy.network.unlisted).toBe('read');
    forget();
  });

  test('the editor refuses what would do nothing, and its tester knows what a command made', async () => {
    box.write({ [POLICY]: '{ "env": { "set": { "HTTP_PROXY": "http://proxy.test" } } }' });
    await box.run('echo made > id_rsa.key');
    frame = await openPage(editor, 'policy');
    await see('Bulkhead sets HTTP_PROXY itself');
    await type('New allowed site', 'a.test');
    await button('Options').first().click();
    await type('Methods', 'GTE', 'Enter');
    await see('Did you mean GET?');
    await type('New hidden pattern', join(box.root, 'keys'), 'Enter');
    await see('is a full path');
    await type('New secret', 'TOKEN');
    await type('Sites', 'api.test', 'Enter');
    await see('Add the site to “Allowed sites” first.');
    await type('New fixed variable', 'HTTPS_PROXY', 'Enter');
    await see('Bulkhead sets HTTPS_PROXY itself');
    await shoot('policy-doubts');
    expect(await isDirty()).toBe(false);

    await frame.getByRole('combobox', { name: 'What to test' }).selectOption('path');
    await type('URL or file to test', 'id_rsa', 'Enter');
    await see('Hidden.', frame.locator('.answer'));
    await type('URL or file to test', '.key', 'Enter');
    await see('A command made it');
    expect((await box.run('cat id_rsa.key id_rsa')).stdout).toBe('made');
  });

  test('Import names every key that it drops, warns of lost rules, and gives each reason once', async () => {
    forget();
    const permissions = {
      allow: [...Array.from({ length: 100 }, (_, n) => `Bash(tool${n}:*)`), 'WebFetch(domain:docs.test)'],
      deny: ['Bash(git push:*)'],
      ask: ['Bash(rm:*)'],
      additionalDirectories: ['../lib'],
      defaultMode: 'plan',
    };
    writeFiles(box.home, { '.claude/settings.json': JSON.stringify({ permissions, env: { A: '1' }, hooks: {} }) });
    frame = await openPage(editor, 'import');
    const dropped = frame.getByRole('region', { name: 'Not carried over' });
    for (const key of [/^env$/, /^hooks$/, 'additionalDirectories', 'defaultMode']) await see(key, dropped);
    expect(await dropped.getByText('The sandbox judges what a command does').count()).toBe(1);
    for (const rule of ['git push', 'Bash(rm']) await see(rule, frame.getByRole('region', { name: 'Allows more' }));
    expect(await frame.getByRole('region', { name: 'Carried over', exact: true }).innerText()).not.toContain('{');
    await shoot('import');
    await dropped.evaluate((section) => section.scrollIntoView());
    await shoot('import-dropped');
    await frame.getByText('I accept that this allows more').click();
    await button('Add to Policy').click();
    frame = await shownPage(editor, 'policy');
    await button('Save').click();
    await expect.poll(sites).toEqual(['docs.test']);
  });

  test('the advisor shows the difference, keeps a lower limit, and takes a stricter answer back', async () => {
    forget();
    writeFiles('/', { [layerFile(box.paths, 'user')]: '{ "limits": { "memory": "256m" } }' });
    frame = await openPage(editor, 'tiers');
    await see('Auto is on');
    const inView = (target) => target.evaluate((each) => each.getBoundingClientRect().bottom <= innerHeight);
    for (const each of await frame.locator('.card :is(vscode-button, button)').all())
      expect(await inView(each)).toBe(true);
    await shoot('tiers');

    await button('Help Me Choose').click();
    await frame.getByLabel("A stranger's repository").click();
    await row(/Held for review.*Every file/).waitFor();
    await see('Memory stays “256m”');
    expect(await inView(button(/^Apply \d Changes/))).toBe(true);
    expect(await seriousFindings(frame)).toEqual([]);
    await shoot('advisor');
    await button(/^Apply \d Changes/).click();
    await see('There is nothing to change.');
    expect(loaded().policy).toMatchObject({ files: { hold: ['**'] }, limits: { memoryBytes: 2 ** 28 } });

    await frame.getByLabel('My own code').click();
    await row(/Any other site Block without asking Ask me/).waitFor();
    await button(/^Apply \d Changes/).click();
    await expect
      .poll(() => loaded().policy)
      .toMatchObject({
        tier: 'process',
        files: { hold: [] },
        network: { unlisted: 'ask' },
        alerts: { stopOnSerious: false },
      });
  });

  test('the tier picker goes back to Auto, and shows the last result of Verify', async () => {
    writeFiles('/', {
      [layerFile(box.paths, 'user')]: '{}',
      [layerFile(box.paths, 'workspace')]: '{ "tier": "process" }',
    });
    frame = await openPage(editor, 'tiers');
    await button('Back to Auto').click();
    await see('Auto is on');
    expect(loaded().policy.tier).toBeUndefined();
    const card = frame.getByRole('region', { name: 'Process', exact: true });
    await see('Not verified yet', card);
    await button('Verify: Process').click();
    await see(/All \d+ checks passed/, card);
    await shoot('tiers-verified');
  });
});
