import { afterEach, describe, expect, test } from 'vitest';
import { gitUndo } from '../../../src/files/git/undo';
import { LsofWriters } from '../../../src/files/host/writers';
import { finishPostponed } from '../../../src/files/sync/postponed';
import { findProgram } from '../../../src/base/programs';
import { fs, snapshot } from './folder-files';
import { put, Rig, sh } from './rig';

let rig: Rig;
const opened = new Set<number>();
const read = (folder: string, path: string) => fs.readFileSync(`${folder}/${path}`, 'utf8');

async function start(files: Record<string, string>): Promise<void> {
  rig = new Rig();
  put(rig.host, files);
  await rig.start();
}

function hold(folder: string, path: string, flags = 'a') {
  const fd = fs.openSync(`${folder}/${path}`, flags);
  opened.add(fd);
  return { write: (text: string) => fs.writeSync(fd, text), close: () => opened.delete(fd) && fs.closeSync(fd) };
}

afterEach(() => {
  for (const fd of opened) fs.closeSync(fd);
  opened.clear();
  rig.dispose();
});

test('a discard waits for the file to close inside, and is reported once', async () => {
  await start({ '.envrc': 'host\n' });
  await rig.run('echo sandbox > .envrc');
  const file = hold(rig.guest, '.envrc');
  await rig.review('discard');
  await rig.run();
  expect(read(rig.guest, '.envrc')).toBe('sandbox\n');
  expect(rig.told.filter((text) => text.includes('open for writing in the sandbox'))).toHaveLength(1);
  expect(rig.events.filter(({ code }) => code === 'file-open')).toHaveLength(1);
  file.close();
  await rig.gate.flow(rig.reporter(), false);
  expect([read(rig.guest, '.envrc'), rig.gate.waitsForOpenFile]).toEqual(['host\n', false]);
});

test('an apply that waited does not replace what was written meanwhile', async () => {
  await start({ '.envrc': 'host\n' });
  await rig.run('echo sandbox > .envrc');
  const file = hold(rig.host, '.envrc');
  await expect(rig.review('apply')).rejects.toThrow('open for writing');
  file.write('more\n');
  file.close();
  await finishPostponed({ store: rig.store, reporter: rig.reporter(), copyFor: () => rig.gate }, gitUndo);
  expect([read(rig.host, '.envrc'), rig.held(), rig.store.postponed]).toEqual(['host\nmore\n', ['.envrc'], []]);
});

test('a file that is only named like a sidecar crosses', async () => {
  await start({ travel: 'text', 'travel-journal': 'day 1' });
  await rig.run('echo more >> travel-journal; echo x > east-wal');
  expect([read(rig.host, 'travel-journal'), read(rig.host, 'east-wal')]).toEqual(['day 1more\n', 'x\n']);
});

test('with nothing changed, the barriers ask nobody what is open', async () => {
  await start({ file: 'text' });
  sh(rig.host, `sqlite3 dev.db 'create table t(x)'`);
  await rig.run('echo more >> file');
  await rig.run();
  const refuse = () => Promise.reject(new Error('asked'));
  Object.assign(rig.gate.sandboxFiles, { busy: refuse });
  Object.assign(rig.store, { writers: { among: refuse } });
  Object.assign(rig.store.landing, { writers: { among: refuse } });
  await rig.run();
  await expect(rig.run('echo more >> file')).rejects.toThrow('asked');
});

describe('a store that is a folder of files', () => {
  const STORE = { 'db/CURRENT': '1', 'db/LOCK': '', 'db/MANIFEST-000001': 'one', 'db/000002.log': 'rows' };
  const ids = (folder: string) => [...snapshot(folder)].map(([path, { id }]) => [path, id]);
  const compact = (n: number) => `cd db; rm *.log MANIFEST-*; echo ${n} | tee CURRENT MANIFEST-00000${n} 00000${n}.ldb`;

  test.for(['host', 'guest'] as const)('crosses only once it is closed on the %s, and then whole', async (side) => {
    await start(STORE);
    const [before, lock] = [ids(rig.host), hold(rig[side], 'db/LOCK')];
    await rig.run(compact(3));
    expect(ids(rig.host)).toEqual(before);
    expect(rig.told).toEqual([expect.stringMatching(/^db is open for writing/)]);
    lock.close();
    await rig.gate.flow(rig.reporter(), true);
    expect(ids(rig.host)).toEqual(ids(rig.guest));
    expect(read(rig.host, 'db/CURRENT')).toBe('3\n');
  });

  test.for(['apply', 'discard'] as const)(
    'is never mixed when both sides change it, and %s takes it whole',
    async (verb) => {
      await start(STORE);
      sh(rig.host, 'echo more >> db/000002.log; echo table > db/000007.ldb');
      sh(rig.guest, 'echo table > db/000008.ldb; echo two >> db/MANIFEST-000001');
      const [host, guest] = [ids(rig.host), ids(rig.guest)];
      await rig.gate.close(rig.reporter(), false);
      await rig.run();
      expect([ids(rig.host), ids(rig.guest)]).toEqual([host, guest]);
      expect(rig.told[0]).toContain('files.share');
      await rig.review(verb, ['db/000008.ldb']);
      const chosen = verb === 'apply' ? guest : host;
      expect([ids(rig.host), ids(rig.guest), rig.held()]).toEqual([chosen, chosen, []]);
    },
  );

  test('is not undone in part', async () => {
    await start(STORE);
    await rig.run(compact(3));
    sh(rig.host, 'echo more >> db/MANIFEST-000003');
    const before = ids(rig.host);
    expect((await rig.undo()).restored).toEqual([]);
    expect(ids(rig.host)).toEqual(before);
  });
});

test('lsof, which macOS uses, tells a writer from a reader', async ({ skip }) => {
  await start({ written: '', 'read only': '', closed: '' });
  const lsof = findProgram('lsof', process.env) ?? skip();
  hold(rig.host, 'written');
  hold(rig.host, 'read only', 'r');
  const paths = ['written', 'read only', 'closed', 'missing'].map((name) => `${rig.host}/${name}`);
  expect([...(await new LsofWriters(lsof).among(paths))]).toEqual([paths[0]]);
  await expect(new LsofWriters(`${rig.host}/missing`).among(paths)).rejects.toThrow('could not find out');
});
