import { createHash } from 'node:crypto';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { parseIndex, renderIndex } from '../../../src/files/git/index-file';
import { gitSetUp } from '../../../src/sandbox/parts/git-settings';
import { fs } from './folder-files';
import { put, Rig, sh } from './rig';

let rig: Rig;
afterEach(() => {
  rig.dispose();
  vi.unstubAllEnvs();
});

const REPO = 'git init -qb main; git add -A; git commit -qm first';
const FILES = { file: 'base\n', other: 'base\n', 'in/a': 'a\n', 'out/b': 'b\n', 'tools/run': '' };
const commit = (path: string, text: string) => `echo ${text} > ${path}; git add ${path}; git commit -qm ${text}`;
const onSide = (lines: string) => `git switch -qc side; ${lines}; git switch -q main`;
const DIVERGED = `${REPO}; ${onSide(`${commit('file', 'side')}; ${commit('new', 'later')}`)}; ${commit('file', 'main')}`;
/** Leaves a repository of three commits beside an empty project. */
const UPSTREAM = `${REPO}; git tag old; ${commit('out/b', 'second')}; ${commit('file', 'third')}
  git config uploadpack.allowFilter true; mkdir ../up; mv .git * ../up`;
const clone = (flags: string) => `${UPSTREAM}; git clone -q ${flags} "file://$PWD/../up" .`;

const outside = (line: string) => sh(rig.host, line);
const told = () => rig.told.join('\n');
const isAtLeast = (minor: number) => Number(sh('/', 'git version').replace(/\D*2\.(\d+).*/, '$1')) >= minor;

async function start(setUp: string, files: Record<string, string> = FILES) {
  rig = new Rig();
  vi.stubEnv('HOME', rig.folder);
  put(rig.host, files);
  outside(setUp);
  await rig.start();
}

async function expectInStep() {
  const state = 'git show-ref; git stash list; git ls-files --stage -t; git status --porcelain -b';
  expect([rig.held(), outside(`git fsck --no-dangling; ${state}`)]).toEqual([[], await rig.run(state)]);
}

