import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { homePath, IN_GATE, IN_HOME, IN_REPOSITORY, IN_WORKSPACE, statePath } from '../../../src/base/stored';

const SOURCE = join(__dirname, '../../../src');

/** A bare `home` is usually the user's own, so only names that must be Bulkhead's count. */
const FOLDER = String.raw`(?:(?:[\w.]+\.)?state|[\w.]*paths\.home|[\w.]*store\.folder|bulkheadHome\(\w*\))`;
const BY_HAND = new RegExp(String.raw`\b(?:join|resolve)\(\s*${FOLDER},|\$\{${FOLDER}\}/`);

test('no file but the map puts a stored path together', () => {
  const files = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'));
  expect(files.filter((file) => BY_HAND.test(readFileSync(join(SOURCE, file), 'utf8')))).toEqual([]);
});

test.each([
  "join(paths.state, 'new.json')",
  "join(state, 'new')",
  "resolve(context.paths.home, 'cache')",
  "join(bulkheadHome(env), 'agents')",
  '`${workspace.paths.state}/files`',
])('%s would be noticed', (line) => {
  expect(line).toMatch(BY_HAND);
});

test('no two names share a path', () => {
  for (const map of [IN_GATE, IN_HOME, IN_REPOSITORY, IN_WORKSPACE]) {
    const paths = Object.values(map).map(({ path }) => path);
    expect(paths).toEqual([...new Set(paths)]);
  }
});

test('a part fills the star as it is spelt, or names something in the folder', () => {
  expect(homePath('/a*', 'shell', '$&')).toBe('/a*/shells/$&/bash');
  expect(statePath({ state: '/s' }, 'journal', '1.jsonl')).toBe('/s/journal/1.jsonl');
  expect(statePath({ state: '/s' }, 'journal')).toBe('/s/journal');
});
