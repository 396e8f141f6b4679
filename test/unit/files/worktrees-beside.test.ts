import { tmpdir } from 'node:os';
import { describe, expect, onTestFinished, test } from 'vitest';
import { applyHolds } from '../../../src/files/sync/apply-discard';
import { assertFewHolds } from '../../../src/files/sync/unlanded';
import { fs } from './folder-files';
import { put, Rig, sh } from './rig';
import { commit, expectInStep, outside, REPO, rig, start, told } from './worktree-rig';

const WORK = `git worktree add -q ../fix -b fix; cd ../fix; ${commit('new', 'one')}
  echo staged > file; git add file; echo edited > file; mkdir node_modules; echo x | tee loose node_modules/p`;
const exists = (path: string) => fs.existsSync(`${rig.host}/${path}`);
const existsInside = (path: string) => fs.existsSync(`${rig.guest}/${path}`);

describe('a worktree that is made beside the project', () => {
  test('is held, and apply makes the real one with all its work', async () => {
    await start();
    await rig.run(WORK);
    expect([rig.held(), exists('../fix'), outside('git log --format=%s fix --')]).toEqual([
      ['../fix'],
      false,
      'one\nfirst',
    ]);
    expect(() => assertFewHolds([rig.store], 0)).toThrow('would lose');
    await rig.start();
    await rig.run('echo later > ../fix/later');
    expect(told().match(/\.\.\/fix was added/g)).toHaveLength(1);
    await rig.review('apply');
    expect(outside('cd ../fix; git status -sb; git show :file; cat file later; ls')).toBe(
      '## fix\nMM file\n?? later\n?? loose\nstaged\nedited\nlater\nfile\nlater\nloose\nnew\ntools',
    );
    expect(existsInside('../fix')).toBe(false);
    await expectInStep();
    await rig.undo();
    expect(exists('../fix')).toBe(false);
    await expectInStep();
  });

  test('leaves the sandbox once it is applied, also with nothing staged', async () => {
    await start();
    await rig.run('git worktree add -q ../fix -b fix');
    await rig.review('apply');
    expect([exists('../fix/file'), existsInside('../fix')]).toEqual([true, false]);
  });

  test('is never made over an existing folder, even an empty one', async () => {
    await start(`${REPO}; mkdir ../fix`);
    await rig.run(WORK);
    expect(told()).not.toContain('exists');
    await expect(rig.review('apply')).rejects.toThrow('exists on your computer');
    expect([rig.held(), outside('ls -A ../fix')]).toEqual([['../fix'], '']);
    await rig.run('mkdir ../trees; git worktree move ../fix ../trees/fix');
    expect(rig.held()).toEqual(['../trees/fix']);
    await rig.review('apply');
    expect([outside('cat ../trees/fix/file'), told().includes('for 14 days')]).toEqual(['edited', false]);
  });

  test.each([
    ['../.config/autostart', 'may run'],
    ['../bin', 'may run'],
    ['../__pycache__', 'may run'],
    ['../other/tests', "other files than this repository's worktrees"],
    ['../link/x', "other files than this repository's worktrees"],
  ])('is not made at %s', async (folder, why) => {
    await start(`${REPO}; mkdir ../other ../empty; touch ../other/f; ln -s empty ../link`);
    await rig.run(`git worktree add -q ${folder} -b fix`);
    await expect(rig.review('apply')).rejects.toThrow(why);
    expect(exists(folder)).toBe(false);
    await rig.review('discard');
    await expectInStep();
  });

  test('is not made far from the project', async () => {
    await start();
    const far = fs.mkdtempSync(`${tmpdir()}/bh-far-`);
    onTestFinished(() => fs.rmSync(far, { recursive: true }));
    await rig.run(`git worktree add -q ${far}/fix`);
    await expect(rig.review('apply')).rejects.toThrow('not beside the project');
  });

  test('shows the files that would be held, and a change to one needs a new look', async () => {
    await start();
    await rig.run(`${WORK}; echo first-look > .envrc`);
    expect(rig.store.holds.all.get('../fix')?.git?.after).toContain('first-look');
    expect(rig.store.holds.all.get('../fix')?.git?.after).not.toContain('.vscode');
    put(rig.guest, { '../fix/.envrc': 'second-look' });
    await expect(rig.review('apply')).rejects.toThrow('could not be applied');
    expect(exists('../fix')).toBe(false);
    await rig.review('apply');
    expect(outside('cat ../fix/.envrc')).toBe('second-look');
  });

  test('with a detached HEAD, its commits land with it', async () => {
    await start();
    await rig.run(`git worktree add -q --detach ../fix; cd ../fix; ${commit('new', 'one')}`);
    await rig.review('apply');
    expect([outside('git -C ../fix log --format=%s; git -C ../fix status -s'), rig.held()]).toEqual(['one\nfirst', []]);
  });

  test('discard deletes it and keeps its branch, and removing it inside ends the hold', async () => {
    await start();
    await rig.run(WORK);
    await rig.review('discard');
    expect([existsInside('../fix'), outside('git branch --list fix')]).toEqual([false, 'fix']);
    await expectInStep();
    await rig.run('git worktree add -q ../fix fix');
    expect(rig.held()).toEqual(['../fix']);
    await rig.run('git merge -q fix; git worktree remove ../fix');
    await expectInStep();
    expect(told()).not.toContain('for 14 days');
  });

  test('outlasts a folder that ended with its sandbox', async () => {
    await start();
    await rig.run(WORK);
    fs.rmSync(`${rig.guest}/../fix`, { recursive: true });
    await rig.start();
    await rig.review('apply');
    expect(outside('cat ../fix/file')).toBe('edited');
  });

  test.each([
    ['git forgets it', () => rig.run('rm -rf .git/worktrees; echo last > ../fix/file')],
    [
      'it changes after the apply',
      async () => {
        await applyHolds({ store: rig.store, reporter: rig.reporter(), copyFor: () => rig.gate });
        put(rig.guest, { '../fix/file': 'last\n' });
        await rig.run();
      },
    ],
  ])('its files are set aside when %s', async (_when, step) => {
    await start();
    await rig.run(WORK);
    await step();
    expect([fs.readFileSync(`${/are in (\S+) for 14/.exec(told())![1]}/file`, 'utf8'), rig.held()]).toEqual([
      'last\n',
      [],
    ]);
  });

  test('is not applied with a repository in it', async () => {
    await start();
    await rig.run(`${WORK}; git init -q inner`);
    await expect(rig.review('apply')).rejects.toThrow('is a repository');
    expect(existsInside('../fix/inner/.git')).toBe(true);
  });
});

