import { afterAll, afterEach, describe, test } from 'vitest';
import { editorUnavailable, openWindow, type Editor, type EditorOptions, type Project } from './vscode';
import { Stage } from './vscode/stage';

/** The files of one run share a worker, and so a stage. */
// eslint-disable-next-line no-empty-pattern -- vitest reads a fixture's needs from this pattern.
const onStage = test.extend('stage', { scope: 'worker' }, ({}, { onCleanup }) => {
  const stage = new Stage();
  onCleanup(() => stage.dispose());
  return stage;
});

/** Opens a fixture in a fresh window, in place of the one before. */
export type OpenEditor = (box: Project, options?: EditorOptions) => Promise<Editor>;

/**
 * A file's tests in VS Code. The window is photographed when a test fails, and closed before the file's own `afterAll`.
 *
 *     describeInEditor('the status bar', (openEditor) => {
 *       let box, editor;
 *       beforeAll(async () => {
 *         box = await createFixture();
 *         editor = await openEditor(box);
 *       });
 *       afterEach(() => editor.tidy());
 *       test(…);
 *     });
 */
export function describeInEditor(title: string, body: (openEditor: OpenEditor) => void): void {
  let stage: Stage;
  let editor: Editor | undefined;
  const close = async () => {
    await editor?.dispose();
    editor = undefined;
  };
  const unavailable = editorUnavailable();

  onStage.beforeAll(({ stage: shared }) => void (stage = shared));

  describe.skipIf(unavailable)(title, () => {
    body(async (box, options) => {
      await close();
      return (editor = await openWindow(stage, box, options));
    });
    // These hooks run in reverse order, so before the body's.
    afterEach(async ({ task }) => {
      if (task.result?.state === 'fail') await editor?.screenshot(`failed ${task.name}`);
    });
    afterAll(close);
  });
}
