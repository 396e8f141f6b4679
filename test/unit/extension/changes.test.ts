import { expect, test, vi } from 'vitest';
import { activateChangesView } from '../../../src/extension/views/changes';
import { activateDiffs, openHeldDiff } from '../../../src/extension/views/diff';

const editor = vi.hoisted(() => ({ diffs: [], provider: undefined }));

vi.mock('vscode', () => ({
  Uri: class Uri {
    static from = (parts) => Object.assign(new Uri(), parts);
  },
  EventEmitter: class {},
  commands: { executeCommand: async (_diff, _before, after) => void editor.diffs.push(after) },
  window: { createTreeView: () => ({ onDidChangeVisibility() {} }), tabGroups: { all: [], close() {} } },
  workspace: {
    onDidChangeWorkspaceFolders() {},
    registerTextDocumentContentProvider: (_scheme, provider) => (editor.provider = provider),
  },
}));

/** The Changes view over a supervisor that holds one file. */
function setUp(remark?: string) {
  const held = { path: '.envrc', version: 'one' };
  const applied = [];
  const clientTelling = (tell) => ({
    async call(method, params) {
      if (method === 'files.held') return [{ ...held }];
      if (method === 'files.compare') return { after: `asked for ${params.version}` };
      applied.push(params.versions[held.path]);
      if (remark) tell(remark);
      return params;
    },
  });
  const connection = { paths: { id: 'project', root: __dirname }, client: clientTelling(() => {}), clientTelling };
  const model = { connection };
  const commands = new Map();
  const services = {
    workspaces: { withWorktrees: [connection] },
    own() {},
    notify: vi.fn(),
    command: commands.set.bind(commands),
  };
  activateDiffs(services);
  activateChangesView(services, { on() {}, of: () => model });
  return {
    held,
    applied,
    notify: services.notify,
    apply: commands.get('bulkhead.applyChange'),
    row: () => ({ model, data: [{ ...held }] }),
    open: () => openHeldDiff(connection, held.path).then(() => editor.diffs.at(-1)),
  };
}

test("a row's Apply asks for the version whose diff was opened, in whichever view", async () => {
  const { held, applied, apply, row, open } = setUp();
  await open();
  held.version = 'two';
  await apply(row());
  expect(applied).toEqual(['one']);
});

test("a diff's Apply asks for that diff's version, though a later one was opened", async () => {
  const { held, applied, apply, open } = setUp();
  const first = await open();
  held.version = 'two';
  await open();
  await apply(first);
  expect(applied).toEqual(['one']);
});

test('a diff asks for the version that it would apply', async () => {
  const { held, open } = setUp();
  const uri = await open();
  held.version = 'two';
  expect(await editor.provider.provideTextDocumentContent(uri)).toBe('asked for one');
});

test("the user is told when Apply replaced an edit of the host's", async () => {
  const { notify, apply, row } = setUp('This replaced your edit.');
  await apply(row());
  expect(notify).toHaveBeenCalledWith('warning', 'This replaced your edit.', expect.anything());
});

test('a click that came with no row says so, and does nothing', async () => {
  const { applied, notify, apply } = setUp();
  await apply(undefined);
  expect(applied).toEqual([]);
  expect(notify).toHaveBeenCalledWith('warning', expect.stringContaining('The list changed'));
});

test('the second half of a double click does nothing, even on another row, and a later click acts', async ({
  onTestFinished,
}) => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const { held, applied, apply, row } = setUp();
  for (const [version, after] of Object.entries({ first: 0, slid: 500, meant: 500 })) {
    vi.advanceTimersByTime(after);
    held.version = version;
    await apply(row());
  }
  expect(applied).toEqual(['first', 'meant']);
});
