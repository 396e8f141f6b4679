import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { findUnshareable } from '../../../src/files/folders/shared';
import { writeFiles } from '../../support/fixture';

const RULES = { hide: ['*.csv'], hold: ['reviewed'], private: [] };
let top: string;
let root: string;

beforeEach(() => {
  top = realpathSync(mkdtempSync(join(tmpdir(), 'folders-')));
  mkdirSync((root = join(top, 'home/code/app')), { recursive: true });
});
afterEach(() => rmSync(top, { recursive: true }));

describe('a folder to share', () => {
  const culprit = (folder: string) => findUnshareable(root, folder, RULES)?.path;

  test('may hold data and links within itself, or be missing', () => {
    writeFiles(root, { 'data/app.db': '', 'data/old/app.db-wal': '', '.env': '' });
    symlinkSync('../app.db', join(root, 'data/old/current'));
    expect([culprit('data'), culprit('not/yet')]).toEqual([undefined, undefined]);
  });

  test.for(['.vscode', '.git/objects', '.claude', '.cargo', 'node_modules/x', '.ssh', 'reviewed'])(
    'may not be %s',
    (folder) => expect(culprit(folder)).toBe(folder.split('/')[0]),
  );

  test.for(['.envrc', 'a/.MCP.json', '.env', 'people.csv', '.cargo/config.toml'])('may not hold %s', (name) => {
    writeFiles(root, { [`data/${name}`]: '' });
    expect(culprit('data')).toBe(`data/${name}`);
  });

  test('may not be a repository, a file or a link, nor hold a link that leads out', () => {
    writeFiles(root, { 'bare/HEAD': '', 'bare/objects/x': '', 'bare/refs/x': '', 'app.db': '', 'data/x': '' });
    symlinkSync('..', join(root, 'up'));
    symlinkSync('../app.db', join(root, 'data/out'));
    expect(['bare', 'app.db', 'up/lib', 'data'].map(culprit)).toEqual(['bare/HEAD', 'app.db', 'up', 'data/out']);
  });
});
