import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createFixture, withoutJailNote, type Fixture } from '../support/fixture';
import { gateOf, type GateKit } from '../support/gate';

let box: Fixture;
let gate: GateKit;
const answer = (value: number) => `module.exports = ${value};\n`;

beforeAll(async () => {
  box = await createFixture({
    git: true,
    files: {
      'package.json': '{ "name": "app", "dependencies": { "lib": "file:../lib" } }',
      '.gitignore': 'node_modules\n',
      'go.mod':
        'module example.test/app\ngo 1.19\nrequire example.test/lib v0.0.0\nreplace example.test/lib => ../lib\n',
      'main.go': 'package main\nimport _ "example.test/lib"\nfunc main() {}\n',
      '../lib/package.json': '{ "name": "lib", "version": "1.0.0" }',
      '../lib/index.js': answer(1),
      '../lib/go.mod': 'module example.test/lib\ngo 1.19\n',
      '../lib/lib.go': 'package lib\n',
      '../lib/.gitignore': '.env\n*.csv\n',
      '../lib/.env': 'PAY_KEY=dummy-f0ld3r-s3cr3t-v4lu3\n',
      '../lib/people.csv': 'dummy-f0ld3r-row\n',
      '../lib/.bulkhead/policy.jsonc': '{ "files": { "hide": ["*.csv"] } }',
    },
  });
  gate = gateOf(box);
  await gate.outside('cd ../lib && git init -q && git add -A && git commit -qm first');
  expect((await box.cli(['allow', '--write', '../lib'])).exitCode).toBe(0);
});
afterAll(() => box.dispose());

test('a sibling goes in without its secrets, follows your edits, and shows in the status', async () => {
  const first = await box.run('cat ../lib/index.js; grep -r dummy-f0ld3r ../lib');
  expect([first.stdout, withoutJailNote(first.stderr)]).toEqual([
    answer(1).trim(),
    expect.not.stringContaining('aside'),
  ]);
  await gate.outside('cd ../lib; cp .env saved && mv saved .env; cp .env .env.local');
  box.write({ '../lib/index.js': answer(2) });
  expect((await box.run('cat ../lib/index.js; grep -r dummy-f0ld3r ../lib')).stdout).toBe(answer(2).trim());
  expect(await gate.inside('cd ../lib; cut -d= -f1 .env.local; git status --short')).toBe('PAY_KEY\n M index.js');
  await gate.outside('rm ../lib/.env.local');
  expect((await box.cli(['status'])).stdout).toContain(`with review and undo: ${join(box.home, 'lib')}.`);
});

test('a linked npm package works', async ({ skip }) => {
  if (!(await box.has('npm'))) skip();
  expect(await gate.inside(`npm install --offline --silent --no-audit && node -p 'require("lib")'`)).toBe('2');
  expect(await gate.held()).toEqual([]);
});

test("Go's replace works", async ({ skip }) => {
  if (!(await box.has('go', { optional: true }))) skip();
  expect(await gate.inside("go list -deps -f '{{if not .Standard}}{{.Dir}}{{end}}'")).toContain(join(box.home, 'lib'));
});

test('one command edits and commits in both, and one undo takes all of it back', async ({ skip }) => {
  if (!(await box.has('git'))) skip();
  await gate.inside('echo new > new.txt; cd ../lib && echo new > new.txt && git add new.txt && git commit -qm second');
  const state = () => gate.outside('ls new.txt ../lib/new.txt 2>/dev/null; git -C ../lib log -1 --format=%s');
  expect(await state()).toBe('../lib/new.txt\nnew.txt\nsecond');
  const [entry] = await box.client.call('files.history');
  expect(entry!.changes.map(({ path }) => path)).toEqual(['new.txt', '../lib/new.txt', '../lib/.git']);
  expect((await box.cli(['history', entry!.id])).stdout).toContain('+++ b/../lib/new.txt');
  const { redo } = await box.client.call('files.undo', {});
  expect([await state(), await gate.inside('git -C ../lib log -1 --format=%s')]).toEqual(['first', 'first']);
  await box.client.call('files.undo', { id: redo });
  expect(await state()).toBe('../lib/new.txt\nnew.txt\nsecond');
});

test('what runs by itself there is held, and only what was reviewed is applied', async () => {
  await gate.inside('echo own > .envrc');
  await box.cli(['changes']);
  const { stderr } = await box.run('echo sibling > ../lib/.envrc');
  expect(stderr).toContain('In ../lib: ');
  expect((await box.cli(['apply'])).stderr).toContain('not among the held changes that you were shown');
  expect(await gate.held()).toEqual(['.envrc', '../lib/.envrc']);
  expect(JSON.stringify(await box.client.call('alerts.list'))).toContain('../lib/.envrc');
  expect((await box.cli(['changes', '../lib'])).stdout).toContain('+sibling');
  await box.cli(['apply', '../lib/.envrc']);
  expect([box.read('../lib/.envrc'), await gate.held()]).toEqual(['sibling\n', ['.envrc']]);
  await box.cli(['discard']);
});

test('a deletion of all of it is held, outlasts the sandbox, stops a reset, and can be discarded', async () => {
  await box.run('cd ../lib && rm -rf * .git');
  await box.cli(['stop']);
  expect((await box.cli(['reset'])).stderr).toContain('A reset would lose');
  expect([box.read('../lib/index.js'), existsSync(join(box.home, 'lib/.git/HEAD'))]).toEqual([answer(2), true]);
  await box.cli(['discard']);
  const inSibling = { what: { line: 'test -f index.js' }, cwd: join(box.home, 'lib'), origin: 'cli' };
  expect(await box.client.run(inSibling, { stdout() {}, stderr() {} }).result).toMatchObject({ status: 0 });
  expect(await gate.held()).toEqual([]);
});
