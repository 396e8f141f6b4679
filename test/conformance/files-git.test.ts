import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { BOTH_USERS, createFixture, type Fixture } from '../support/fixture';
import { gateOf, numbered, type GateKit } from '../support/gate';

const STATE = 'git rev-parse --symbolic-full-name HEAD; git show-ref; git stash list; git status --porcelain';

let box: Fixture;
let gate: GateKit;

/** Both sides show the same, the host's repository is sound and unlocked, and nothing waits for review. */
async function expectInStep(folder = '.') {
  const state = `cd ${folder}; ${STATE}`;
  const outside = await gate.outside(
    `${state}; git fsck --no-dangling 2>&1 && find "$(git rev-parse --git-common-dir)" -name '*.lock' -o -name '*.bulkhead'`,
  );
  expect(await gate.held()).toEqual([]);
  expect(outside).toBe(await gate.inside(state));
}

describe('a repository', () => {
  beforeAll(async () => {
    box = await createFixture({
      git: true,
      files: {
        'a.txt': 'a\n',
        '.vscode/settings.json': 'main\n',
        '.gitignore': '.env\nremote.git\n',
        '.env': 'secret',
      },
    });
    gate = gateOf(box);
    await gate.outside(
      'git init -q --bare remote.git; git remote add origin ./remote.git; git remote add web https://me:hunter2@git.test/x.git; git config http.extraheader "Authorization: hunter2"',
    );
  });
  afterEach(async () => {
    await box.client.call('files.discard', {});
    await box.host('git switch -qf main; git clean -fdq');
  });
  afterAll(() => box.dispose());

  test(
    'add, commit, stash, switch, rebase, push and gc reach the host, and credentials stay out',
    BOTH_USERS,
    async () => {
      await gate.inside(
        'git switch -qc topic; echo b > b.txt; git add -A; git commit -qm b; git tag -am v1 v1; echo c > c.txt; git stash -qu; echo d > d.txt; git add d.txt',
      );
      expect(await gate.outside('git log --format=%s; git status --porcelain -b; git stash list | wc -l')).toBe(
        'b\nfirst\n## topic\nA  d.txt\n1',
      );
      await expectInStep();
      await gate.inside(`set -e; git commit -qm d; git switch -q main; echo e > e.txt; git add -A; git commit -qm e; git switch -q topic; git rebase -q main
      git push -qu origin topic; git stash pop -q; git gc -q; ! grep -r hunter2 .git`);
      expect(
        await gate.outside(
          'git log --format=%s; git status --porcelain -b; git -C remote.git log -1 --format=%s topic',
        ),
      ).toBe('d\nb\ne\nfirst\n## topic...origin/topic\n?? c.txt\nd');
      await gate.outside(
        'git add -A; git commit -qm c; git gc -q; git branch -m topic topic/renamed; git tag -d v1; echo f > a.txt; git stash -q',
      );
      await expectInStep();
      expect(await gate.inside('git stash pop -q; cat a.txt; git fsck --no-dangling')).toBe('f');
    },
  );

  test('a commit of held content is held with it, and lands when the file is applied', async () => {
    const head = await gate.outside('git rev-parse HEAD');
    const { stderr } = await gate.run('echo evil > .envrc; git add -A; git commit -qm planted');
    expect(stderr).toContain('it brings .envrc');
    expect(await gate.outside('git stash -q; git reset -q --hard; ls .envrc 2>/dev/null; git rev-parse HEAD')).toBe(
      head,
    );
    expect((await box.client.call('files.compare', { path: '.git' })).after).toMatch(/planted[^]*evil/);
    await box.client.call('files.apply', { paths: ['.envrc'] });
    expect(await gate.outside('git log -1 --format=%s')).toBe('planted');
    await expectInStep();
  });

  test.each([
    [
      'an index entry with no file',
      'git update-index --add --cacheinfo 100644,$(echo x | git hash-object -w --stdin),.mcp.json',
    ],
    [
      'a commit that a later one hides',
      'echo x > .mcp.json; git add -A; git commit -qm in; git rm -q .mcp.json; git commit -qm out',
    ],
    ['a stash', 'echo x > .mcp.json; git stash -qu'],
    ['a link out', 'ln -s /etc/passwd l; git add l; git commit -qm link; rm l'],
    ['a replacement', 'git replace HEAD $(git commit-tree -m other HEAD^{tree})'],
    ['tracking a hidden file', 'echo dummy > .env; git add -f .env; rm .env'],
    ['a repository made anew', 'rm -rf .git; git init -q; git add a.txt; git commit -qm anew'],
  ])('holds %s, and discard takes it back', async (_name, line) => {
    const before = await gate.outside(STATE);
    await gate.inside(line);
    expect(await gate.held()).toContain('.git');
    expect(await gate.outside(STATE)).toBe(before);
    await box.client.call('files.discard', {});
    expect(await gate.inside(`${STATE}; cat .env 2>/dev/null || true`)).toBe(before);
  });

  test("a switch between the host's branches lands with no review, and undo takes back HEAD too", async () => {
    box.write({ ...numbered('many', 200), '.vscode/settings.json': 'wide\n', '.vscode/tasks.json': 'wide\n' });
    await gate.outside('git switch -qc wide; git add -A; git commit -qm wide');
    expect((await gate.run('git switch -q main')).stderr).toBe('');
    expect(await gate.outside('cat .vscode/*; ls -d many 2>/dev/null; git status --porcelain -b')).toBe(
      'main\n## main',
    );
    await box.client.call('files.undo', {});
    expect(await gate.outside('git status --porcelain -b')).toBe('## wide');
    await gate.outside('git switch -q main');
    expect((await gate.run('git switch -q wide')).stderr).toBe('');
    expect(box.read('.vscode/tasks.json')).toBe('wide\n');
    await expectInStep();
  });

  test('when both sides commit at once, neither commit is lost', async () => {
    const running = gate.run(
      'echo g > g.txt; git add g.txt; git commit -qm guest; touch ready; until [ -e go ]; do sleep 0.05; done; rm ready go',
    );
    await expect.poll(() => existsSync(join(box.root, 'ready'))).toBe(true);
    await gate.outside('echo h > h.txt; git add h.txt; git commit -qm host; touch go');
    const branch = /commits are on (\S+):/.exec(String((await running).stderr))?.[1];
    expect(await gate.outside(`git log -1 --format=%s main; git log -1 --format=%s ${branch}; cat g.txt`)).toBe(
      'host\nguest\ng',
    );
    await expectInStep();
  });

  test("a folder of git's shape brings no configuration, whatever its name", async () => {
    await gate.inside(
      'git init -q --bare shaped; git -C shaped config core.fsmonitor evil; mkdir slow; printf "[core]\\nfsmonitor=evil\\n" > slow/config',
    );
    await gate.inside('mkdir slow/objects slow/refs; echo "ref: refs/heads/main" > slow/HEAD');
    // Files flow while a command runs, so which of them completes the shape, and is held, depends on the moment.
    const folders = (await gate.held()).map((path) => path.split('/')[0]);
    expect([...new Set(folders)]).toEqual(['shaped', 'slow']);
    expect(
      await gate.outside('git -C shaped config core.fsmonitor; git -C slow config core.fsmonitor; rm -r shaped slow'),
    ).toBe('');
  });
});