describe("what the host's git would run", () => {
  test.each([
    ['a filter', "git config filter.tidy.clean 'sh tools/run %f out/'"],
    ['a merge driver', `git config merge.mine.driver '"./tools/run" %A'`],
    ['a hook in the configuration', 'git config hook.lint.command tools/run'],
    ["the user's own hooks path", 'git config -f ../.gitconfig core.hooksPath tools'],
    ['a path from the home folder', "git config core.hooksPath '~/project/tools'"],
    [
      'an include within an include',
      'git config include.path ../tools/more; git config -f tools/more include.path run',
    ],
    ['a link in the hooks path', 'git config core.hooksPath in; ln -s ../tools/run in/pre-commit'],
    ['a hook behind two links', 'ln -s tools/run step; ln -s ../../step .git/hooks/pre-push'],
  ])('is held: %s', async (_name, setUp) => {
    await start(`${REPO}; ${setUp}`);
    await rig.run('echo "# new" > tools/run; echo fine > out/b');
    expect([rig.held(), outside('cat tools/run out/b')]).toEqual([['tools/run'], 'fine']);
  });

  test('is nothing with an empty hooks path', async () => {
    await start(`${REPO}; git config core.hooksPath ''`);
    await rig.run('echo fine > file');
    expect([rig.held(), outside('cat file')]).toEqual([[], 'fine']);
  });

  test('is held in a commit of any worktree', async () => {
    await start(`${REPO}; git config core.hooksPath "$PWD/tools"; git worktree add -q wt`);
    await rig.run(`cd wt; ${commit('tools/run', 'hook')}`);
    expect(rig.held()).toEqual(['wt/.git']);
    await rig.review('discard');
    await rig.run(`cd wt; git checkout -q .; ${commit('file', 'fine')}`);
    expect(outside('git log --format=%s wt --')).toBe('fine\nfirst');
  });

  test('is held on its way into a bare repository that has a worktree here', async () => {
    await start(`${UPSTREAM}; git clone -q --bare ../up .bare; git -C .bare worktree add -q ../main`);
    const push = (path: string) =>
      rig.run(
        `rm -rf ../work; git clone -q .bare ../work; cd ../work; ${commit(path, 'new')}; git push -qf origin HEAD:side`,
      );
    await push('file');
    expect([rig.held(), outside('git -C main log -1 --format=%s side')]).toEqual([[], 'new']);
    await push('.envrc');
    expect(rig.held()).toEqual(['.bare']);
  });

  test.runIf(isAtLeast(54))("is not run by Bulkhead's own calls: a hook in the configuration", async () => {
    await start(
      `${REPO}; git config hook.note.event reference-transaction; git config hook.note.command "touch $PWD/../ran #"`,
    );
    await rig.run('git -c hook.note.enabled=false branch side');
    expect([outside('git branch --list side'), fs.existsSync(`${rig.folder}/ran`)]).toEqual(['side', false]);
  });

  test("the user's settings come from both of their files, and not through a git in the project", async () => {
    await start(`${REPO}; printf '#!/bin/sh\\n' > tools/git; chmod +x tools/git; git config user.name Local`);
    put(rig.folder, { '.gitconfig': '[user]\nname = Me\n', '.config/git/config': '[user]\nemail = me@example.test\n' });
    const PATH = `${rig.host}/tools:${process.env.PATH}`;
    const { files } = await gitSetUp(rig.host, { HOME: rig.folder, PATH, GIT_CONFIG_NOSYSTEM: '1' }, '/git');
    expect(files['/git/config']).toContain('[user]\n\temail = me@example.test\n\tname = Me\n[core]');
  });

  test('a new remote is held once a repository has history, even on an unborn branch', async () => {
    await start(':');
    await rig.run(REPO);
    await rig.run('git checkout -q --orphan unborn');
    await rig.run('git remote add other https://git.test/other');
    expect(rig.held()).toEqual(['.git/config']);
  });
});

describe('work under way', () => {
  test('a merge that the host finishes gives back the changes that it stashed', async () => {
    await start(`${DIVERGED}; echo mine > other`);
    await rig.run('git merge --autostash side || true');
    expect(outside('git commit -qam merged; cat other')).toBe('mine');
    await expectInStep();
  });

  test.each([
    ['--no-ff --no-commit', "Merge branch 'side' 2"],
    ['--squash', 'Squashed commit of the following: 1'],
  ])('the host can finish a merge with %s', async (flags, result) => {
    await start(`${REPO}; ${onSide(commit('file', 'side'))}`);
    await rig.run(`git merge -q ${flags} side`);
    expect(outside('git commit -q --no-edit; echo $(git log -1 --format=%s) $(git log -1 --format=%p | wc -w)')).toBe(
      result,
    );
    await expectInStep();
  });

  test('a merge of several branches stays inside until it ends', async () => {
    await start(
      `${REPO}; ${onSide(commit('file', 'side'))}; git branch -m side one; ${onSide(commit('other', 'side'))}`,
    );
    await rig.run('git merge -q --no-ff --no-commit one side');
    expect([told(), outside('git diff --cached')]).toEqual([expect.stringContaining('several branches'), '']);
    await rig.run('git commit -q --no-edit');
    await expectInStep();
  });

  test('the remaining steps of a cherry-pick are said to be inside', async () => {
    await start(DIVERGED);
    await rig.run('git cherry-pick main..side || true');
    expect([told(), fs.existsSync(`${rig.host}/.git/sequencer`)]).toEqual([
      expect.stringContaining('remaining steps'),
      false,
    ]);
    await rig.run('git add file; GIT_EDITOR=true git cherry-pick --continue');
    expect(outside('git log -2 --format=%s')).toBe('later\nside');
  });

  test.each([
    ['a branch that the host is rebasing', 'git rebase side || true', 'git branch -f main side', 'rebasing'],
    [
      "a switch to another worktree's branch",
      'git worktree add -q ../wt side',
      'git switch -q --ignore-other-worktrees side',
      'another worktree',
    ],
    [
      'dropping ten stashes',
      'for n in $(seq 10); do echo $n > file; git stash -q; done',
      'git stash clear',
      '10 branches, tags or stashes',
    ],
  ])('holds %s', async (_name, setUp, line, reason) => {
    await start(`${DIVERGED}; ${setUp}`);
    await rig.run(line);
    expect([rig.held(), told()]).toEqual([['.git'], expect.stringContaining(reason)]);
  });

  test.each([
    ['a long message', 'git stash -qm "$(seq -s x 2000)"'],
    ['no log', 'git stash -q; git reflog expire --expire=now refs/stash'],
  ])('a stash with %s lands', async (_name, line) => {
    await start(REPO);
    await rig.run(`echo mine > file; ${line}`);
    expect(outside('git stash pop -q; cat file')).toBe('mine');
  });

  test("a stash that the host pops is gone inside, even after the sandbox's gc", async () => {
    await start(REPO);
    await rig.run('echo mine > file; git stash -q; git gc -q');
    outside('git stash pop -q');
    expect(await rig.run('git for-each-ref refs/stash')).toBe('');
    await expectInStep();
  });

  test('notes that both sides wrote are both kept', async () => {
    await start(REPO);
    await rig.run(`git notes add -m guest; git -C ../project notes add -m host`);
    const kept = /commits are on (\S+):/.exec(told())?.[1];
    expect(outside(`git notes show; git notes --ref ${kept} show`)).toBe('host\nguest');
  });
});

