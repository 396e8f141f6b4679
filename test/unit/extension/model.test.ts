import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Model } from '../../../src/extension/workspace/model';
import { PolicyWatch } from '../../../src/extension/policy-watch';
import { loadPolicy } from '../../../src/policy/layers/load';
import { createFixture } from '../../support/fixture';

vi.mock('vscode', () => ({
  commands: { executeCommand() {} },
  workspace: { onDidGrantWorkspaceTrust: () => ({ dispose() {} }) },
  Disposable: { from: (...owned) => ({ dispose: () => owned.forEach((each) => each?.dispose()) }) },
}));

const POLICY = '.bulkhead/policy.jsonc';

test('a policy file that comes and goes between two polls is not remembered', async () => {
  const box = await createFixture();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'], now: Date.now() + 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  const connection = { paths: box.paths, loadPolicy: async () => loadPolicy(box.paths, {}, box.env) };
  const watch = new PolicyWatch(connection, () => {});
  onTestFinished(() => watch.dispose());
  await watch.read();
  // A poll may find it or not. This reading does.
  box.write({ [POLICY]: '{ "network": { "allow": ["wide.test"] } }' });
  await watch.read();
  expect(watch.loaded.pending).toHaveLength(1);
  rmSync(join(box.root, POLICY));
  await expect.poll(() => watch.loaded.pending).toEqual([]);
});

test('a list that comes again unchanged is not redrawn', async () => {
  const { paths } = await createFixture();
  const notify = {};
  const connection = {
    paths,
    on: (type, listener) => void (notify[type] = listener),
    onDidConnect() {},
    onDidChange() {},
  };
  const changed = vi.fn();
  const model = new Model(connection, {}, changed);
  changed.mockClear();
  for (const version of ['one', 'one', 'two']) notify.held([{ path: '.envrc', version }]);
  model.dispose();
  expect(changed.mock.calls.map(([, topic]) => topic)).toEqual(['held', 'held']);
});
