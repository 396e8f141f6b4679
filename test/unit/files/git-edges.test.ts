import { afterEach, describe, expect, test, vi } from 'vitest';
import { applyHolds } from '../../../src/files/sync/apply-discard';
import { digestOf } from '../../../src/files/review/holds';
import { numbered } from '../../support/gate';
import { fs } from './folder-files';
import { put, Rig, sh, type RigOptions } from './rig';

let rig: Rig;
afterEach(() => {
  rig.dispose();
  vi.unstubAllEnvs();
});

const REPO = 'git init -qb main; git add -A; git commit -qm first';
const outside = (line: string) => sh(rig.host, line);
const inside = (line: string) => sh(rig.guest, line);
const told = () => rig.told.join('\n');
const flow = () => rig.gate.flow(rig.reporter(), true);
const close = () => rig.gate.close(rig.reporter(), false);
const changedBy = (ref: string) => outside(`git show --format=%s --name-status ${ref}`).split(/\s+/).join(' ');

async function start(files: Record<string, string>, setUp = REPO, rules?: RigOptions['rules']) {
  rig = new Rig({ rules });
  vi.stubEnv('HOME', rig.folder);
  put(rig.host, files);
  outside(setUp);
  await rig.start();
}

test.each([
  ['git switch -qc topic', 'On branch topic', 'main'],
  ['git switch -q --detach', 'HEAD detached at', 'main'],
  ['git branch -m trunk', 'On branch trunk', 'old'],
])('after `%s` inside, git outside knows where it is and where it was', async (line, status, before) => {
  await start({ a: 'a\n' }, `${REPO}; git switch -qc old; git switch -q main`);
  await rig.run(line);
  expect(outside('git status')).toContain(status);
  expect(outside('git switch -q -; git branch --show-current')).toBe(before);
});

describe('a switch of branch outside during a command', () => {
  const begin = () =>
    start({ a: 'a\n', b: 'b\n' }, `${REPO}; git switch -qc wip; echo wip > b; git commit -qam wip; git switch -q main`);
  const FIX = 'echo fix > a; git commit -qam fix';

  test.each([
    ['git checkout -q wip', 'wip'],
    ['git switch -qc fresh', 'fresh'],
    ['git checkout -q --detach wip', 'HEAD'],
    ['git merge -q wip', 'main'],
  ])('after `%s` the commit lands on %s, with its own change alone', async (line, ref) => {
    await begin();
    outside(line);
    const before = outside('git rev-parse HEAD');
    await flow();
    inside(FIX);
    await close();
    expect([changedBy(ref), outside('git rev-parse HEAD~; git status --porcelain'), rig.held()]).toEqual([
      'fix M a',
      before,
      [],
    ]);
  });

  test.each([
    ['on the old branch', FIX],
    ['on a new branch', `git switch -qc other; ${FIX}`],
  ])('a commit %s that came before HEAD did is held, and can be made again', async (_name, line) => {
    await begin();
    outside('git checkout -q wip');
    inside(`echo wip > b; ${line}`);
    await close();
    expect([rig.held(), changedBy('main')]).toEqual([['.git'], 'first A a A b']);
    expect(told()).toContain('you switched from main to wip');
    await rig.start();
    await rig.run('git branch unrelated');
    expect(rig.held()).toEqual(['.git']);
    await rig.review('discard');
    await rig.run('git commit -qam fix');
    expect([changedBy('wip'), changedBy('main'), rig.held()]).toEqual(['fix M a', 'first A a A b', []]);
  });

  test('HEAD does not go in past a commit that has not been reported', async () => {
    await begin();
    outside('git switch -qc fresh');
    inside('git commit -q --allow-empty -m empty');
    await rig.gate.flow(rig.reporter(), false);
    await close();
    expect(rig.held()).toEqual(['.git']);
    await rig.review('apply');
    expect([changedBy('main'), rig.held()]).toEqual(['empty', []]);
  });

  test("HEAD does not go in ahead of a file, or the commit would undo the new branch's change", async () => {
    await begin();
    inside('echo mine > b');
    outside('git checkout -q wip');
    await flow();
    inside('git commit -qam mine');
    await close();
    expect([rig.held(), changedBy('wip'), changedBy('main')]).toEqual([['.git', 'b'], 'wip M b', 'first A a A b']);
  });

  test('a commit that was held before the switch does not wait for it', async () => {
    await begin();
    await rig.run('echo x > .envrc; git add -A; git commit -qm envrc');
    outside('git checkout -q wip');
    await rig.run();
    await rig.review('apply', ['.envrc']);
    expect([changedBy('main'), rig.held()]).toEqual(['envrc A .envrc', []]);
  });
});