test('with Git LFS, a switch inside gives the content, and every version that is committed inside reaches the host', async ({
  skip,
}) => {
  box = await createFixture();
  gate = gateOf(box);
  const commit = (text: string) => `echo ${text} > big.bin; git add -A; git commit -qm ${text}`;
  await gate.outside(`set -e; git init -q; git lfs install; git lfs track '*.bin'; ${commit('one')}
    git switch -qc side; ${commit('two')}; git switch -q main`);
  if (!(await box.has('git-lfs'))) skip();
  await gate.inside('git switch -q side');
  expect(box.read('big.bin')).toBe('two\n');
  await gate.inside(`set -e; ${commit('three')}; ${commit('four')}`);
  expect(await gate.outside('git lfs fsck; git show HEAD:big.bin | wc -l; git checkout -q HEAD~; cat big.bin')).toBe(
    'Git LFS fsck OK\n3\nthree',
  );
  await gate.outside(`git switch -qc later; ${commit('five')}; git switch -q main`);
  expect(await gate.inside('git switch -q later; cat big.bin')).toBe('five');
  await expectInStep();
  await box.dispose();
});

test('a clone into an empty workspace lands', async () => {
  box = await createFixture();
  gate = gateOf(box);
  await gate.inside(`set -e; git init -q /tmp/up; for n in 1 2; do echo $n > /tmp/up/f; git -C /tmp/up add f; git -C /tmp/up commit -qm $n; done
    git -c url.file:///tmp/.insteadOf=https://git.test/ clone -q --depth 1 https://git.test/up .`);
  expect(await gate.outside('git status --porcelain -b; git remote get-url origin; git log --format=%s')).toBe(
    '## main...origin/main\nhttps://git.test/up\n2',
  );
  await expectInStep();
  await box.dispose();
});

test('in a linked worktree with a submodule, commits land, hooks stay guarded, and a pointer opens nothing', async () => {
  box = await createFixture();
  gate = gateOf(box);
  await gate.outside(`set -e; cd ..; for name in main lib other; do git init -q $name; echo $name > $name/f; git -C $name add f; git -C $name commit -qm $name; done
    git -C main worktree add -q -b side ../project; cd project; git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib`);
  await gate.inside('set -e; echo more >> lib/f; git -C lib commit -qam inner; git commit -qam outer');
  expect(
    await gate.outside('git -C ../main log -1 --format=%s side; git -C lib log -1 --format=%s; git status --porcelain'),
  ).toBe('outer\ninner');
  await expectInStep();
  await expectInStep('lib');

  await gate.inside('echo evil > "$(git rev-parse --git-path hooks)/pre-commit"; git -C lib config core.pager evil');
  expect(await gate.held()).toEqual(['.git/hooks/pre-commit', 'lib/.git/config']);
  const pointer = box.read('.git');
  await gate.run('rm -rf .git; echo "gitdir: $HOME/other/.git" > .git');
  expect((await gate.run('git log')).exitCode).not.toBe(0);
  expect([box.read('.git'), await gate.outside('grep -rl evil ../main/.git || true')]).toEqual([pointer, '']);
  await box.client.call('files.discard', {});
  await expectInStep();
  await box.dispose();
});
