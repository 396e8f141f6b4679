import { describe, expect, test } from 'vitest';
import { numbered } from '../../support/gate';
import { fs } from './folder-files';
import { commit, expectInStep, FILES, outside, REPO, rig, start, told } from './worktree-rig';

const A = '.worktrees/a';
const ADD = `git worktree add -q ${A} -b a`;
const MANY = { ...FILES, ...numbered('src', 60) };
const exists = (path: string) => fs.existsSync(`${rig.host}/${path}`);

describe('a worktree that is made inside the project', () => {
  test('is a linked one on the host, with its commits, index and files', async () => {
    await start();
    await rig.run(`${ADD}; cd ${A}; ${commit('new', 'one')}; echo staged > file; git add file; echo loose > loose`);
    expect(outside(`cd ${A}; git rev-parse --git-dir; git log --format=%s; git status -s`)).toBe(
      `${rig.host}/.git/worktrees/a\none\nfirst\nM  file\n?? loose`,
    );
    await expectInStep(A);
    outside(`cd ${A}; git commit -qm two`);
    await rig.start();
    await rig.run(`cd ${A}; git switch -qc b; ${commit('new', 'three')}`);
    expect(outside('git log --format=%s b --')).toBe('three\ntwo\none\nfirst');
    await expectInStep(A);
  });

  test('lands with a detached HEAD, and along with a new repository', async () => {
    await start(':', {}, { file: 'x', '.gitignore': '.worktrees' });
    await rig.run(`${REPO}; git worktree add -q --detach ${A}; cd ${A}; ${commit('new', 'one')}`);
    expect(outside(`git -C ${A} log --format=%s`)).toBe('one\nfirst');
    await expectInStep(A);
  });

  test('takes the place of one whose folder you deleted', async () => {
    await start(`${REPO}; ${ADD}; git worktree add -q .worktrees/b -b b`);
    outside('rm -r .worktrees');
    await rig.run(`git worktree prune; git branch -qd b; git worktree add -q ${A} a`);
    await rig.run(`cd ${A}; ${commit('new', 'one')}`);
    outside('git worktree prune');
    await expectInStep(A);
  });

  test('a held commit there stops no other worktree', async () => {
    await start();
    await rig.run(ADD);
    await rig.run(`${commit('file', 'fine')}; cd ${A}; ${commit('.envrc', 'run')}`);
    expect([rig.held(), outside('git log -1 --format=%s main --; git log -1 --format=%s a --')]).toEqual([
      [`${A}/.envrc`, `${A}/.git`],
      'fine\nfirst',
    ]);
    await rig.review('apply');
    await expectInStep(A);
  });

  test('waits for a first commit that is held', async () => {
    await start();
    await rig.run(`${ADD}; cd ${A}; ${commit('.envrc', 'run')}`);
    expect([rig.held(), exists(`${A}/.git`)]).toEqual([['.git', `${A}/.envrc`], false]);
    await rig.review('apply');
    await expectInStep(A);
  });

  test('undo takes it away, and undoing that brings it back', async () => {
    await start();
    await rig.run(`${ADD}; cd ${A}; ${commit('new', 'one')}`);
    const { redo } = await rig.undo();
    expect([exists(A), outside('git branch --list a')]).toEqual([false, '']);
    await expectInStep();
    await rig.undo(redo);
    expect(outside(`git -C ${A} log --format=%s`)).toBe('one\nfirst');
    await expectInStep(A);
  });

  test("among an agent's settings it is held, and apply or discard ends that", async () => {
    const place = '.claude/worktrees/t1';
    await start();
    await rig.run(`git worktree add -q ${place} -b t1`);
    expect([rig.held().includes(`${place}/.git`), exists('.claude')]).toEqual([true, false]);
    await rig.review('discard');
    await expectInStep();
    expect(await rig.run('ls -A')).not.toContain('.claude');
    await rig.run(`git worktree add -q ${place} t1`);
    await rig.review('apply');
    await rig.run(`cd ${place}; ${commit('file', 'one')}`);
    await expectInStep(place);
  });
});