describe('a tracked file that is kept out', () => {
  const FILES = { a: 'a\n', '.env.example': 'KEY=\n', 'keys/one': '1\n', 'dist/out': 'built\n' };
  const RULES = { hide: ['**/.env.*', 'keys'], private: ['dist'] };
  const COMMIT = 'echo b >> a; git add -A; git commit -qm work';
  const MARKS = 'git ls-files -t | grep -v ^H || true';

  test('is no change to status, add, stash or reset, and its mark stays inside', async () => {
    await start(FILES, REPO, RULES);
    expect(await rig.run('git status --porcelain; git diff HEAD; ls -A')).toBe('.git\na');
    await rig.run(`echo c > a; git stash -q; git reset -q --hard; ${COMMIT}`);
    expect([changedBy('main'), outside(`git status --porcelain; ${MARKS}`), rig.held()]).toEqual(['work M a', '', []]);
    outside('echo 2 > keys/two; echo MORE= >> .env.example; git add -A; git commit -qm more');
    await rig.run(COMMIT);
    expect([changedBy('main'), rig.held()]).toEqual(['work M a', []]);
  });

  test('follows the policy both ways', async () => {
    await start(FILES);
    rig.options.rules = RULES;
    await rig.start();
    expect(await rig.run('git status --porcelain; ls .env.example 2>/dev/null || true')).toBe('');
    rig.options.rules = {};
    await rig.start();
    expect([await rig.run(`git status --porcelain; ${MARKS}; cat .env.example`), rig.held()]).toEqual(['KEY=', []]);
  });

  test('is marked again after the index was made anew', async () => {
    await start(FILES, REPO, RULES);
    await rig.run('rm .git/index; git reset -q');
    expect([await rig.run('git status --porcelain'), rig.held()]).toEqual(['', []]);
  });

  test.each([COMMIT, 'git add -A'])('is not deleted by `%s` while it has lost its mark', async (line) => {
    await start(FILES, REPO, RULES);
    await rig.run(`rm .git/index; git reset -q; ${line}`);
    expect([rig.held(), outside('git ls-files | wc -l')]).toEqual([['.git'], '4']);
    expect(told()).toContain('it deletes .env.example, which your project has and keeps out');
    await rig.review('discard');
    expect(await rig.run('git status --porcelain | grep D || true')).toBe('');
  });

  test("leaves the user's own mark alone, and the sandbox's own is still held", async () => {
    await start(FILES, `${REPO}; git update-index --skip-worktree .env.example`, RULES);
    await rig.run(COMMIT);
    expect([outside(MARKS), rig.held()]).toEqual(['S .env.example', []]);
    await rig.run('git update-index --skip-worktree a');
    expect(rig.held()).toEqual(['.git']);
  });
});

describe("the host's hidden file", () => {
  const real = () => fs.readFileSync(`${rig.host}/app/.env`, 'utf8');

  test('is replaced only by an apply that names it', async () => {
    await start({ 'app/.env': 'real', 'app/.env.example': 'example' }, ':');
    await rig.run('cd app; test -f .env || cp .env.example .env; echo x > .envrc');
    const { store, gate } = rig;
    const versions = Object.fromEntries(store.holds.list().map((hold) => [hold.path, digestOf(hold)]));
    await applyHolds({ store, reporter: rig.reporter(), copyFor: () => gate }, Object.keys(versions), versions);
    for (const paths of [undefined, [''], ['app']]) await rig.review('apply', paths);
    expect([real(), rig.held()]).toEqual(['real', ['app/.env']]);
    expect(told()).toContain('`bulkhead apply app/.env`');
    await rig.review('apply', ['app/.env']);
    expect([real(), rig.held()]).toEqual(['example', []]);
  });

  test('also stays when the sandbox made it and the user filled it in', async () => {
    await start({ 'app/a': '' }, ':');
    await rig.run('echo KEY= > app/.env');
    put(rig.host, { 'app/.env': 'real' });
    await rig.run('echo MORE= >> app/.env');
    await rig.review('apply');
    expect([real(), rig.held()]).toEqual(['real', ['app/.env']]);
  });
});

describe('many deletions and their commit', () => {
  const begin = () => start({ a: 'a\n', ...numbered('old', 67) });
  const REMOVE = 'git rm -rqf old; git commit -qm remove';
  const state = () => outside('git log -1 --format=%s; ls old 2>/dev/null | wc -l; git status --porcelain | wc -l');
  const edit = () => outside('for file in old/*; do echo edited >> $file; done');

  test('land at once when the history has the content, and undo takes both back', async () => {
    await begin();
    await rig.run(REMOVE);
    expect([state(), rig.held(), told()]).toEqual(['remove\n0\n0', [], '']);
    await rig.undo();
    expect(state()).toBe('first\n67\n0');
  });

  test.each([[undefined], [['old']], [['.git']]])(
    'wait together when it does not, and land together with apply %j',
    async (paths) => {
      await begin();
      edit();
      await rig.run(REMOVE);
      expect([state(), rig.held().length]).toEqual(['first\n67\n67', 68]);
      await rig.review('apply', paths);
      expect([state(), rig.held()]).toEqual(['remove\n0\n0', []]);
    },
  );

  test.each([
    ['the commit is held for another reason', `echo x > .envrc; git add .envrc; ${REMOVE}`],
    ['the commit replaces the history that has them', 'git rm -rq old; git commit -q --amend -m remove'],
    ['they are only staged', 'git rm -rq old'],
  ])('wait together when %s', async (_name, line) => {
    await begin();
    await rig.run(line);
    expect([state(), rig.held().includes('.git')]).toEqual(['first\n67\n0', true]);
    await rig.review('discard');
    expect([await rig.run('git status --porcelain; ls old | wc -l'), rig.held()]).toEqual(['67', []]);
  });

  test('a commit does not land by itself once its deletions were discarded', async () => {
    await begin();
    await rig.run('rm -r old');
    await rig.run('git commit -qam remove');
    await rig.review('discard', ['old']);
    await rig.run('git branch unrelated');
    expect([state(), rig.held()]).toEqual(['first\n67\n0', ['.git']]);
  });
});
