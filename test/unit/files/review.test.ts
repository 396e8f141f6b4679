import { afterEach, beforeEach, expect, test } from 'vitest';
import { digestOf } from '../../../src/files/review/holds';
import { compareHeld, listHeld } from '../../../src/files/review/held-changes';
import { fs } from './folder-files';
import { put, Rig } from './rig';
import { applyHolds } from '../../../src/files/sync/apply-discard';

let rig: Rig;
beforeEach(async () => {
  rig = new Rig();
  put(rig.host, { file: '' });
  await rig.start();
  await rig.run('echo one > .envrc');
});
afterEach(() => rig.dispose());

const onHost = () => fs.readdirSync(rig.host).filter((name) => name !== 'file');

test('with no look at the list, apply takes everything', async () => {
  compareHeld(rig.store, '.envrc');
  await rig.run('touch .npmrc');
  await rig.review('apply');
  expect(onHost()).toEqual(['.envrc', '.npmrc']);
});

test.each([
  ['echo two > .envrc', '.envrc changed again'],
  ['chmod +x .envrc', '.envrc changed again'],
  ['touch .npmrc', '.npmrc was not among'],
  ['mv .envrc .npmrc', '.npmrc was not among'],
])('after the list and `%s`, apply waits for another look, even across a restart', async (line, refusal) => {
  listHeld(rig.store);
  await rig.run(line);
  await rig.start();
  await expect(rig.review('apply')).rejects.toThrow(refusal);
  expect(onHost()).toEqual([]);
  const listed = listHeld(rig.store).map(({ path }) => path);
  await rig.review('apply');
  expect(onHost()).toEqual(listed);
});

test('what changed since its diff was shown needs its diff again, not only a list', async () => {
  compareHeld(rig.store, '.envrc');
  await rig.run('echo two > .envrc');
  listHeld(rig.store);
  await expect(rig.review('apply')).rejects.toThrow('changed again');
  compareHeld(rig.store, '.envrc');
  await rig.review('apply');
  expect(fs.readFileSync(`${rig.host}/.envrc`, 'utf8')).toBe('two\n');
});

test('the diff of a version that has been replaced is refused', async () => {
  const digest = digestOf(listHeld(rig.store)[0]);
  expect(compareHeld(rig.store, '.envrc', digest).after).toBe('one\n');
  await rig.run('echo two > .envrc');
  expect(() => compareHeld(rig.store, '.envrc', digest)).toThrow('changed .envrc again');
});

test("a folder's name does not cover what came into it later, and a file's own name does", async () => {
  await rig.run('mkdir .vscode; touch .vscode/settings.json');
  listHeld(rig.store, ['.vscode']);
  await rig.run('touch .vscode/tasks.json');
  await expect(rig.review('apply', ['.vscode'])).rejects.toThrow('tasks.json was not among');
  await rig.review('apply', ['.vscode/tasks.json']);
  await rig.review('apply', ['.vscode']);
  expect(rig.held()).toEqual(['.envrc']);
});

test("an editor's own list of versions counts as a look", async () => {
  await rig.run('mkdir .vscode');
  const context = { store: rig.store, reporter: rig.reporter(), copyFor: () => rig.gate };
  await rig.run('touch .vscode/tasks.json');
  await expect(applyHolds(context, ['.vscode'], { '.vscode': 'as listed' })).rejects.toThrow('not among');
});

test.each(['apply', 'discard'] as const)('a list is spent once it is answered with %s', async (verb) => {
  listHeld(rig.store);
  await rig.review(verb);
  await rig.run('echo two > .envrc; touch .npmrc');
  await rig.review('apply');
  expect(onHost()).toEqual(['.envrc', '.npmrc']);
});

test('an empty list binds nothing', async () => {
  listHeld(rig.store);
  await rig.run('rm .envrc');
  listHeld(rig.store);
  await rig.run('touch .npmrc');
  await rig.review('apply');
  expect(onHost()).toEqual(['.npmrc']);
});
