import { afterEach, beforeEach, expect, test } from 'vitest';
import { summarise } from '../../../src/cli/commands/undo';
import { gitUndo } from '../../../src/files/git/undo';
import { onlyReads } from '../../../src/files/review/credit';
import { undo } from '../../../src/files/review/undo';
import type { Reporter } from '../../../src/files/types';
import type { Command } from '../../../src/sandbox/part';
import { makersAmong } from '../../../src/sandbox/parts/files-makers';
import { fs } from './folder-files';
import { put, Rig, sh } from './rig';

let rig: Rig;
let a: Reporter, b: Reporter;
let makers: Reporter[];

beforeEach(async () => {
  makers = [];
  rig = new Rig({ makersOf: () => makers });
  put(rig.host, { file: 'v0\n', other: 'v0\n' });
  await rig.start();
  [a, b] = [rig.reporter('a'), rig.reporter('b')];
});
afterEach(() => rig.dispose());

/** The guest sees `by` at work, and `ls` is the command that ends. */
async function change(line: string, ...by: Reporter[]) {
  makers = by;
  sh(rig.guest, line);
  await rig.gate.close(rig.reporter('ls'), true);
}
const read = (path: string) => fs.readFileSync(`${rig.host}/${path}`, 'utf8').trim();
const entries = () =>
  [...rig.store.history.entries()].map((entry) => [
    entry.heading!.command,
    ...entry.changes().map(({ path, shared }) => (shared ? `${path}?` : path)),
  ]);

test('changes that land in one round go to their own commands, and so does a hold', async () => {
  makers = [a];
  sh(rig.guest, 'rm file');
  await rig.gate.flow(b, true);
  await change('echo b > other; echo b > .envrc', b);
  expect(entries().sort()).toEqual([
    ['a', 'file'],
    ['b', 'other'],
  ]);
  expect(rig.store.holds.list()).toMatchObject([{ path: '.envrc', command: 'b' }]);
});

test('a shared change stays shared through later ones and a restart, and is undone only on request', async () => {
  await change('echo v1 > file', a, b);
  await change('echo v22 > file; echo v1 > other', b);
  await rig.start();
  expect(entries()).toEqual([['b', 'file?', 'other']]);
  await expect(rig.undo()).rejects.toMatchObject({ code: 'shared-changes', message: expect.stringContaining('`a`') });
  await expect(rig.undo(a.author.id)).rejects.toMatchObject({ code: 'shared-changes' });
  expect([read('file'), read('other')]).toEqual(['v22', 'v1']);

  const { id, shared } = await undo(rig.store, gitUndo, undefined, a, { shared: 'keep' });
  expect([shared, read('file'), read('other')]).toEqual([['file'], 'v22', 'v0']);
  await undo(rig.store, gitUndo, id, a, { shared: 'undo' });
  expect(read('file')).toBe('v0');
});

test('a command whose changes are partly listed under another says so when it is undone', async () => {
  await change('echo v1 > other', a);
  await change('echo v1 > file', a, b);
  await rig.undo(a.author.id);
  expect([read('file'), read('other')]).toEqual(['v1', 'v0']);
  expect(rig.told.join()).toContain('listed under `b`');
});

test('a shared commit stays when only the own changes are undone', async () => {
  await change('git init -q; git add -A; git commit -qm first', rig.reporter('setup'));
  await change('git commit -q --allow-empty -m second', a, b);
  await change('echo v1 > file', b);
  expect(entries()[0]).toEqual(['b', 'file', '.git?']);
  await undo(rig.store, gitUndo, undefined, a, { shared: 'keep' });
  expect([read('file'), sh(rig.host, 'git log -1 --format=%s')]).toEqual(['v0', 'second']);
});

test('two commands that take turns at a file lose no version', async () => {
  await change('echo v1 > file', a);
  await change('echo v22 > file', b);
  await change('echo v333 > file', a);
  const seen: string[] = [];
  const [ofB, ofA, earlier] = [...rig.store.history.entries()].map(({ id }) => id);
  for (const id of [ofA, ofB, earlier]) seen.push(await rig.undo(id).then(() => read('file')));
  expect(seen).toEqual(['v22', 'v1', 'v0']);
});

test.each(['ls', 'ls -la src | grep x', "sh -c 'cd src && ls 2>/dev/null'", 'git status 2>&1'])(
  '%s only reads',
  (line) => expect(onlyReads(line)).toBe(true),
);

test.each([
  'ls > list',
  'ls; rm x',
  'ls $(touch x)',
  'lsx',
  './ls',
  'cat a | tee b',
  'git diff --output=x',
  'git stash',
  'ls >/dev/null2',
  'ls\ntouch x',
  '',
])('%j may write', (line) => expect(onlyReads(line)).toBe(false));

test("the guest's ids stand for running commands, and any other for what was left running", () => {
  const running = ['make', 'ls', 'npm test'].map((line) => ({ line, execId: line }) as Command);
  const lines = (execs: string[], among = running) => makersAmong(among, execs).map((each) => each?.line);
  expect(lines(['ls', 'make'])).toEqual(['make']);
  expect(lines(['npm test', 'ended'])).toEqual([undefined, 'npm test']);
  expect(lines([])).toEqual(['make', 'npm test']);
  expect(lines(['ls'], [running[1]!])).toEqual([undefined]);
});

test('a summary has ten lines at most, which account for every path', () => {
  const paths = Array.from({ length: 600 }, (_, n) => (n < 500 ? `src/${n}` : `top${n}`));
  const lines = summarise(paths);
  expect([lines.length, lines[0], lines.at(-1)]).toEqual([10, 'src/ (500 files)', '92 other files']);
  expect(summarise(paths, true)).toEqual(paths);
  expect(summarise(['a/1', 'a/2'])).toEqual(['a/1', 'a/2']);
});
