import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from 'vitest';
import { projectRecord } from '../../src/base/project-record';
import { createFixture, disposeFixtures } from '../support/fixture';

afterEach(disposeFixtures);

function identity(path: string) {
  const { dev, ino } = statSync(path, { bigint: true });
  return { path, device: `${dev}`, inode: `${ino}` };
}

test.each([['run true'], ['policy approve --yes'], ['doctor']])(
  'state that `bulkhead %s` makes says whose it is, even once the project is deleted',
  async (line) => {
    const box = await createFixture({ files: { '.bulkhead/policy.jsonc': '{ "network": { "allow": ["a.test"] } }' } });
    const folders = [box.root, box.home, box.base].map(identity);
    expect(existsSync(box.paths.state)).toBe(false);
    await box.cli(line.split(' '));
    await box.cli(['stop']);
    await box.host('rm -rf "$PWD"');

    const record = JSON.parse(readFileSync(join(box.paths.state, 'project.json'), 'utf8'));
    expect(record).toMatchObject({ version: 1, root: box.root });
    expect(record.folders.slice(0, 3)).toMatchObject(folders);
    expect(record.folders.at(-1)).toMatchObject(identity('/'));
  },
);

test("the record follows the project's folder, and one of a later format stays as it is", async () => {
  const box = await createFixture();
  const file = projectRecord(box.paths);
  file.write({ root: box.root, folders: [{ path: box.root, device: '0', inode: '0' }] });
  expect((await box.run('true')).exitCode).toBe(0);
  expect(file.read()?.folders[0]).toMatchObject(identity(box.root));

  await box.cli(['stop']);
  writeFileSync(file.path, '{"version":2}');
  expect((await box.run('true')).exitCode).toBe(0);
  expect(readFileSync(file.path, 'utf8')).toBe('{"version":2}');
});
