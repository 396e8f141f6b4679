import { afterAll, expect, test } from 'vitest';
import { describeInEditor } from '../support/editor-suite';
import { createFixture, type Fixture } from '../support/fixture';
import { CAN_COVER_ETC, coverEtc } from '../support/organisation';
import { openPage } from '../support/pages';

describeInEditor("the editor under an organisation's policy", (openEditor) => {
  let box: Fixture | undefined;
  let etc: ReturnType<typeof coverEtc> | undefined;
  afterAll(async () => {
    await box?.dispose();
    etc?.uncover();
  });

  test('says who set what, and offers nothing that cannot work', async ({ skip }) => {
    if (!CAN_COVER_ETC) skip();
    etc = coverEtc();
    etc.set({
      tier: 'container',
      network: { presets: ['npm'], allow: ['*.corp.test'], deny: ['paste.test'] },
      locked: ['network'],
      runOutside: false,
    });
    box = await createFixture({ files: { '.bulkhead/policy.jsonc': '{ "network": { "allow": ["mine.test"] } }' } });
    const editor = await openEditor(box);

    const page = await openPage(editor, 'policy');
    const field = (name: string) => page.getByRole('group', { name, exact: true });
    await field('Allowed sites').getByText('Set by your organisation').first().waitFor();
    await field('Allowed sites').getByText('Not allowed by your organisation').waitFor();
    const adders = ['Allowed sites', 'Denied sites'].map((name) =>
      field(name).getByRole('button', { name: /^Add/ }).count(),
    );
    expect(await Promise.all(adders)).toEqual([0, 1]);
    await field('Any other site').getByText('In force: Block without asking').waitFor();
    expect(await field('Tier').locator('option').allInnerTexts()).not.toContain('Process');
    await field('Denied sites').scrollIntoViewIfNeeded();
    await editor.screenshot('organisation-policy');

    const tiers = await openPage(editor, 'tiers');
    await tiers.getByText('Not allowed', { exact: true }).waitFor();
    expect(await tiers.getByRole('button', { name: /Process/ }).count()).toBe(0);
    await editor.screenshot('organisation-tiers');

    await editor.evaluate((api) => void api.commands.executeCommand('bulkhead.runOutside', 'touch ran'));
    await editor.notification(/No command may run outside the sandbox/);
  });
});
