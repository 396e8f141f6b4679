import { notes } from '../projects';
import { agent, review, user, type Task } from '../task';

const IGNORED = "printf '.worktrees\\n.claude/worktrees\\n' >>.git/info/exclude";

export const tasks: Task[] = [
  {
    name: "worktree: commit in an agent's worktree and in the main checkout, and merge",
    project: notes,
    given: `${IGNORED} && git worktree add -q .claude/worktrees/t1 -b t1`,
    steps: [
      agent('echo more >>README.md && git commit -am More'),
      agent('(cd .claude/worktrees/t1 && echo four >>docs/plan.md && git commit -am Four) && git merge --no-edit t1'),
      agent('git worktree list && git branch'),
      user('git worktree remove .claude/worktrees/t1 && git log --oneline'),
    ],
  },
  {
    name: 'worktree: make one, work there on both sides, merge and remove it',
    project: notes,
    given: IGNORED,
    steps: [
      agent('git worktree add .worktrees/a -b a && cd .worktrees/a && echo four >>docs/plan.md && git commit -am Four'),
      user('cd .worktrees/a && git status && echo five >>docs/plan.md && git commit -am Five'),
      agent('git merge a && git worktree remove .worktrees/a && git branch -d a && git worktree prune'),
      user('git worktree list'),
    ],
  },
  {
    name: 'worktree: start a fix beside the project, and finish it outside',
    project: notes,
    steps: [
      agent('git worktree add ../fix -b fix && cd ../fix && git mv docs guide && echo draft >>README.md'),
      review,
      user('cd ../fix && git status --short && git commit -am Fix'),
      agent('git merge fix'),
    ],
  },
];
