import { EventEmitter } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Rig } from '../files/rig';
import { pretend } from './support';

// FSEvents after an overflow, as libuv shows it: no event, and no error.
vi.mock('node:fs', async (original) => ({
  ...(await original<object>()),
  watch: () => Object.assign(new EventEmitter(), { close() {} }),
}));

test('on macOS, a command sees an edit whose event was lost, and does not overwrite one', async () => {
  const rig = new Rig();
  onTestFinished(() => rig.dispose());
  writeFileSync(`${rig.host}/a.txt`, 'first');
  pretend('darwin');
  await rig.start();
  writeFileSync(`${rig.host}/a.txt`, 'second');
  expect(await rig.run('cat a.txt')).toBe('second');
  await rig.run(`echo inside > a.txt; printf mine > ${rig.host}/a.txt`);
  expect([readFileSync(`${rig.host}/a.txt`, 'utf8'), rig.held()]).toEqual(['mine', ['a.txt']]);
});
