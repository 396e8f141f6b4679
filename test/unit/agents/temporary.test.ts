import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { PROTOCOLS } from '../../../src/agents/hooks/protocols';
import { Carrier } from '../../../src/files/temporary/carrier';
import { digestOf, toInsert, toWrite } from '../../../src/files/temporary/claims';
import { OutsideFolder } from '../../../src/files/temporary/outside';
import { MAX_FILES, TemporaryRecord } from '../../../src/files/temporary/record';

const base = fs.mkdtempSync(join(tmpdir(), 'carrier-'));
afterAll(() => fs.rmSync(base, { recursive: true }));

let top: string, state: string, carrier: Carrier, inside: Map<string, string>;
let tick = 0;

/** A new supervisor, with a new sandbox whose folder is a map. */
async function start(uid?: number) {
  const files = (inside = new Map<string, string>());
  carrier = new Carrier(new OutsideFolder(top, uid), new TemporaryRecord({ state }), () => {});
  await carrier.attach({
    async read({ name, known }) {
      const text = files.get(name);
      if (text === undefined) return { kind: 'absent' };
      return digestOf(text) === known ? { kind: 'known' } : { kind: 'file', content: btoa(text) };
    },
    async edit({ name, known, content = '', remove }) {
      const unseen = files.has(name) && digestOf(files.get(name)!) !== known;
      if (remove && !unseen) files.delete(name);
      if (remove) return {};
      if (unseen) files.set(`${name}.${tick++}`, files.get(name)!);
      files.set(name, atob(content));
      return {};
    },
    makeFolder: async () => {},
  });
}
async function fresh() {
  [top, state] = [fs.mkdtempSync(join(base, 'tmp-')), fs.mkdtempSync(join(base, 'state-'))];
  await start();
}
beforeEach(fresh);

/** Each save gets a time of its own, as it does when a hook's process runs in between. */
function save(name: string, text: string) {
  fs.mkdirSync(dirname(join(top, name)), { recursive: true });
  fs.writeFileSync(join(top, name), text);
  fs.utimesSync(join(top, name), ++tick, tick);
}
const outside = (name: string) => fs.readFileSync(join(top, name), 'utf8');
const announce = (name: string, text: string) => carrier.beforeTool([{ name, ...toWrite(text) }]);
const write = (name: string, text: string) => announce(name, text).then(() => save(name, text));
const read = async (name: string) => (await carrier.beforeTool([{ name }])) ?? outside(name);
const append = async (name: string, text: string) => {
  await carrier.beforeTool([{ name, ...toInsert(text) }]);
  save(name, outside(name) + text);
};
const restart = () => carrier.detach().then(() => start());

test('a write goes in once it has happened, with the line endings that the agent gave it', async () => {
  await announce('a.sh', 'one\ntwo');
  expect([await carrier.beforeCommand(), inside.size]).toEqual([[], 0]);
  save('a.sh', 'one\r\ntwo\r\n');
  await carrier.beforeCommand();
  expect(inside.get('a.sh')).toBe('one\r\ntwo\r\n');
});

test.each([
  ['a write that was refused', () => (save('f', 'same'), announce('f', 'same')), undefined],
  ["another program's file at that path", () => announce('f', 'x').then(() => save('f', 'key')), 'did not write'],
  ["an edit of the user's own file", () => (save('f', 'key'), append('f', 'x')), 'did not write'],
  ['a later change by someone else', () => write('f', 'x').then(() => read('f').then(() => save('f', 'key'))), 'older'],
  ['a second name', () => announce('f', 'x').then(() => (save('g', 'x'), fs.linkSync(`${top}/g`, `${top}/f`))), 'link'],
  ['a linked folder', () => (save('e/g', ''), fs.symlinkSync('e', `${top}/d`), write('d/f', 'key')), 'link'],
  ['a folder open to all', () => write('d/f', 'key').then(() => fs.chmodSync(`${top}/d`, 0o777)), 'such a folder'],
  ["another user's file", () => start(process.getuid!() + 1).then(() => write('f', 'key')), "another user's"],
  ['a file past the bound', () => write('f', 'k'.repeat(17_000_000)), 'is over 16'],
])('%s stays outside, and a command is told once', async (_title, act, notice) => {
  await act();
  const before = [...inside];
  expect(await carrier.beforeCommand()).toEqual(notice ? [expect.stringContaining(notice)] : []);
  expect([await carrier.beforeCommand(), [...inside]]).toEqual([[], before]);
});