describe.each([
  ['outside', () => start(`${REPO}; ${ADD}`, {}, MANY)],
  ['inside', () => start(REPO, {}, MANY).then(() => rig.run(ADD))],
])('with a worktree that was made %s', (_name, setUp) => {
  test('one command commits there, merges, and removes the worktree and its branch', async () => {
    await setUp();
    await rig.run(`cd ${A}; echo edited > file`);
    await rig.run(`git -C ${A} commit -qam work; git merge -q a; git worktree remove ${A}; git branch -qd a`);
    expect([exists(A), exists('.git/worktrees/a'), outside('git log --format=%s --all; cat file')]).toEqual([
      false,
      false,
      'work\nfirst\nedited',
    ]);
    await expectInStep();
    await rig.undo();
    expect(outside(`git -C ${A} status -sb`)).toBe('## a\n M file');
    await expectInStep(A);
  });

  test('move, lock, and a deletion with prune reach the host', async () => {
    await setUp();
    await rig.run(`echo staged > ${A}/file; git -C ${A} add file`);
    await rig.run(`git worktree move ${A} .worktrees/b`);
    expect([exists(A), outside('git -C .worktrees/b status -sb')]).toEqual([false, '## a\nM  file']);
    await expectInStep('.worktrees/b');
    await rig.run('git worktree lock --reason busy .worktrees/b');
    expect(outside('git worktree list --porcelain; git worktree unlock .worktrees/b')).toContain('locked busy');
    await rig.run('rm -rf .worktrees/b; git worktree prune');
    expect(exists('.worktrees/b')).toBe(false);
    await expectInStep();
  });

  test('it goes inside when the host moves or removes it', async () => {
    await setUp();
    outside(`git worktree move ${A} .worktrees/b`);
    await expectInStep('.worktrees/b');
    outside('git worktree remove .worktrees/b');
    await expectInStep();
    await rig.start();
    expect([await rig.run('ls .worktrees'), outside('ls .worktrees')]).toEqual(['', '']);
  });

  test('two worktrees swap branches, and both sides commit to one', async () => {
    await setUp();
    await rig.run(
      `git switch -q --detach; cd ${A}; ${commit('new', 'one')}; git switch -q main; git -C ../.. switch -q a`,
    );
    await expectInStep(A);
    await rig.run(`cd ${A}; ${commit('ours', 'guest')}; cd ${rig.host}/${A}; ${commit('theirs', 'host')}`);
    expect(outside(`git log --format=%s -1 main --; git log -1 --format=%s --branches='bulkhead-*'`)).toBe(
      'host\nguest',
    );
    await expectInStep(A);
  });

  test.each([
    ['a hidden file of the host', `echo key > ${A}/id_rsa`, 'has not seen'],
    ['a commit that no branch has', `cd ${A}; git switch -q --detach; ${commit('new', 'alone')}`, 'no branch has'],
    ['many files that git lacks', `cp -r src ${A}/more`, '60 files that git does not have'],
    ['a lock', `git worktree lock ${A}`, 'locked'],
  ])('its removal is held for %s', async (_what, given, reason) => {
    await setUp();
    outside(given);
    await rig.run(`git worktree remove -ff ${A}`);
    expect(told()).toContain(reason);
    expect([exists(`${A}/.git`), exists(`${A}/src/1.txt`)]).toEqual([true, true]);
    await rig.review('discard');
    await rig.run(`test -f ${A}/src/1.txt; git worktree remove -ff ${A}`);
    await rig.review('apply');
    expect([exists(`${A}/.git`), exists(`${A}/src`)]).toEqual([false, false]);
    await expectInStep();
  });

  test('it comes back with a repository that was deleted inside', async () => {
    await setUp();
    await rig.run('rm -rf .git .worktrees');
    expect(exists(`${A}/src/1.txt`)).toBe(true);
    await rig.review('discard');
    await rig.run(`cd ${A}; ${commit('new', 'one')}`);
    await expectInStep(A);
  });
});

