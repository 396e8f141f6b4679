import { monorepo, notes, service } from '../projects';
import { agent, review, SYNC_PACKAGES, user, type Task } from '../task';

const IGNORED = "printf '.worktrees\\n.claude/worktrees\\n' >>.git/info/exclude";
const BESIDE = 'git worktree add -q ../fix -b fix';
const SUBMODULE = 'git submodule -q add https://git.example.test/notes.git lib && git commit -qm Library';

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
  {
    name: 'worktree: install, test and commit in a new one, and merge outside',
    project: service,
    given: BESIDE,
    workspace: '../fix',
    steps: [
      agent('npm ci --no-audit --no-fund && npm test && echo done >NOTES && git add NOTES && git commit -m Notes'),
      user('cd ../project && git merge fix'),
    ],
    answers: [SYNC_PACKAGES],
  },
  {
    name: 'worktree: install with pnpm in a new one, and add a dependency outside',
    project: monorepo,
    given: BESIDE,
    workspace: '../fix',
    steps: [agent('pnpm install --silent && pnpm -r test'), user('pnpm --silent --filter app add zod@3.24.1')],
    answers: [SYNC_PACKAGES],
  },
  {
    name: "worktree: rebase in an agent's own while the main checkout moves on",
    project: notes,
    given: `${IGNORED} && git worktree add -q .claude/worktrees/t1 -b t1`,
    workspace: '.claude/worktrees/t1',
    steps: [
      agent('echo four >>docs/plan.md && git commit -am Four'),
      user('cd ../../.. && echo more >>README.md && git commit -am More'),
      agent('git rebase main && git log --oneline'),
      agent('git switch main', 128),
      user('cd ../../.. && git merge --ff-only t1'),
    ],
  },
  {
    name: 'worktree: compare with the last commit in a temporary one',
    project: notes,
    steps: [
      agent(`echo four >>docs/plan.md && old=$(mktemp -d) && git worktree add -q --detach "$old"
        diff "$old/docs/plan.md" docs/plan.md; git worktree remove "$old"`),
      user('git worktree list'),
    ],
  },
  {
    name: 'submodule: check it out in a new worktree',
    project: notes,
    given: `${SUBMODULE} && ${BESIDE}`,
    workspace: '../fix',
    steps: [agent('git submodule update --init && cat lib/NEWS'), user('git submodule status && git -C lib status')],
    sites: true,
  },
  {
    name: 'submodule: check it out in a fresh clone',
    project: notes,
    given: `${SUBMODULE} && git submodule -q deinit lib && rm -rf .git/modules`,
    steps: [
      agent('git submodule update --init && cat lib/NEWS'),
      review,
      user('git submodule status && git -C lib status'),
    ],
    answers: ['allow git.example.test'],
    sites: true,
  },
];
