import { spawnSync } from 'node:child_process';
import { afterEach, expect, test } from 'vitest';
import { gitSetUp } from '../../../src/sandbox/parts/git-settings';
import { fs } from './folder-files';
import { put, Rig, sh } from './rig';

let rig: Rig;
afterEach(() => rig.dispose());

const COMMIT = 'git add -A; git commit -qm work';
const setUp = () => gitSetUp(rig.host, { HOME: rig.folder, PATH: process.env.PATH }, `${rig.folder}/run`);

/** `settings` are the user's own. */
async function start(settings: string, local = ':', files: Record<string, string> = {}) {
  rig = new Rig();
  put(rig.folder, { '.gitconfig': `[user]\nname = Me\nemail = me@example.test\n${settings}` });
  put(rig.host, { '.gitattributes': '*.txt filter=tidy\n', ...files });
  sh(rig.host, `git init -qb main; ${local}; ${COMMIT}`);
  await rig.start();
}

async function run(line: string) {
  const { files, environment } = await setUp();
  put('', files);
  await rig.gate.open(rig.reporter());
  const env = { PATH: process.env.PATH, ...environment };
  const result = spawnSync('sh', ['-ec', line], { cwd: rig.guest, env, encoding: 'utf8' });
  await rig.gate.close(rig.reporter(), false);
  return result;
}

test.each([
  ['a required filter', 'clean = tr a-z A-Z\nsmudge = tr A-Z a-z\nrequired = true', 'TEXT', 'text'],
  ['one that only cleans', 'clean = tr a-z A-Z', 'TEXT', 'TEXT'],
  ['one that takes the name', 'clean = echo 5%% %f', "5% it's $a.txt", "5% it's $a.txt"],
])("%s of the user's runs inside as it does outside", async (_name, lines, stored, checkedOut) => {
  await start(`[filter "tidy"]\n${lines}`);
  const { stdout, stderr } = await run(
    `echo text > "it's \\$a.txt"; ${COMMIT}; rm *.txt; git checkout -q .; cat *.txt`,
  );
  expect([stderr, stdout, sh(rig.host, `git show "HEAD:it's \\$a.txt"`)]).toEqual(['', `${checkedOut}\n`, stored]);
});

test("the user's own attributes apply, and a repository's filter beats the user's", async () => {
  await start(
    '[filter "loud"]\nclean = tr a-z A-Z\n[filter "tidy"]\nclean = rev',
    'git config filter.tidy.clean "tr t T"',
  );
  put(rig.folder, { '.config/git/attributes': '*.md filter=loud' });
  await run(`echo text > a.md; echo text > a.txt; ${COMMIT}`);
  expect(sh(rig.host, 'git show HEAD:a.md HEAD:a.txt')).toBe('TEXT\nTexT');
});

test.each([
  ["the user's", '[filter "tidy"]\nclean = no-such-program', ':', 'not found'],
  ["the repository's", '', 'git config filter.tidy.clean no-such-program', 'not found'],
  ['a long-running one', '[filter "tidy"]\nprocess = no-such-program', ':', 'not found'],
  ['one with a password', '[filter "tidy"]\nclean = openssl enc -pass pass:hunter2', ':', 'may hold a secret'],
])('a filter that cannot run stops the commit and says why: %s', async (_name, settings, local, cause) => {
  await start(settings, local);
  const { status, stderr } = await run(`echo text > a.txt; ${COMMIT}`);
  expect(stderr).toContain(cause);
  expect(stderr).toContain('filter "tidy" failed in the sandbox');
  expect([status, sh(rig.host, 'git ls-files')]).toEqual([128, '.gitattributes']);
});

test('a command stays outside if it may hold a secret, or the project does not use it', async () => {
  await start('[filter "tidy"]\nclean = API_TOKEN=hunter2 tidy\n[filter "other"]\nclean = sed s/hunter2/x/');
  expect(JSON.stringify(await setUp())).not.toContain('hunter2');
});

test('with git-crypt, status and other commits work, and a changed secret is refused', async ({ skip }) => {
  if (spawnSync('git-crypt', ['--version']).error) skip();
  await start('', 'git-crypt init 2>/dev/null', { '.gitattributes': '*.txt filter=git-crypt\n', 'a.txt': 'plain\n' });
  // With an index this old, git checks the content of every file.
  const status = await run(`touch -d @1 .git/index; git status --porcelain; echo b > b; ${COMMIT}`);
  expect([status.stdout, status.stderr, sh(rig.host, 'git show --format= --name-only')]).toEqual(['', '', 'b']);
  expect(fs.existsSync(`${rig.guest}/.git/git-crypt`)).toBe(false);
  expect((await run(`echo other > a.txt; ${COMMIT}`)).stderr).toContain('filter "git-crypt" failed in the sandbox');
  expect(sh(rig.host, 'git rev-list --count HEAD; git status --porcelain')).toBe('2\n M a.txt');
});