describe('a submodule that is first set up inside', () => {
  const GIT = 'git -c protocol.file.allow=always';
  const LIB = `git init -qb main ../lib; (cd ../lib; ${commit('f', 'lib')}); ${REPO}`;

  test('is a real one once it is applied', async () => {
    await start(LIB);
    await rig.run(
      `${GIT} submodule -q add ${rig.folder}/lib vendor/lib; cd vendor/lib; git switch -qc lfs; ${commit('g', 'inner')}`,
    );
    await rig.run('git commit -qam outer');
    await rig.review('apply');
    expect(outside('cat vendor/lib/.git; git -C vendor/lib log --format=%s; git submodule status | cut -c1')).toBe(
      'gitdir: ../../.git/modules/vendor/lib\ninner\nlib',
    );
    await expectInStep('vendor/lib');
    outside(`cd vendor/lib; git config user.name Me; ${commit('h', 'host')}`);
    await rig.start();
    await expectInStep('vendor/lib');
    await rig.run('cd vendor/lib; git config core.worktree /; echo x > ../../.git/modules/vendor/lib/hooks/pre-push');
    expect([rig.held(), outside('git -C vendor/lib config core.worktree')]).toEqual([
      ['vendor/lib/.git/hooks/pre-push'],
      '../../../../vendor/lib',
    ]);
  });

  test('in a new worktree, it lies in that worktree’s git folder', async () => {
    await start(`${LIB}; ${GIT} submodule -q add ../lib lib; git commit -qm lib`);
    await rig.run(`${ADD}; cd ${A}; ${GIT} submodule -q update --init`);
    await rig.review('apply');
    expect(outside(`git -C ${A}/lib rev-parse --absolute-git-dir`)).toBe(`${rig.host}/.git/worktrees/a/modules/lib`);
    await expectInStep(A, `${A}/lib`);
  });
});

describe('what only looks like a worktree', () => {
  /** Git's own two ends, written by hand around a folder that exists. */
  const claim = (folder: string) =>
    `git worktree add -q --detach --no-checkout spare; mkdir -p ${folder}; mv spare/.git ${folder}; rmdir spare
     echo "$PWD/${folder}/.git" > .git/worktrees/spare/gitdir`;

  test.each(['.vscode', '.claude/worktrees/x', '.github', 'tools'])('lifts no hold: %s', async (folder) => {
    await start(`${REPO}; mkdir hooks; ${commit('hooks/go', 'go')}; ${commit('.envrc', 'run')}`);
    const path = `${folder}/${folder === 'tools' ? '.envrc' : 'hooks/go'}`;
    await rig.run(`${claim(folder)}; mkdir -p ${folder}/hooks; cp ${path.slice(folder.length + 1)} ${path}`);
    expect(rig.held()).toEqual(expect.arrayContaining([path, `${folder}/.git`]));
    expect([exists(path), exists(`${folder}/.git`), exists('.git/worktrees')]).toEqual([false, false, false]);
  });

  test('is held if a file that has landed would run from its root', async () => {
    await start(`${REPO}; git config core.hooksPath tools`);
    await rig.run('mkdir -p x/tools; echo mine > x/tools/pre-commit');
    await rig.run(claim('x'));
    expect([rig.held(), exists('x/.git')]).toEqual([['x/.git'], false]);
    expect(rig.store.holds.all.get('x/.git')?.git?.after).toContain('mine');
  });

  test('a pointer opens no other folder, new or in the place of a true one', async () => {
    await start(`git init -q ../other; (cd ../other; ${commit('secret', 'secret')}); ${REPO}; ${ADD}`);
    const pointer = outside(`cat ${A}/.git`);
    await rig.run(
      `mkdir x y; echo 'gitdir: ${rig.folder}/other/.git' | tee x/.git > y/p; cp ${A}/.git y; mv y/p ${A}/.git`,
    );
    expect([rig.held(), exists('y/.git'), outside(`cat ${A}/.git`)]).toEqual([[`${A}/.git`, 'x/.git'], false, pointer]);
    expect(told()).toContain('y/.git stays in the sandbox');
    await rig.review('apply');
    expect(await rig.run(`find . -name secret; git -C ${A} log --all --format=%s; test ! -d x/.git`)).toBe('first');
    expect(outside(`cat ${A}/.git`)).toBe(pointer);
  });
});
