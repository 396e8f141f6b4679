import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createFixture, type Fixture } from '../support/fixture';
import { gateOf, numbered, type GateKit } from '../support/gate';

let box: Fixture;
let gate: GateKit;

const changedBy = async (ref: string) =>
  (await gate.outside(`git show --format=%s --name-status ${ref}`)).split(/\s+/).join(' ');

beforeAll(async () => {
  box = await createFixture({
    git: true,
    policy: { files: { hide: ['**/.env.*'] } },
    files: {
      ...{ a: 'a\n', b: 'b\n', '.env.example': 'KEY=\n', '.env': 'real', '.gitignore': '.env\nready\n' },
      ...{ '.gitattributes': '*.loud filter=loud\n*.lost filter=lost\n', ...numbered('old', 67) },
    },
  });
  gate = gateOf(box);
});
afterAll(() => box.dispose());

test('a hidden tracked file is no change', async () => {
  await gate.inside('set -e; test ! -e .env.example; echo more >> a; git add -A; git commit -qm more');
  expect([await changedBy('main'), await gate.held()]).toEqual(['more M a', []]);
});

test('a running command follows a switch of branch outside, and its commit lands there', async () => {
  await gate.outside('git switch -qc wip; echo wip > b; git commit -qam wip; git switch -q main');
  const running = gate.inside(`set -e; touch ready; tries=600
    until { grep -q wip .git/HEAD && [ -z "$(find .git -name "*.lock")" ]; } || [ $((tries -= 1)) = 0 ]; do sleep 0.05; done
    echo fix > a; git commit -qam fix`);
  await expect.poll(() => existsSync(join(box.root, 'ready'))).toBe(true);
  await gate.outside('git checkout -q wip');
  await running;
  expect([await changedBy('wip'), await gate.held()]).toEqual(['fix M a', []]);
});

test('many deletions land with their commit', async () => {
  await gate.inside('git rm -rq old; git commit -qm remove');
  expect([await gate.outside('git status --porcelain; git log -1 --format=%s'), await gate.held()]).toEqual([
    'remove',
    [],
  ]);
});

test("the user's filters run, even new ones, and one that cannot stops the commit", async () => {
  await gate.outside(
    `git config --global filter.loud.clean 'tr a-z A-Z'; git config --global filter.lost.clean no-such-program`,
  );
  await gate.inside('set -e; echo text > a.loud; git add a.loud; git commit -qm loud');
  expect(await gate.outside('git show HEAD:a.loud')).toBe('TEXT');
  const { stderr } = await gate.run('echo text > a.lost; git add a.lost && git commit -qm lost; rm a.lost');
  expect(stderr).toContain('filter "lost" failed in the sandbox');
  expect(await changedBy('HEAD')).toBe('loud A a.loud');
});

test('only an apply that names the real .env replaces it', async () => {
  await gate.inside('test -f .env || echo example > .env');
  expect((await box.cli(['apply'])).stderr).toContain('bulkhead apply .env');
  expect(box.read('.env')).toBe('real');
  await box.cli(['apply', '.env']);
  expect(box.read('.env')).toBe('example\n');
});
