import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll, expect, test } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { removeTree } from '../../../src/base/remove-tree';
import { homeFile, workspaceFile } from '../../../src/base/state-file';
import { IN_HOME, IN_WORKSPACE, type Stored } from '../../../src/base/stored';
import { Holds } from '../../../src/files/review/holds';
import { eraseLocalFolders, localFolders } from '../../../src/tiers/local/layout';

const folder = mkdtempSync(`${tmpdir()}/bh-damaged-`);
afterAll(() => removeTree(folder));

const jsonIn = (map: Record<string, Stored>) =>
  Object.keys(map).filter((name) => map[name]!.format && map[name]!.path.endsWith('.json'));

test('every stored JSON file that lacks its fields is refused by name, and left as it is', () => {
  const files = [
    ...jsonIn(IN_HOME).map((name) => homeFile(folder, name as 'runtime')),
    ...jsonIn(IN_WORKSPACE).map((name) => workspaceFile({ state: folder }, name as 'project')),
  ];
  expect(files.length).toBeGreaterThan(10);
  for (const file of files) {
    file.write({ process: 1 });
    expect(() => file.read()).toThrow(`${file.path} is damaged: \``);
    expect(readFileSync(file.path, 'utf8')).toContain('"process":1');
  }
});

test('a field that is missing further down is named', () => {
  const file = workspaceFile({ state: folder }, 'microvmDisks');
  file.write({ copies: [{ host: 'a', disk: 'b' }] });
  expect(file.read()).toEqual({ copies: [{ host: 'a', disk: 'b' }] });
  file.write({ copies: [{ host: 'a', disk: 'b' }, { host: 'c' }] });
  expect(() => file.read()).toThrow('`copies[1].disk` is missing');
});

test("a ledger's record that lacks a field is named", () => {
  writeFileSync(`${folder}/holds.jsonl`, '{"version":1}\n[["a",{"path":"a"}]]\n');
  expect(() => new Holds(folder, () => {}).list()).toThrow('holds.jsonl is damaged: the record for "a" lacks `code`');
});

test('a reset gets through very deep paths, closed folders and odd names, and follows no link', async () => {
  const paths = workspacePaths(`${folder}/project`, `${folder}/state`);
  mkdirSync(`${folder}/outside`);
  writeFileSync(`${folder}/outside/kept`, '');
  const script = `
    const fs = require('fs');
    for (let depth = 0; depth < 120; depth++) {
      const name = 'd'.repeat(depth % 2 ? 250 : 20);
      fs.mkdirSync(name);
      fs.writeFileSync(Buffer.of(0xff), '');
      fs.symlinkSync(process.argv[1], 'link');
      fs.chmodSync('.', 0o500);
      process.chdir(name);
    }`;
  const { copy, home } = localFolders(paths);
  for (const cwd of [copy, home]) {
    mkdirSync(cwd, { recursive: true });
    execFileSync(process.execPath, ['-e', script, `${folder}/outside`], { cwd });
  }
  await eraseLocalFolders(paths);
  expect([copy, home, `${folder}/outside/kept`].map(existsSync)).toEqual([false, false, true]);
});