describe('kinds of repository', () => {
  test.each(['--no-sparse-index', '--sparse-index'])('a sparse checkout with %s follows a merge', async (flag) => {
    await start(`${REPO}; ${onSide(commit('out/new', 'side'))}; git sparse-checkout set --cone ${flag} in`);
    await rig.run(`git merge -q side; ${commit('in/a', 'guest')}`);
    expect(outside('git log --format=%s; ls')).toBe('guest\nside\nfirst\nfile\nin\nother');
    await expectInStep();
  });

  test('a sparse checkout that the sandbox starts and ends is reviewed whole', async () => {
    await start(REPO);
    await rig.run('git sparse-checkout set --cone in');
    expect(rig.held()).toEqual(['.git', '.git/config', '.git/info/sparse-checkout']);
    await rig.review('apply');
    expect(outside('git sparse-checkout list')).toBe('in');
    outside('git sparse-checkout set out');
    expect(await rig.run('git sparse-checkout list')).toBe('out');
    await rig.run('git sparse-checkout disable');
    await rig.review('apply');
    expect(outside('git config core.sparseCheckout')).toBe('false');
    await expectInStep();
  });

  test('a split index in the sandbox waits, and says how to go on', async () => {
    await start(REPO);
    await rig.run(`git update-index --split-index; ${commit('file', 'guest')}`);
    await expect(rig.review('apply')).rejects.toThrow('--no-split-index');
    await rig.run(/`(git update-index.*?)`/.exec(told())![1]);
    expect(outside('git log -1 --format=%s')).toBe('guest');
    await expectInStep();
  });

  test('an index with an unknown extension is read only if that is optional', async () => {
    await start(':', {});
    const empty = renderIndex(new Map(), 'sha1');
    const having = (name: string) =>
      Buffer.concat([empty.subarray(0, 12), Buffer.from(`${name}\0\0\0\0`), empty.subarray(12)]);
    expect(parseIndex(having('NEWX'), 'sha1').size).toBe(0);
    expect(() => parseIndex(having('newx'), 'sha1')).toThrow('extension');
  });

  test.each([
    ['--unshallow', 'third\nsecond\nfirst'],
    ['--deepen 1', 'third\nsecond'],
  ])('history that the sandbox fetches with %s lands', async (flags, history) => {
    await start(clone('--depth 1'));
    await rig.run(`git fetch -q ${flags}; git branch older HEAD^`);
    expect(outside('git log --format=%s')).toBe(history);
    await expectInStep();
  });

  test("a root that the sandbox's gc forgets stays a root on the host", async () => {
    await start(`${clone('--depth 1')}; git fetch -q --depth 1 origin old:refs/heads/old`);
    await rig.run(
      'git branch -qD old; git tag -d old || true; git reflog expire --expire=now --all; git gc -q --prune=now',
    );
    expect(outside('wc -l < .git/shallow')).toBe('2');
    await expectInStep();
  });

  test('in a partial clone, commits land with the content that the sandbox fetched', async () => {
    await start(clone('--filter=blob:none'));
    await rig.run(`git switch -qc side old; ${commit('in/a', 'guest')}`);
    expect([told(), outside('git log --format=%s; git status --porcelain')]).toEqual(['', 'guest\nfirst']);
    await expectInStep();
  });

  test('in a partial clone, a commit may name content that neither side has', async () => {
    await start(
      `${clone('--filter=blob:none --no-checkout')}; git sparse-checkout set --no-cone /file; git checkout -q`,
    );
    await rig.run(commit('file', 'guest'));
    expect([told(), outside('git log -1 --format=%s')]).toEqual(['', 'guest']);
    await expectInStep();
  });

  test('a partial clone that is sparse too can switch between old commits', async () => {
    await start(clone('--filter=blob:none --sparse'));
    await rig.run('git switch -q --detach old');
    expect([told(), outside('git log --format=%s')]).toEqual(['', 'first']);
  });

  test('new history that a partial clone fetches inside waits for the host to fetch it', async () => {
    await start(`${clone('--filter=blob:none --sparse')}; cd ../up; ${commit('out/b', 'fourth')}`);
    await rig.run(`git pull -q; ${commit('file', 'guest')}; mv ../up ../away`);
    expect([rig.held(), told()]).toEqual([['.git'], expect.stringContaining('run `git fetch` outside the sandbox')]);
    outside('mv ../away ../up; git fetch -q');
    await rig.review('apply');
    expect(outside('git log -2 --format=%s')).toBe('guest\nfourth');
    await expectInStep();
  });

  test("applying a setting keeps the host's value that the sandbox never saw", async () => {
    await start(`${REPO}; git config http.extraHeader host`);
    await rig.run('git config http.extraHeader guest');
    await rig.review('apply');
    expect(outside('git config --get-all http.extraHeader')).toBe('host\nguest');
  });

  test("a new repository lands whatever formats the host's user prefers", async () => {
    await start(
      'git config -f ../.gitconfig init.defaultRefFormat reftable; git config -f ../.gitconfig init.defaultObjectFormat sha256',
    );
    await rig.run(REPO);
    await expectInStep();
  });

  test.runIf(isAtLeast(48))('a new repository in the reftable format lands once it is migrated', async () => {
    await start(':');
    await rig.run(REPO.replace('init', 'init --ref-format=reftable'));
    await rig.run(/`(git refs migrate.*?)`/.exec(told())![1]);
    await expectInStep();
  });
});

test('LFS content lands only under its own hash', async () => {
  await start(REPO);
  const [honest, forged] = ['honest', 'other'].map((text) => createHash('sha256').update(text).digest('hex'));
  for (const oid of [honest, forged]) {
    put(rig.guest, {
      [`${oid}.bin`]: `version 1\noid sha256:${oid}\nsize 6\n`,
      [`.git/lfs/objects/${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}`]: 'honest',
    });
  }
  await rig.run('git config lfs.repositoryformatversion 0; git add -A; git commit -qm large');
  expect([rig.held(), outside('find .git/lfs -type f -exec basename {} +')]).toEqual([[], honest]);
});
