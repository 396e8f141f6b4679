// A workspace that is one package of a repository, with that repository's top in `files.write`.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { layerFile } from '../../src/policy/layers/sources';
import { createFixture, IS_REMOTE, withoutJailNote, type Fixture } from '../support/fixture';
import { startNetwork } from '../support/network';
import { siblingAt, type Sibling } from '../support/sibling';

const APP = 'packages/app';
const POLICY = { files: { hide: ['data/people.csv'], hold: ['/deploy.sh'] } };

let box: Fixture, app: Sibling, network, pay;

async function inside(line: string): Promise<string> {
  const { exitCode, stdout, stderr } = await app.run(line);
  expect(exitCode, String(stderr)).toBe(0);
  return String(stdout);
}
const outside = async (line: string) => (await box.host(line, { reject: true })).stdout;
const held = async () => (await app.client.call('files.held')).map(({ path }) => path);

beforeAll(async () => {
  network = await startNetwork();
  pay = await network.origin('pay.test', (_, response) => response.end('paid'));
  box = await createFixture({
    git: true,
    env: network.env,
    files: {
      '.gitignore': '.env\n.worktrees\nnode_modules\n',
      'packages/lib/index.js': 'lib\n',
      [`${APP}/index.js`]: 'one\n',
      [`${APP}/data/people.csv`]: 'dummy-t0p-row\n',
      [`${APP}/.bulkhead/policy.jsonc`]: JSON.stringify(POLICY),
    },
  });
  box.write({ '.env': 'TOP_KEY=dummy-t0p-outer\n', [`${APP}/.env`]: 'PAY_KEY=dummy-t0p-pay\n' });
  await outside('git worktree add -q .worktrees/other');
  app = siblingAt(box, APP);
});

afterAll(async () => {
  await app?.dispose();
  await box?.dispose();
  await network?.close();
});

test("the hint's command makes a commit work, and one undo takes it back", async () => {
  const { stderr } = await app.run('echo two >index.js; git status');
  const mend = /`bulkhead (allow --write .*)`/.exec(String(stderr))![1].split(' ');
  expect((await app.cli(mend)).exitCode).toBe(0);
  expect(await inside('cat index.js ../lib/index.js; git status --short')).toBe('two\nlib\n M index.js');

  const committed = await app.run('echo three >index.js; mkdir ../new; git commit -qam Three');
  expect(withoutJailNote(committed.stderr)).toBe('');
  expect(await outside('git log -1 --format=%s --name-only; git status --short')).toBe(`Three\n\n${APP}/index.js`);
  expect((await app.cli(['status'])).stdout).not.toContain('Git does not work');
  expect((await app.cli(['undo'])).exitCode).toBe(0);
  expect(await outside(`git rev-list --count HEAD; cat ${APP}/index.js`)).toBe('1\ntwo');
});

test("the package's own policy still hides and holds, in files and in commits", async () => {
  expect(await inside('grep -rs --exclude-dir=.git dummy-t0[p] ../..; cut -d= -f1 .env ../../.env')).toBe(
    'PAY_KEY\nTOP_KEY',
  );
  await inside('echo x >deploy.sh; echo {} >.bulkhead/policy.jsonc; git add -A; git commit -qm Held');
  expect(await held()).toEqual(
    expect.arrayContaining(['deploy.sh', '.bulkhead/policy.jsonc'].map((name) => `../../${APP}/${name}`)),
  );
  expect([existsSync(join(app.root, 'deploy.sh')), await outside('git rev-list --count HEAD')]).toEqual([false, '1']);
  expect((await app.cli(['apply', 'deploy.sh'])).exitCode).toBe(0);
  expect((await app.cli(['discard'])).exitCode).toBe(0);
  expect([box.read(`${APP}/deploy.sh`), await held()]).toEqual(['x\n', []]);
});

test("the package's .env keeps its commands", async () => {
  const call = '. ./.env; curl -sS -H "Authorization: Bearer $PAY_KEY" https://pay.test';
  expect((await app.cli(['allow', '--secret', 'PAY_KEY', 'pay.test'])).exitCode).toBe(0);
  expect([await inside(call), pay.requests.at(-1).headers.authorization]).toEqual(['paid', 'Bearer dummy-t0p-pay']);
  expect((await app.cli(['allow', '--show', '.env'])).exitCode).toBe(0);
  expect(await inside('grep -h dummy-t0[p] .env ../../.env')).toBe('PAY_KEY=dummy-t0p-pay');
});

test.runIf(!IS_REMOTE)('an install raises the question, and a yes brings it back at once', async () => {
  const line = 'mkdir -p node_modules/b; echo b >node_modules/b/index.js';
  const ran = app.client.run({ what: { line }, cwd: app.root, origin: 'cli' }, { stdout() {}, stderr() {} });
  expect(await ran.result).toMatchObject({ status: 0, packagesDiffer: true });
  expect(await app.client.call('files.packages', { rule: 'sync' })).toEqual({ folders: ['node_modules'] });
  expect(box.read(`${APP}/node_modules/b/index.js`)).toBe('b\n');
  expect((await app.cli(['undo'])).exitCode).toBe(0);
  expect(existsSync(join(app.root, 'node_modules/b'))).toBe(false);
});

test('a shared folder is refused beside it, and without it the package has a copy of its own again', async () => {
  expect((await app.cli(['allow', '--share', 'db'])).exitCode).not.toBe(0);
  await inside('echo four >index.js');
  writeFileSync(layerFile(app.paths, 'workspace'), '{}');
  expect(await inside('cat index.js; test ! -e ../lib; mkdir -p node_modules; echo a >node_modules/a')).toBe('four');
  expect((await app.cli(['copy-out', 'node_modules'])).exitCode).toBe(0);
  expect(box.read(`${APP}/node_modules/a`)).toBe('a\n');
});
