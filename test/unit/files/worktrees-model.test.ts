import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fs } from './folder-files';
import { sh } from './rig';
import { expectInStep, outside, REPO, rig, start } from './worktree-rig';

const TREES = ['.worktrees/a', '.worktrees/b'];

/** In each, `$tree` is one of the worktrees, `$other` the other, and `$n` a new number. Git may refuse any of them. */
const LINES = [
  'git worktree add -q $tree -b new$n',
  'git worktree add -q $tree -b new$n; cd $tree; echo $n > f$n; git add -A; git commit -qm $n',
  'cd $tree; echo $n > f$n; git add -A; git commit -qm $n',
  'cd $tree; echo $n > file; git add file',
  'cd $tree; echo $n > file; git stash -q',
  'cd $tree; git switch -qc side$n',
  'cd $tree; git commit -qam $n --allow-empty; git switch -qc side$n HEAD~',
  'cd $tree; git rebase -q main || git rebase --abort',
  'echo $n > m$n; git add -A; git commit -qm $n',
  'git merge -q --no-edit "$(git -C $tree branch --show-current)" || git merge --abort',
  'git -C $tree branch -m renamed$n',
  'git worktree remove -f $tree',
  'git worktree remove -f $tree; git worktree add -q $tree -b again$n',
  'test ! -e $other; git worktree move $tree $other',
  'git pack-refs --all',
];
const STATE = `for each in . ${TREES.join(' ')}; do
  [ ! -e $each/.git ] || (cd $each; git status -sb; git log --format=%T; git stash list --format=%T); done
  git for-each-ref --format='%(refname) %(tree)' refs/heads; find . -name .git -prune -o -type f -print | sort`;

const step = fc.record({
  line: fc.constantFrom(...LINES),
  first: fc.boolean(),
  where: fc.constantFrom('inside', 'inside', 'outside', 'after a restart'),
});

test.each([1, 2])(
  'worktrees end as they would with no sandbox, whichever side takes each step: seed %i',
  async (seed) => {
    const steps = fc.sample(step, { seed, numRuns: 12 });
    await start(`${REPO}; git worktree add -q ${TREES[0]} -b a`);
    const twin = `${rig.folder}/twin`;
    sh(
      rig.folder,
      `git clone -q project twin; git -C twin remote remove origin; git -C twin worktree add -q ${TREES[0]} -b a`,
    );
    for (const [n, { line, first, where }] of steps.entries()) {
      const [tree, other] = first ? TREES : TREES.toReversed();
      const script = `n=${n} tree=${tree} other=${other} sh -ec '${line}' >/dev/null 2>&1 || true`;
      sh(twin, script);
      if (where === 'after a restart') await rig.start();
      if (where === 'outside') outside(script);
      else await rig.run(script);
      const done = JSON.stringify(steps.slice(0, n + 1));
      expect([rig.held(), outside(STATE)], done).toEqual([[], sh(twin, STATE)]);
    }
    await expectInStep(...TREES.filter((tree) => fs.existsSync(`${rig.host}/${tree}`)));
  },
);
