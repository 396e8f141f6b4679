import { expect, test } from 'vitest';
import { describeInEditor } from '../support/editor-suite';
import { createFixture } from '../support/fixture';

// Every other file here relies on this.
describeInEditor('windows that share a server', (openEditor) => {
  test("a window has its own fixture's environment, and nothing of the one before", async () => {
    const first = await openEditor(await createFixture({ env: { ONLY_FIRST: 'set' } }));
    await first.setSetting('editor.fontSize', 31);
    await first.begin('bulkhead.setSecret', 'TOKEN');
    await first.answer('The value of TOKEN', 'dummy-value');
    await first.notification('TOKEN is stored');
    const stored = (editor) => editor.page.evaluate(() => localStorage.getItem('secrets.provider'));
    await expect.poll(() => stored(first)).not.toBeNull();
    const secrets = await stored(first);

    const box = await createFixture();
    const second = await openEditor(box);
    const seen = await second.evaluate((api) => ({
      home: process.env.HOME,
      leftover: process.env.ONLY_FIRST,
      fontSize: api.workspace.getConfiguration('editor').inspect('fontSize').globalValue,
    }));
    expect(seen).toEqual({ home: box.home });
    expect(await stored(second)).not.toBe(secrets);
  });
});
