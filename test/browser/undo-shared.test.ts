import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { converse } from '../support/conversation';
import { describeInEditor } from '../support/editor-suite';
import { createFixture, type Fixture } from '../support/fixture';

describeInEditor('undo in the editor', (openEditor) => {
  let box: Fixture;
  afterAll(() => box?.dispose());

  test('shows what is shared, and takes only what was chosen', async () => {
    box = await createFixture();
    const begin = (name: string) => converse(box.start(['run', '--', 'sh', '-s', name], { stdin: 'pipe' }), 'echo');
    const first = begin('first');
    await first.say('(while :; do :; done) & spinner=$!');
    const second = begin('second');
    await second.say('echo > either.txt');
    await first.say('kill $spinner; wait');
    await first.end();
    await second.say('echo > own.txt');
    await second.end();

    const editor = await openEditor(box);
    const history = await editor.view('bulkhead.history', 'Command history');
    await editor.row(history, '2 files, 1 shared').hover();
    await editor.row(history, '2 files, 1 shared').getByRole('button', { name: 'Undo', exact: true }).click();
    await expect.poll(() => editor.dialog.innerText()).toMatch(/own\.txt[^]*Shared with “sh -s first”[^]*either\.txt/);
    await editor.screenshot('undo-shared');
    await editor.clickDialog('Undo Only Its Own');
    await editor.notification(/Undid part of.*Kept 1 shared file/);
    expect(['own.txt', 'either.txt'].map((path) => existsSync(join(box.root, path)))).toEqual([false, true]);
  });
});
