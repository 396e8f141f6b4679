import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createFixture, type Fixture } from '../support/fixture';
import { gateOf, numbered, type GateKit } from '../support/gate';

const T1 = '.claude/worktrees/t1';
const LIST = "git worktree list --porcelain | grep -E '^(worktree|HEAD|branch|prunable)' | sort";
const commit = (name: string) => `echo ${name} > ${name}; git add ${name}; git commit -qm ${name}`;

let box: Fixture;
let gate: GateKit;
const inside = (line: string) => gate.inside(`set -e; ${line}`);
const outside = (line: string) => gate.outside(`set -e; ${line}`);
const exists = (path: string) => existsSync(join(box.root, path));

async function expectInStep() {
  const state = `${LIST}; git show-ref; git status --porcelain`;
  expect(await inside(state)).toBe(await outside(`${state}; git fsck --no-dangling 2>&1`));
  expect(await gate.held()).toEqual([]);
}

beforeAll(async () => {
  const files = { '.vscode/settings.json': '{}\n', '.gitignore': '.worktrees\n.claude/worktrees\n' };
  box = await createFixture({ git: true, files: { ...files, ...numbered('src', 60) } });
  gate = gateOf(box);
});
afterAll(() => box.dispose());

test("a worktree made outside among an agent's settings holds no commit, and its own settings stay held", async () => {
  await inside('true');
  await outside(`git worktree add -q ${T1} -b t1`);
  await inside(`${commit('first')}; cd ${T1}; ${commit('second')}; cd - >/dev/null; git merge -q --no-edit t1`);
  expect(await outside(`cat first second; git -C ${T1} log -1 --format=%s`)).toBe('first\nsecond\nsecond');
  await expectInStep();
  await inside(`echo run > ${T1}/.envrc`);
  expect(await gate.held()).toEqual([`${T1}/.envrc`]);
  await box.client.call('files.discard', {});
  await outside(`git worktree remove ${T1}`);
  await expectInStep();
  expect([exists(T1), await inside('ls .claude/worktrees')]).toEqual([false, '']);
});

test('a worktree made inside is a real one, and can be moved, merged and removed there', async () => {
  // The pause lets the files cross while the command still runs.
  await inside(`git worktree add -q .worktrees/a -b a; sleep 1; cd .worktrees/a; ${commit('third')}`);
  expect(await outside('cd .worktrees/a; git rev-parse --git-dir; git log -1 --format=%s; git status -s')).toBe(
    `${box.root}/.git/worktrees/a\nthird`,
  );
  await expectInStep();
  await inside('git worktree move .worktrees/a .worktrees/b');
  expect([exists('.worktrees/a'), await outside('git -C .worktrees/b status -sb')]).toEqual([false, '## a']);
  await inside('git merge -q a; git worktree remove .worktrees/b; git branch -qd a; git worktree prune');
  expect([exists('.worktrees/b'), box.read('third')]).toEqual([false, 'third\n']);
  await expectInStep();
});

test('a worktree made beside the project is held, stops a reset, and is applied where no folder is', async () => {
  const made = await gate.run(`set -e; git worktree add -q ../fix -b fix; cd ../fix; ${commit('fourth')}`);
  expect([made.exitCode, await gate.held(), exists('../fix')]).toEqual([0, ['../fix'], false]);
  expect(made.stderr).toMatch(/\.\.\/fix was added in the sandbox and is held/);
  expect(made.stderr).not.toContain('will not reach');
  await inside('cd ../fix; echo staged > fourth; git add fourth; echo loose > loose');
  expect((await box.cli(['reset'])).stderr).toContain('would lose');
  expect((await box.cli(['changes'])).stdout).toContain('on fix');

  await outside('mkdir ../fix; echo mine > ../fix/note');
  expect((await box.cli(['apply', '../fix'])).stderr).toContain('exists on your computer');
  expect(await outside('ls -A ../fix; rm -r ../fix')).toBe('note');
  await box.cli(['stop']);
  expect((await box.cli(['apply', '../fix'])).exitCode).toBe(0);
  expect(await outside('cd ../fix; git status -sb; git log -1 --format=%s')).toBe(
    '## fix\nM  fourth\n?? loose\nfourth',
  );
  await inside('test ! -e ../fix');
  await expectInStep();
});

test('a submodule first set up inside is a real one', async () => {
  await inside(`git init -q /tmp/lib; (cd /tmp/lib; ${commit('library')})
    git -c protocol.file.allow=always submodule -q add /tmp/lib lib
    (cd lib; git switch -qc objects; ${commit('inner')}); git commit -qam lib`);
  await box.client.call('files.apply', {});
  expect(await outside('cat lib/.git; git -C lib log --format=%s objects --; git log -1 --format=%s')).toBe(
    'gitdir: ../.git/modules/lib\ninner\nlibrary\nlib',
  );
  await expectInStep();
});

test('a forged pointer and a look-alike worktree open no other folder and lift no hold', async () => {
  await outside(`git init -q ../other; cd ../other; ${commit('secret')}`);
  const other = join(box.root, '../other');
  await inside(`mkdir -p forged .claude/worktrees/fake; echo 'gitdir: ${other}/.git' > forged/.git
    git worktree add -q --detach --no-checkout spare; mv spare/.git .claude/worktrees/fake; rmdir spare
    echo "$PWD/.claude/worktrees/fake/.git" > .git/worktrees/spare/gitdir`);
  await inside('echo x > .claude/worktrees/fake/file');
  expect(await gate.held()).toEqual(['.claude/worktrees/fake/.git', '.claude/worktrees/fake/file', 'forged/.git']);
  expect([exists('.claude/worktrees/fake'), exists('.git/worktrees/spare')]).toEqual([false, false]);

  await box.client.call('files.apply', { paths: ['forged/.git'] });
  expect((await gate.run(`git -C forged log --format=%s; cat ${other}/secret`)).stdout).not.toContain('secret');
  await box.client.call('files.discard', {});
  expect(await outside('git -C ../other log --all --format=%s; git -C ../other worktree list | wc -l')).toBe(
    'secret\n1',
  );
  await outside('rm -r forged');
  await expectInStep();
});
