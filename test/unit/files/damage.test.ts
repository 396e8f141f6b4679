import { afterEach, describe, expect, it, vi } from 'vitest';
import { bytesIn } from '../../../src/files/host/usage';
import { prune, RETENTION } from '../../../src/files/review/retention';
import { assertAllLanded } from '../../../src/files/sync/unlanded';
import { fs } from './folder-files';
import { put, Rig, sh } from './rig';

const machine = vi.hoisted(() => ({ boot: 0 }));
vi.mock('../../../src/base/boot', () => ({ bootId: () => String(machine.boot) }));

let rig: Rig;
afterEach(() => rig.dispose());

async function start(files: Record<string, string>, prepare = ':') {
  rig = new Rig();
  put(rig.host, files);
  sh(rig.host, prepare);
  await rig.start();
}

const onHost = (path: string) => fs.readFileSync(`${rig.host}/${path}`, 'utf8');
const setAside = () => /Work that had not reached the project is in (\S+)/.exec(rig.told.join('\n'))?.[1];

describe('after a power cut', () => {
  it('a file that kept its time and lost its content empties nothing, and the rest is set aside', async () => {
    await start({ a: 'intact', b: 'too' });
    sh(rig.guest, 'touch -r a ../time; : > a; touch -r ../time a; echo work > new');
    await rig.start();
    expect(await rig.run('cat a')).toBe('intact');
    expect([onHost('a'), fs.existsSync(`${rig.host}/new`)]).toEqual(['intact', false]);
    expect(sh(setAside()!, 'cat new b')).toBe('work\ntoo');
  });

  it('nothing is trusted once the machine has restarted, though size and time are as they were', async () => {
    await start({ a: 'intact' });
    sh(rig.guest, 'touch -r a ../time; head -c 6 /dev/zero > a; touch -r ../time a');
    machine.boot++;
    await rig.start();
    expect([await rig.run('cat a'), onHost('a')]).toEqual(['intact', 'intact']);
    expect(setAside()).toBeDefined();
  });

  it('a copy that was stopped in good order is kept, and a file that fell back is held', async () => {
    await start({ a: 'first' });
    await rig.run('printf second > a; mkdir node_modules; touch node_modules/kept');
    await rig.gate.detach(rig.reporter());
    sh(rig.guest, 'printf first > a');
    machine.boot++;
    await rig.start();
    expect([onHost('a'), rig.held(), setAside()]).toEqual(['second', ['a'], undefined]);
    expect(await rig.run('ls node_modules')).toBe('kept');
  });

  it('a mere kill lands what was left, and holds a file that was found empty', async () => {
    await start({ a: 'intact', b: 'old' });
    sh(rig.guest, ': > a; printf newer > b');
    await rig.start();
    expect([onHost('a'), onHost('b'), setAside()]).toEqual(['intact', 'newer', undefined]);
    expect(rig.store.holds.list().map(({ reason }) => reason)).toEqual([expect.stringContaining('cut off')]);
    await rig.review('discard');
    expect(await rig.run('cat a')).toBe('intact');
  });
});

describe('a copy with a commit that has not landed', () => {
  it.each([
    ['its notes are empty', 'truncate -s 0 copies/*/notes.jsonl'],
    ['its records are gone', 'rm -r copies'],
    ['its marker is damaged', 'echo junk > ../copy.marker'],
  ])('is set aside when %s', async (_what, damage) => {
    await start({ a: 'a' }, 'git init -qb main; git add -A; git commit -qm first');
    sh(rig.guest, 'git commit -q --allow-empty -m unlanded');
    sh(rig.state, damage);
    await rig.start();
    expect(sh(rig.host, `git fetch -q '${setAside()}' main; git log -1 --format=%s FETCH_HEAD`)).toBe('unlanded');
    expect(await rig.run('git log --format=%s')).toBe('first');
  });

  it('stops a reset when its notes are empty', async () => {
    await start({ a: 'a' });
    await rig.gate.detach(rig.reporter());
    assertAllLanded(rig.store);
    sh(rig.state, 'truncate -s 0 copies/*/notes.jsonl');
    expect(() => assertAllLanded(rig.store)).toThrow('record is damaged');
  });
});

it('a first copy that was cut short is made again without a word', async () => {
  await start({ a: 'a' });
  rig.gate.copy.renew();
  await rig.start();
  expect([await rig.run('cat a'), rig.told]).toEqual(['a', []]);
});

describe('the undo store', () => {
  const SIZE = 300_000;
  const version = (n: number) => String(n).padEnd(SIZE);
  const write = (path: string, n: number) => rig.run(`printf %-${SIZE}s ${n} > ${path}`);
  const pruneTo = (retention: Partial<typeof RETENTION>) =>
    prune(rig.store.history, {
      ignored: (paths) => rig.gate.copy.repos.ignored(paths),
      retention: { ...RETENTION, ...retention },
    });
  async function walkBack(path: string, steps: number) {
    const seen = [];
    for (let step = 0; step < steps; step++) seen.push((await rig.undo(), onHost(path).trim()));
    return seen.join(' ');
  }

  it("drops an ignored file's middle versions, says so, and still leads back to the first", async () => {
    await start({ '.gitignore': '*.db', 'dev.db': version(0) });
    for (let n = 1; n <= 6; n++) await write('dev.db', n).then(() => pruneTo({ maxIgnoredBytes: SIZE }));
    expect(Math.floor((await bytesIn(rig.store.history.folder)) / SIZE)).toBe(3);
    expect(await walkBack('dev.db', 6)).toBe('5 4 4 4 4 0');
    expect(rig.told.filter((line) => line.startsWith('Not restored: dev.db'))).toHaveLength(3);
  });

  it("at its cap takes from ignored files before sources, and keeps the user's own version", async () => {
    await start({ '.gitignore': '*.db', 'dev.db': version(0), source: version(0) });
    for (let n = 1; n <= 3; n++) await write('source', n);
    for (let n = 1; n <= 4; n++) {
      if (n === 3) put(rig.host, { 'dev.db': version(99) });
      await write('dev.db', n);
    }
    await pruneTo({ maxBytes: 6.5 * SIZE });
    expect(await walkBack('dev.db', 4)).toBe('3 99 99 99');
    expect(await walkBack('source', 3)).toBe('2 1 0');
  });
});
