import { closeSync, existsSync, openSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { BOTH_USERS, createFixture, type Fixture } from '../support/fixture';
import { gateOf, type GateKit } from '../support/gate';
import { converse } from '../support/conversation';

let box: Fixture;
let gate: GateKit;
let hasSqlite: boolean;
const SOON = { timeout: 60_000, interval: 100 };
const WAL = 'pragma journal_mode=wal; create table t(x);';
const onHost = (path: string) => (existsSync(join(box.root, path)) ? box.read(path) : undefined);

const shell = (side: 'inside' | 'outside') =>
  converse(
    side === 'inside' ? box.start(['run', '--', 'sh'], { stdin: 'pipe' }) : execa('sh', { cwd: box.root }),
    'echo',
  );
const app = (side: 'inside' | 'outside', database: string) =>
  converse(
    side === 'inside'
      ? box.start(['run', '--', 'sqlite3', '-bail', '-cmd', '.timeout 30000', database], { stdin: 'pipe' })
      : execa('sqlite3', ['-bail', '-cmd', '.timeout 30000', database], { cwd: box.root }),
    '.print',
  );
const count = (database: string) => `sqlite3 ${database} 'pragma integrity_check; select count(*) from t'`;

beforeAll(async () => {
  box = await createFixture({ files: { 'app.log': 'start\n', 'notes.txt': 'first\n', 'old/kept.log': 'start\n' } });
  gate = gateOf(box);
  hasSqlite = await box.has('sqlite3');
  await gate.outside(`for name in one two three; do sqlite3 $name.db '${WAL}'; done`);
});
afterEach(() => box.client.call('files.discard', {}));
afterAll(() => box.dispose());

describe('a SQLite database in WAL mode', () => {
  test('that an app inside holds can be read outside, and ends with every row', async ({ skip }) => {
    if (!hasSqlite) skip();
    const inside = app('inside', 'one.db');
    await inside.say('insert into t values (1);');
    await expect.poll(() => gate.outside(count('one.db')), SOON).toBe('ok\n1');
    await inside.say('insert into t values (2); insert into t values (3);');
    await inside.end();
    expect([await gate.outside(count('one.db')), await gate.inside(count('one.db'))]).toEqual(['ok\n3', 'ok\n3']);
    expect(await gate.held()).toEqual([]);
  });

  test('that an app outside holds is whole inside, and keeps its later rows', async ({ skip }) => {
    if (!hasSqlite) skip();
    const outside = app('outside', 'two.db');
    await outside.say('insert into t values (1);');
    expect(await gate.inside(count('two.db'))).toBe('ok\n1');
    await outside.say('insert into t values (2); insert into t values (3);');
    expect(await gate.inside(count('two.db'))).toBe('ok\n3');
    await outside.say('insert into t values (4);');
    await outside.end();
    expect([await gate.outside(count('two.db')), await gate.inside(count('two.db'))]).toEqual(['ok\n4', 'ok\n4']);
    expect(await gate.held()).toEqual([]);
  });

  test('that both sides write is one conflict, with both versions whole', async ({ skip }) => {
    if (!hasSqlite) skip();
    const [inside, outside] = [app('inside', 'three.db'), app('outside', 'three.db')];
    for (const each of [inside, outside]) await each.say('select count(*) from t;');
    for (let round = 0; round < 2; round++) {
      await inside.say("insert into t values ('in'); insert into t values ('in');");
      await outside.say("insert into t values ('out');");
      await gate.inside(':');
    }
    await Promise.all([inside.end(), outside.end()]);
    expect(await box.client.call('files.held')).toMatchObject([
      { path: 'three.db', reason: expect.stringContaining('files.share') },
    ]);
    expect(box.events().filter(({ code, path }) => code === 'held-conflict' && path === 'three.db')).toHaveLength(1);
    expect([await gate.outside(count('three.db')), await gate.inside(count('three.db'))]).toEqual(['ok\n2', 'ok\n4']);
    await box.client.call('files.apply', {});
    expect(await gate.outside(count('three.db'))).toBe('ok\n4');
    await box.client.call('files.undo', {});
    expect(await gate.outside(count('three.db'))).toBe('ok\n2');
  });

  test.for(['wal', 'delete'])('in %s mode crosses without an unfinished transaction', async (mode, { skip }) => {
    if (!hasSqlite) skip();
    const inside = app('inside', `${mode}.db`);
    const rows = 'insert into t select randomblob(900) from generate_series(1, 300);';
    await inside.say(`pragma journal_mode=${mode}; pragma cache_size=5; create table t(x); ${rows}`);
    await inside.say(`begin; update t set x = 'gone'; ${rows}`);
    await gate.inside(':');
    expect(await gate.outside(`${count(`${mode}.db`)}' where length(x) = 900'`)).toBe('ok\n300');
    await inside.say('commit;');
    await inside.end();
    expect(await gate.outside(count(`${mode}.db`))).toBe('ok\n600');
  });
});

test.for([
  ['plyvel', "db = plyvel.DB('plyvel-db', create_if_missing=True); put = db.put; size = lambda: len(list(db))"],
  [
    'lmdb',
    "db = lmdb.open('lmdb-db'); size = lambda: db.stat()['entries']\ndef put(k, v):\n with db.begin(write=True) as t: t.put(k, v)",
  ],
] as const)(
  'a real store that is a folder (%s) waits while it is open, and crosses whole',
  async ([module, open], { skip }) => {
    if ((await gate.run(`/usr/bin/python3 -c 'import ${module}'`)).exitCode !== 0) skip();
    const script = `import sys, ${module}\n${open}\nfor line in sys.stdin:\n word = line.split()[-1]\n if line.startswith('put'): put(word.encode(), b'x')\n else: print(size() if word == 'size' else word, flush=True)`;
    const python = ['/usr/bin/python3', '-c', script] as const;
    const start = (side: 'inside' | 'outside') =>
      converse(
        side === 'inside'
          ? box.start(['run', '--', ...python], { stdin: 'pipe' })
          : execa(python[0], python.slice(1), { cwd: box.root }),
        'echo',
      );
    const first = start('inside');
    await first.say('put one');
    expect((await gate.run(':')).stderr).toContain(`${module}-db is open for writing in the sandbox`);
    await first.say('put two');
    await first.end();
    const second = start('outside');
    expect(await second.say('put three\nsize')).toBe('3');
    expect((await gate.run(':')).stderr).toContain(`${module}-db is open for writing outside`);
    await second.say('put four');
    await second.end();
    const third = start('inside');
    expect(await third.say('size')).toBe('4');
    await third.end();
    expect(await gate.held()).toEqual([]);
  },
);

describe('a file that is open for writing', () => {
  test("outside loses none of its server's lines to a command's", BOTH_USERS, async () => {
    const log = openSync(join(box.root, 'app.log'), 'a');
    try {
      writeSync(log, 'server 1\n');
      expect((await gate.run('echo command >> app.log')).stderr).toContain('app.log is open for writing outside');
      expect((await gate.run(':')).stderr).not.toContain('open for writing');
      writeSync(log, 'server 2\n');
      await expect.poll(() => gate.held(), SOON).toEqual(['app.log']);
      writeSync(log, 'server 3\n');
    } finally {
      closeSync(log);
    }
    expect(box.read('app.log')).toBe('start\nserver 1\nserver 2\nserver 3\n');
    expect(await gate.inside('tail -n 1 app.log')).toBe('command');
  });

  test('outside is deleted, with its folder, only when it closes', async () => {
    const log = openSync(join(box.root, 'old/kept.log'), 'a');
    await gate.inside('rm -r old');
    const meanwhile = onHost('old/kept.log');
    closeSync(log);
    expect(meanwhile).toBe('start\n');
    await expect.poll(() => existsSync(join(box.root, 'old')), SOON).toBe(false);
  });

  test("inside gets the host's edit when it closes, and one open for reading at once", BOTH_USERS, async () => {
    const inside = shell('inside');
    await inside.say('exec 3>>notes.txt 4<app.log');
    box.write({ 'notes.txt': 'second\n', 'app.log': 'new\n' });
    const { stdout, stderr } = await gate.run('cat notes.txt app.log');
    expect([stdout, stderr]).toEqual(['first\nnew', expect.stringContaining('notes.txt is open for writing in the')]);
    await inside.say('exec 3>&-');
    await expect.poll(() => inside.say('cat notes.txt'), SOON).toBe('second');
    await inside.end();
    expect(await gate.held()).toEqual([]);
  });

  test('inside can be followed outside as it grows, although it is never still', async () => {
    const inside = shell('inside');
    await inside.say('(while :; do echo line; sleep 0.02; done) > growing.log & writer=$!');
    await expect.poll(() => onHost('growing.log'), SOON).toContain('line');
    // As `tail -f` does, which keeps the file that it opened.
    const follower = openSync(join(box.root, 'growing.log'), 'r');
    let seen = readFileSync(follower, 'utf8');
    const first = seen.length;
    await expect.poll(() => (seen += readFileSync(follower, 'utf8')).length, SOON).toBeGreaterThan(first);
    await inside.say('kill $writer; wait; echo last >> growing.log');
    await inside.end();
    seen += readFileSync(follower, 'utf8');
    closeSync(follower);
    expect(seen).toBe(`${await gate.inside('cat growing.log')}\n`);
  });

  test('outside is undone and applied only when it closes', async () => {
    box.write({ 'undone.txt': 'before\n', '.envrc': 'before\n' });
    await gate.inside('echo after > undone.txt; echo after > .envrc');
    const files = ['undone.txt', '.envrc'].map((path) => openSync(join(box.root, path), 'a'));
    const [undo, apply] = [await box.cli(['undo']), await box.cli(['apply'])];
    const meanwhile = [onHost('undone.txt'), onHost('.envrc')];
    files.forEach(closeSync);
    expect([undo.stderr, apply.stderr]).toEqual(Array(2).fill(expect.stringContaining('open for writing')));
    expect(meanwhile).toEqual(['after\n', 'before\n']);
    await expect.poll(() => [onHost('undone.txt'), onHost('.envrc')], SOON).toEqual(['before\n', 'after\n']);
  });
});
