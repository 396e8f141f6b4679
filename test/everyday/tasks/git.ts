import { monorepo, notes, service } from '../projects';
import { GIT_PASSWORD } from '../sites';
import { agent, review, SYNC_PACKAGES, user, type Task } from '../task';

const HUSKY = 'npm install -D husky@9.1.7 && npx husky init';
const REMOTE = 'git remote add origin https://git.example.test/notes.git';

/** Two branches that changed the same line. */
const DIVERGED = `git switch -qc topic && sed -i s/two/2/ docs/plan.md && git commit -qam Digits
  git switch -q main && sed -i s/two/II/ docs/plan.md && git commit -qam Numerals`;

export const tasks: Task[] = [
  {
    name: 'git: branch, rename and commit',
    project: notes,
    steps: [
      agent('git switch -c tidy && git mv docs guide && echo more >>README.md && git commit -am Tidy'),
      user('git log --stat'),
    ],
  },
  {
    name: "git: stash the user's edit, rebase, and bring it back",
    project: notes,
    given: `git switch -qc topic && echo four >>docs/plan.md && git commit -qam Four
      git switch -q main && touch LICENSE && git add . && git commit -qm Licence && git switch -q topic`,
    steps: [user('echo draft >>README.md'), agent('git stash && git rebase main && git stash pop')],
  },
  {
    name: "git: the user resolves a merge's conflict",
    project: notes,
    given: DIVERGED,
    steps: [agent('git merge topic', 1), user('git checkout --theirs . && git add .'), agent('git commit --no-edit')],
  },
  {
    name: "git: commit through husky's hooks",
    project: service,
    given: `${HUSKY} && git add -A && git commit -qm Hooks`,
    steps: [agent('echo more >NOTES && git add NOTES && git commit -m Notes')],
  },
  {
    name: 'git: set husky up, and commit outside',
    project: service,
    steps: [agent(HUSKY), review, user('git add -A && git commit -m Hooks')],
    answers: [SYNC_PACKAGES],
  },
  {
    name: "git: commit from a monorepo's package",
    project: monorepo,
    workspace: 'packages/time',
    steps: [agent('sed -i s/1h/2h/ index.js && git commit -am "Wait longer"')],
    answers: ['allow --write ../..'],
  },
  {
    name: 'git: fetch, and merge',
    project: notes,
    given: REMOTE,
    steps: [agent('git pull --ff-only origin main')],
    sites: true,
  },
  {
    name: 'git: push a branch',
    project: notes,
    given: `${REMOTE} && git config --global credential.helper store
      echo https://test:${GIT_PASSWORD}@git.example.test >~/.git-credentials`,
    steps: [agent('git switch -c topic && git push -u origin topic'), user('git push origin --delete topic')],
    answers: ['allow --push https://git.example.test/notes.git'],
    sites: true,
  },
];