describe('a workspace that is a linked worktree', () => {
  const LINKED = `${REPO}; mkdir ../main; mv .git .gitignore .vscode * ../main; git -C ../main worktree add -q ../project -b side`;

  test('lists the other worktrees, and git keeps off their branches', async () => {
    await start(LINKED);
    await expectInStep();
    await expect(rig.run('git switch main')).rejects.toThrow(/already (checked out|used)/);
    await expect(rig.run(`git worktree remove ${rig.folder}/inside/main`)).rejects.toThrow('not part of this sandbox');
    outside('git -C ../main switch -qc other; git worktree add -q ../third');
    await rig.run('git worktree prune; git switch -q main');
    await expectInStep();
    outside('git worktree remove ../third');
    await expectInStep();
  });

  test('makes worktrees of the same repository', async () => {
    await start(LINKED);
    await rig.run(`git worktree add -q .worktrees/a -b a; ${WORK}`);
    await rig.review('apply');
    expect(outside('git -C .worktrees/a rev-parse --git-dir; git -C ../fix rev-parse --git-dir')).toBe(
      `${rig.folder}/main/.git/worktrees/a\n${rig.folder}/main/.git/worktrees/fix`,
    );
    await expectInStep('.worktrees/a');
  });

  test('siblings commit, stash and set upstreams at once, and nothing is held or lost', async () => {
    await start(`${REPO}; git remote add origin https://git.test/x`);
    const siblings = [0, 1, 2, 3].map(() => new Rig({ apart: true }));
    try {
      for (const [n, sibling] of siblings.entries()) outside(`git worktree add -q ${sibling.host} -b b${n}`);
      await Promise.all(
        siblings.map(async (sibling, n) => {
          await sibling.start();
          for (const round of [1, 2, 3])
            await sibling.run(
              `${commit('file', `c${n}-${round}`)}; git tag t${n}-${round}; echo s > file; git stash -qm s${n}-${round}
               git config branch.b${n}.description d${round}; git config branch.b${n}.remote origin`,
            );
        }),
      );
      expect(siblings.flatMap((sibling) => [...sibling.held(), ...sibling.told])).toEqual([]);
      expect(
        outside("git tag | wc -l; git stash list | grep -c ': s'; git config --get-regexp '^branch' | wc -l"),
      ).toBe('12\n12\n8');
      for (const [n, { host }] of siblings.entries())
        expect(sh(host, 'git log --format=%s; git status -s')).toBe(`c${n}-3\nc${n}-2\nc${n}-1\nfirst`);
    } finally {
      for (const sibling of siblings) sibling.dispose();
    }
  });
});
