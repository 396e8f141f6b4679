import { execSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { objectionTo } from '../../../src/agents/hooks/file-guard';
import { PROTOCOLS } from '../../../src/agents/hooks/protocols';
import { workspacePaths } from '../../../src/base/paths';

const base = realpathSync(mkdtempSync('/tmp/bulkhead-guard-'));
afterAll(() => rmSync(base, { recursive: true }));
const [home, root] = [join(base, 'home'), join(base, 'home/project')];
const paths = workspacePaths(root, join(base, 'state'));
const context = {
  paths,
  env: { HOME: home, CODEX_HOME: join(base, 'codex') },
  cwd: root,
  scratch: [join(home, '.claude/plans')],
};

for (const folder of [root, paths.home]) mkdirSync(folder, { recursive: true });
writeFileSync(join(paths.home, 'policy.jsonc'), '{"files": {"hide": ["customers/"], "hold": ["Makefile"]}}');
execSync(
  `git init -q && echo A=1 > .env.test && echo B=1 > .env.ci && git add . && echo B=secret > .env.ci && echo K=1 > .env
   mkdir -p .vscode/deep && ln -s .env notes.txt && ln -s .vscode/tasks.json todo.json && ln -s .vscode/deep down
   ln -s ../.ssh/id_rsa key.txt && ln -s loop loop && ln -s .vscode é && ln -s . '~'
   mkdir -p ../dotfiles/ssh && ln -s dotfiles/ssh ../.ssh && ln -s dotfiles/npmrc ../.npmrc && ln -s project ../opened
   ln -s config/local .env.local && ln -s .vscode project
   mkdir -p config/idea .claude web && ln -s config/idea .idea && ln -s ../../run.xml config/idea/run.xml
   ln -s ../config/claude.json .claude/settings.json && ln -s ../config/zed web/.zed && git add web
   git config core.hooksPath tools/hooks && git config include.path ../shared.conf && ln -s ../../push.sh .git/hooks/pre-push
   git init -q --bare fixture && mkdir -p almost/objects almost/refs`,
  { cwd: root, env: { PATH: process.env.PATH, HOME: home } },
);

const verdict = async (use: object, changed = {}) => {
  const objection = await objectionTo(use, { ...context, ...changed });
  return objection ? (objection.askable ? 'ask' : 'deny') : 'pass';
};

test.each([
  ['src/main.ts', 'pass', 'pass'],
  ['.env.example', 'pass', 'pass'],
  ['.env.test', 'pass', 'pass'],
  ['.env.ci', 'deny', 'deny'],
  ['.env', 'deny', 'deny'],
  ['src/../.ENV', 'deny', 'deny'],
  ['@.env', 'deny', 'deny'],
  ['%2Eenv', 'deny', 'deny'],
  ['**/.env*', 'deny', 'deny'],
  ['notes.txt', 'deny', 'deny'],
  ['key.txt', 'deny', 'deny'],
  ['customers/list.csv', 'deny', 'deny'],
  ['~/.aws/credentials', 'deny', 'deny'],
  [join(paths.home, 'policy.jsonc'), 'deny', 'deny'],
  ['@/customers/list.csv', 'deny', 'deny'],
  ['~/.codex/auth.json', 'deny', 'deny'],
  ['/proc/self/environ', 'deny', 'deny'],
  ['.npmrc', 'pass', 'ask'],
  ['.vscode/tasks.json', 'pass', 'ask'],
  ['todo.json', 'pass', 'ask'],
  ['down/../tasks.json', 'pass', 'ask'],
  ['.bulkhead/policy.jsonc', 'pass', 'ask'],
  ['.git/hooks/pre-commit', 'pass', 'ask'],
  ['Makefile', 'pass', 'ask'],
  ['node_modules/eslint/index.js', 'pass', 'ask'],
  ['~/.claude/settings.json', 'pass', 'ask'],
  ['../other/main.ts', 'pass', 'ask'],
  [join(home, '.claude/plans/plan.md'), 'pass', 'pass'],
  [join(home, '.claude/plans/bin/rg'), 'pass', 'ask'],
  ['~/.claude/shell-snapshots/bash.sh', 'deny', 'deny'],
  [join(base, 'codex/auth.json'), 'deny', 'deny'],
  ['.git/config', 'deny', 'deny'],
  ['src/config', 'pass', 'pass'],
  // A name counts wherever it is met on the way.
  [join(home, '.ssh/work'), 'deny', 'deny'],
  [join(home, '.npmrc'), 'deny', 'deny'],
  ['../opened/.env.local', 'deny', 'deny'],
  ['../opened/.env.test', 'pass', 'pass'],
  ['../opened/src/main.ts', 'pass', 'pass'],
  ['%C3%A9/tasks.json', 'pass', 'ask'],
  ['e\u0301/tasks.json', 'pass', 'ask'],
  ['~/project/tasks.json', 'pass', 'ask'],
  // What held configuration points to.
  ['config/idea/workspace.xml', 'pass', 'ask'],
  ['run.xml', 'pass', 'ask'],
  ['config/claude.json', 'pass', 'ask'],
  ['config/zed/tasks.json', 'pass', 'ask'],
  ['tools/hooks/pre-commit', 'pass', 'ask'],
  ['shared.conf', 'pass', 'ask'],
  ['push.sh', 'pass', 'ask'],
  ['config/other.json', 'pass', 'pass'],
  // A repository under another name, and a folder that would become private.
  ['fixture/hooks/post-update', 'pass', 'ask'],
  ['almost/HEAD', 'pass', 'ask'],
  ['docs/HEAD', 'pass', 'pass'],
  ['venv/pyvenv.cfg', 'pass', 'ask'],
  [join(base, 'scratch.txt'), 'pass', 'pass'],
])('%s: reading is %s, writing is %s', async (path, read, write) => {
  expect([await verdict({ reads: [path] }), await verdict({ writes: [path] })]).toEqual([read, write]);
});

test('a loop of links fails the hook, and so does a path that no file has', async () => {
  await expect(verdict({ writes: ['loop'] })).rejects.toThrow(/circle/);
  await expect(verdict({ reads: ['*'.repeat(5000)] })).rejects.toThrow(/too long/);
});

test("one patch cannot give a folder a repository's shape", async () => {
  expect(await verdict({ writes: ['new/HEAD', 'new/objects/a', 'new/refs/a'] })).toBe('ask');
});

test('an agent that was started in the home folder has no project', async () => {
  const atHome = { paths: workspacePaths(home, paths.home), cwd: home };
  expect(await verdict({ reads: ['.config/gh/hosts.yml'] }, atHome)).toBe('deny');
  expect(await verdict({ writes: ['.config/autostart/a.desktop'] }, atHome)).toBe('ask');
  expect(await verdict({ reads: ['notes.md'] }, atHome)).toBe('pass');
});

test("a percent sign in the project's own path is no escape", async () => {
  const odd = join(home, 'my%20app');
  mkdirSync(odd);
  expect(await verdict({ writes: [join(odd, 'a.txt')] }, { paths: workspacePaths(odd, paths.home), cwd: odd })).toBe(
    'pass',
  );
});

test('a .env file is refused with a pointer to the shell, and `files.show` opens it in this project alone', async () => {
  expect((await objectionTo({ reads: ['.env'] }, context))?.reason).toContain('A shell command can read and edit it');
  const other = workspacePaths(root, join(base, 'showing'));
  mkdirSync(other.home);
  writeFileSync(join(other.home, 'policy.jsonc'), '{"files": {"show": [".env"]}}');
  expect(await verdict({ reads: ['.env'] }, { paths: other })).toBe('pass');
  expect(await verdict({ reads: ['../neighbour/.env'] }, { paths: other })).toBe('deny');
});

test("the project's own git is never run", async () => {
  mkdirSync(join(root, 'bin'));
  writeFileSync(join(root, 'bin/git'), `#!/bin/sh\n: > ${base}/ran\n`, { mode: 0o755 });
  vi.stubEnv('PATH', `${root}/bin:${process.env.PATH}`);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(await verdict({ writes: ['.env.test'] })).toBe('pass');
  expect(existsSync(join(base, 'ran'))).toBe(false);
});

test('a guard that is stuck is killed', () => {
  const stuck = 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)';
  const code = `require('./src/agents/hooks/deadline.ts').killAfter(1).then(() => ${stuck})`;
  expect(spawnSync(process.execPath, ['-r', './scripts/ts.cjs', '-e', code]).signal).toBe('SIGKILL');
});

test("every file in Codex's patch is judged, and a write that names none fails", () => {
  const { apply_patch } = PROTOCOLS.codex.fileTools;
  const patch =
    '*** Begin Patch\n*** Add File: a\n+x\n  *** Update File: b c\r\n*** Move to: d\n*** Delete File: e\n*** End Patch';
  expect(apply_patch({ command: patch })).toMatchObject({ writes: ['a', 'b c', 'd', 'e'] });
  expect(apply_patch({ command: '\u0085*** Add File: a\u0085\n*** Add File: \uFEFF/b' })).toMatchObject({
    writes: ['a', '\uFEFF/b'],
  });
  expect(() => apply_patch({ patch })).toThrow(/names no file/);
});

test("Gemini CLI's edit may not leave it to a search which file is meant", () => {
  const { replace } = PROTOCOLS.gemini.fileTools;
  expect(() => replace({ file_path: 'tasks.json', old_string: 'a' }, root)).toThrow(/no file at that path/);
  expect(replace({ file_path: '.env.test', old_string: 'a' }, root)).toMatchObject({ writes: ['.env.test'] });
});
