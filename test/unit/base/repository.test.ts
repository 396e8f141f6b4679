import { execFileSync } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { folderId, workspacePaths } from '../../../src/base/paths';
import { projectRecord, recordProject } from '../../../src/base/project-record';
import { checkoutOf, checkoutsOf, repositoryOf } from '../../../src/base/repository';

const top = realpathSync(mkdtempSync(`${tmpdir()}/bh-repository-`));
afterAll(() => rmSync(top, { recursive: true }));

const git = (cwd: string, ...args: string[]) =>
  execFileSync('git', ['-c', 'user.name=T', '-c', 'user.email=t@example.com', ...args], { cwd, stdio: 'pipe' });
const folder = (name: string) => (mkdirSync(join(top, name), { recursive: true }), join(top, name));

const [main, fix, nested] = [folder('app'), join(top, 'a fix'), join(top, 'app/.worktrees/look')];
writeFileSync(join(folder('app/web'), 'index.js'), '');
git(main, 'init', '-b', 'main');
git(main, 'add', '.');
git(main, 'commit', '-m', 'First');
git(main, 'worktree', 'add', fix, '-b', 'fix/login');
git(main, 'worktree', 'add', '--detach', nested);
const record = join(main, '.git/worktrees/a-fix');

test('a worktree belongs to its main checkout, and knows its siblings and their branches', () => {
  const repository = { id: folderId(main), main, commonDir: join(main, '.git'), subfolder: '' };
  expect([main, fix, nested].map(repositoryOf)).toEqual([repository, repository, repository]);
  expect(checkoutsOf(repository)).toEqual([
    { root: main, branch: 'main', linked: false },
    { root: fix, branch: 'fix/login', linked: true },
    { root: nested, branch: git(main, 'rev-parse', 'HEAD').toString().slice(0, 7), linked: true },
  ]);
});

test('a workspace in a subfolder shares with the same subfolder of other checkouts, and no more', () => {
  const repository = repositoryOf(join(fix, 'web'));
  expect(repository).toMatchObject({ id: folderId(join(main, 'web')), main: join(main, 'web'), subfolder: 'web' });
  expect(checkoutsOf(repository).map(({ root }) => root)).toEqual([main, fix, nested].map((root) => `${root}/web`));
});

test("a bare repository's worktrees belong together, and not to a workspace in its folder", () => {
  const bare = join(top, 'bare.git');
  git(top, 'clone', '--bare', main, bare);
  const roots = ['one', 'two'].map((name) => (git(bare, 'worktree', 'add', join(top, name)), join(top, name)));
  expect(checkoutsOf(repositoryOf(roots[0])).map(({ root }) => root)).toEqual(roots);
  expect(repositoryOf(bare).id).not.toBe(repositoryOf(roots[0]).id);
});

test.each<[string, (dotGit: string) => void]>([
  ['nothing', () => {}],
  ["a copy of a worktree's pointer", (dotGit) => cpSync(join(fix, '.git'), dotGit)],
  ["a link to a worktree's pointer", (dotGit) => symlinkSync(join(fix, '.git'), dotGit)],
  ['a link to the repository', (dotGit) => symlinkSync(join(main, '.git'), dotGit)],
  ['a pointer to the repository', (dotGit) => writeFileSync(dotGit, `gitdir: ${main}/.git\n`)],
  ['a pipe', (dotGit) => execFileSync('mkfifo', [dotGit])],
  [
    'a folder that names the repository as its common one',
    (dotGit) => (cpSync(record, dotGit, { recursive: true }), writeFileSync(`${dotGit}/commondir`, `${main}/.git`)),
  ],
  [
    'a pointer to a record of its own making',
    (dotGit) => {
      const own = join(dotGit, '../worktrees/own');
      cpSync(record, own, { recursive: true });
      writeFileSync(`${own}/commondir`, `${main}/.git\n`);
      writeFileSync(`${own}/gitdir`, `${dotGit}\n`);
      writeFileSync(dotGit, `gitdir: ${own}\n`);
    },
  ],
])('a folder whose .git is %s stands alone', (name, make) => {
  const root = folder(name);
  make(join(root, '.git'));
  expect(repositoryOf(root)).toMatchObject({ id: folderId(root), main: root });
  expect(checkoutOf(root).linked).toBe(false);
  expect(checkoutsOf(repositoryOf(root)).map((checkout) => checkout.root)).toEqual([root]);
});

test('relative pointers count, as newer versions of git can write them', () => {
  expect(readFileSync(join(record, 'gitdir'), 'utf8')).toBe(`${fix}/.git\n`);
  writeFileSync(join(record, 'gitdir'), '../../../../a fix/.git\n');
  writeFileSync(join(fix, '.git'), 'gitdir: ../app/.git/worktrees/a-fix\n');
  expect(repositoryOf(fix).main).toBe(main);
});

test('a deleted worktree is no sibling, and its state still names the repository', () => {
  const paths = workspacePaths(nested, folder('home'));
  recordProject(paths);
  rmSync(nested, { recursive: true });
  expect(checkoutsOf(repositoryOf(main)).map(({ root }) => root)).toEqual([main, fix]);
  expect(projectRecord(paths).read()?.repository).toBe(folderId(main));
});
