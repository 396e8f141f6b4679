import { describe, expect, test } from 'vitest';
import { commit, FILES, outside, REPO, rig, start } from './worktree-rig';

const T1 = '.claude/worktrees/t1';
const WITH_T1 = `${REPO}; git worktree add -q ${T1} -b t1`;

describe("in a worktree that was made outside, among an agent's settings", () => {
  test('commits land, there and in the main checkout', async () => {
    await start(WITH_T1);
    await rig.run(commit('file', 'main'));
    await rig.run(`cd ${T1}; ${commit('new', 'side')}`);
    expect([rig.held(), outside(`git log -1 --format=%s; cd ${T1}; git log -1 --format=%s; git status -s`)]).toEqual([
      [],
      'main\nside',
    ]);
  });

  test('held patterns count from its own root, and its neighbours stay held', async () => {
    await start(WITH_T1);
    await rig.run(`echo x | tee ${T1}/.envrc ${T1}/.vscode/settings.json .claude/worktrees/note .claude/settings.json`);
    expect(rig.held()).toEqual([
      '.claude/settings.json',
      '.claude/worktrees/note',
      `${T1}/.envrc`,
      `${T1}/.vscode/settings.json`,
    ]);
  });

  test("the policy's globs count from its root too", async () => {
    await start(`${WITH_T1}; mkdir ${T1}/conf; echo secret > ${T1}/conf/db`, {
      rules: { hold: ['tools/run'], hide: ['conf/db'] },
    });
    expect(await rig.run(`echo x > ${T1}/tools/run; ls ${T1}/conf`)).toBe('');
    expect(rig.held()).toEqual([`${T1}/tools/run`]);
  });

  test('removing it inside uncovers no file that is hidden from its root', async () => {
    await start(`${WITH_T1}; mkdir ${T1}/conf; echo secret > ${T1}/conf/db`, { rules: { hide: ['conf/db'] } });
    await rig.run(`git worktree remove -f ${T1}`);
    await expect(rig.review('apply')).rejects.toThrow('would then be hidden no longer');
    await rig.start();
    expect(await rig.run('find . -name db')).toBe('');
    outside(`rm -r ${T1}/conf`);
    await rig.review('apply');
    expect([rig.held(), outside('git worktree list | wc -l')]).toEqual([[], '1']);
  });
});

test.each(['.claude/skills', '.husky', '.claude/worktrees/.vscode'])(
  'a worktree that is itself the settings stays held: %s',
  async (folder) => {
    await start(`${REPO}; git worktree add -q ${folder} -b side`);
    await rig.run(`echo x > ${folder}/file`);
    expect(rig.held()).toEqual([`${folder}/file`]);
  },
);

test("a pointer that the repository's list does not confirm makes no root", async () => {
  await start(`${WITH_T1}; mkdir .claude/worktrees/t2; cp ${T1}/.git .claude/worktrees/t2`, {}, FILES);
  await rig.run('echo x > .claude/worktrees/t2/file');
  expect(rig.held()).toEqual(['.claude/worktrees/t2/file']);
});
