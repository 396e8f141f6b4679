import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import { Spare } from '../../../src/base/memory/spare';
import { Ledger } from '../../../src/files/ledger';
import { SyncState } from '../../../src/files/sync/sync-state';
import { folderVersion } from '../../../src/files/version';
import { put, Rig, sh } from './rig';

const COUNT = 1500;
const rest = () => [Spare.sweep(), Spare.sweep()];

function scratchFile() {
  const folder = mkdtempSync(`${tmpdir()}/bh-resting-`);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return `${folder}/base.jsonl`;
}

function filled() {
  const file = scratchFile();
  const ledger = new Ledger<number>(file).restsWhenIdle();
  for (let n = 0; n < COUNT; n++) ledger.set(`k${n}`, n);
  ledger.save();
  return { file, ledger };
}

test('a value goes only after a whole period without use', () => {
  const spare = new Spare<string>();
  spare.set('kept');
  for (let round = 0; round < 3; round++) {
    Spare.sweep();
    expect(spare.get()).toBe('kept');
  }
  expect([rest(), spare.get()]).toEqual([[false, true], undefined]);
});

test('a ledger comes back whole from each rest, and goes on where it was', () => {
  const { file, ledger } = filled();
  for (let round = 0; round < 3; round++) {
    ledger.set(`k${round}`, undefined);
    ledger.set('round', round);
    ledger.save();
    const before = ledger.all;
    rest();
    expect(ledger.all).not.toBe(before);
    expect([...ledger.all]).toEqual([...before]);
  }
  expect(new Ledger(file).all).toEqual(ledger.all);
});

test('a change that is not saved keeps it in memory', () => {
  const { ledger } = filled();
  ledger.set('new', 1);
  rest();
  expect(ledger.get('new')).toBe(1);
});

test('a file that is lost or cut during a rest is an error, and no empty ledger', () => {
  const { file, ledger } = filled();
  const content = readFileSync(file);
  rest();
  for (const damage of [() => writeFileSync(file, content.subarray(0, 500)), () => rmSync(file)]) {
    damage();
    expect(() => ledger.get('k1')).toThrow('was changed or deleted');
  }
  writeFileSync(file, content);
  expect(ledger.all.size).toBe(COUNT);
});

test("a copy's base knows a folder's children after a rest", () => {
  const state = new SyncState(scratchFile());
  const entry = { ...folderVersion(0o755), stamp: '' };
  for (let n = 0; n < COUNT; n++) state.agreed(`top/${n}`, entry);
  state.save();
  expect([...state.base.childrenOf('top')]).toHaveLength(COUNT);
  rest();
  state.agreed('top/new', entry);
  expect([...state.base.childrenOf('top')]).toHaveLength(COUNT + 1);
});

test('edits and commits cross both ways with a rest before each', async () => {
  const rig = new Rig();
  onTestFinished(() => rig.dispose());
  put(rig.host, Object.fromEntries(Array.from({ length: COUNT }, (_, n) => [`d${n % 2}/f${n}`, ''])));
  sh(rig.host, 'git init -qb main; git add -A; git commit -qm first');
  await rig.start();
  expect(rest()).toContain(true);
  await rig.run('echo inside > d0/f0; git rm -q d0/f2; git commit -qam inside');
  rest();
  sh(rig.host, 'echo outside > d1/f1; git rm -q d1/f3; git commit -qam outside');
  const state = 'git log --format=%s; git status --porcelain; cat d0/f0 d1/f1; ls d0 d1 | grep -c ^f';
  const whole = `outside\ninside\nfirst\ninside\noutside\n${COUNT - 2}`;
  expect([(await rig.run(state)).trim(), sh(rig.host, state).trim(), rig.held()]).toEqual([whole, whole, []]);
});