test.each([
  ['mine', 'is not replaced'],
  ['link', 'is not replaced'],
  ['linked/new', 'is not replaced'],
  ['cache/new.js', "another program's folder"],
  ['cache/deeper/new.js', "another program's folder"],
  ...['.npmrc', 'HEAD', 'node_modules/a/index.js', 'a/.git/config', 'a/.vscode/tasks.json', 'claude-1f-cwd'].map(
    (name) => [name, 'by themselves'],
  ),
])("a command's %s does not come out", async (name, reason) => {
  save('mine', 'kept');
  save('cache/old.js', 'kept');
  fs.symlinkSync('nowhere', `${top}/link`);
  fs.symlinkSync('cache', `${top}/linked`);
  inside.set(name, 'planted');
  expect(await read(name)).toContain(reason);
  expect(fs.readdirSync(top).sort()).toEqual(['cache', 'link', 'linked', 'mine']);
  expect([fs.readdirSync(`${top}/cache`), outside('mine')]).toEqual([['old.js'], 'kept']);
});

test('a copy that came out is renewed and removed with its original, until the user changes it', async () => {
  for (const text of ['first', 'second']) {
    inside.set('shots/a.png', text).set('shots/b.png', text);
    expect([await read('shots/a.png'), await read('shots/b.png')]).toEqual([text, text]);
  }
  inside.delete('shots/a.png');
  await expect(read('shots/a.png')).rejects.toThrow('ENOENT');
  save('shots/b.png', 'annotated');
  inside.set('shots/b.png', 'third');
  expect([await read('shots/b.png'), outside('shots/b.png')]).toEqual([
    expect.stringContaining('differs'),
    'annotated',
  ]);
});

test("a tool's move and removal cross, and what a command removed does not come back", async () => {
  await write('a', 'text');
  await write('gone', 'text');
  await carrier.beforeTool([
    { name: 'a', removes: true },
    { name: 'b', from: 'a', ...toInsert('') },
  ]);
  fs.renameSync(`${top}/a`, `${top}/b`);
  await carrier.beforeCommand();
  expect([...inside.keys()].sort()).toEqual(['b', 'gone']);
  inside.delete('gone');
  await restart();
  await carrier.beforeCommand();
  expect([[...inside.keys()], outside('gone')]).toEqual([['b'], 'text']);
});

test("with no sandbox, a tool gets a command's last version, unless there was a reset", async () => {
  for (const name of ['a', 'b']) await write(name, 'tool');
  await carrier.beforeCommand();
  inside.set('a', 'command').set('b', 'command');
  await carrier.detach();
  expect(await read('a')).toBe('command');
  await carrier.forgetKept();
  await start();
  await carrier.beforeCommand();
  expect(inside.get('b')).toBe('tool');
});

test('the record is bounded', async () => {
  await carrier.beforeTool(Array.from({ length: MAX_FILES + 1 }, (_, at) => ({ name: `f${at}`, ...toWrite('') })));
  expect(new TemporaryRecord({ state }).entries).toHaveLength(MAX_FILES);
});

test('in any order of steps, tools and commands see what one shared folder would show', async () => {
  const step = fc.constantFrom('write', 'edit', 'read', 'command', 'restart', 'stop');
  const sameAsShared = fc.asyncProperty(fc.array(step, { maxLength: 12, size: 'max' }), async (steps) => {
    await fresh();
    let [shared, stopped] = ['start', false];
    await write('f', shared);
    for (const [at, kind] of [...steps, 'command', 'read'].entries()) {
      if (kind === 'write') await write('f', (shared = `write${at}`));
      if (kind === 'edit') await append('f', `edit${at}`).then(() => (shared += `edit${at}`));
      if (kind === 'read') expect(await read('f')).toBe(shared);
      if (kind === 'stop') await carrier.detach().then(() => (stopped = true));
      if (kind === 'restart' || (kind === 'command' && stopped)) await restart().then(() => (stopped = false));
      if (kind !== 'command') continue;
      expect([await carrier.beforeCommand(), inside.get('f')]).toEqual([[], shared]);
      inside.set('f', (shared += `command${at}`));
    }
  });
  await fc.assert(sameAsShared, { seed: 15, numRuns: 20 });
});

test("Codex's patch says what each file will hold", () => {
  const command = [
    ...['*** Begin Patch', '*** Add File: a', '+one', '+two', '*** Delete File: b'],
    ...['*** Update File: c', '*** Move to: d', '@@', '-x', '+y', '+longest', '*** End Patch'],
  ].join('\n');
  expect(PROTOCOLS.codex.fileTools.apply_patch({ command }, '/').changes).toEqual([
    { path: 'a', content: 'one\ntwo' },
    { path: 'b', removes: true },
    { path: 'c', removes: true },
    { path: 'd', from: 'c', inserted: 'longest' },
  ]);
});
