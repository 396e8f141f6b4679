import { afterAll, expect, test } from 'vitest';
import { loadPolicy } from '../../src/policy/layers/load';
import { describeInEditor } from '../support/editor-suite';
import { createFixture } from '../support/fixture';
import { shownPage } from '../support/pages';

describeInEditor('a dev container', (openEditor) => {
  let box;
  afterAll(() => box?.dispose());

  test('is offered when first seen, and what is saved of it waits for approval', { timeout: 400_000 }, async () => {
    const settings = {
      build: { dockerfile: 'Dockerfile' },
      forwardPorts: [3000],
      postCreateCommand: 'npm ci',
      mounts: ['source=/,target=/host,type=bind'],
    };
    box = await createFixture({
      files: {
        '.devcontainer/devcontainer.json': JSON.stringify(settings),
        '.devcontainer/Dockerfile': 'FROM node:22\nENV TZ=UTC\nRUN apt-get update && apt-get install -y libpq-dev',
      },
    });
    const editor = await openEditor(box, { settings: { 'files.autoSave': 'afterDelay' } });
    await editor.page.getByRole('button', { name: 'Review Import' }).click();
    const frame = await shownPage(editor, 'import');
    await frame.getByRole('region', { name: 'Carried over', exact: true }).getByText('libpq-dev').waitFor();
    await frame.getByRole('region', { name: 'Not carried over' }).getByText('Mounts are never taken').waitFor();
    await editor.screenshot('import-devcontainer');
    await frame.getByRole('button', { name: 'Add to Policy' }).click();
    await shownPage(editor, 'policy');
    const loaded = () => loadPolicy(box.paths, {}, box.env);
    await expect.poll(() => loaded().pending.map(({ key }) => key)).toContain('system.onCreate');
    expect(loaded().policy.system.onCreate).toEqual([]);
  });
});
