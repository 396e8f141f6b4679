import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { objectionTo } from '../../../src/agents/hooks/file-guard';
import { workspacePaths } from '../../../src/base/paths';
import { gatedFolders } from '../../../src/files/folders/gated';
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

describe('a folder to write', () => {
  const at = (path: string) => join(top, 'home', path);
  const setting = () => ({
    paths: workspacePaths(root, at('state/bulkhead')),
    env: { HOME: at(''), PATH: at('tools/bin') },
  });
  const gated = (...listed: string[]) => gatedFolders(setting().paths, listed.map(at), setting().env);
  beforeEach(() =>
    writeFiles(at(''), {
      'code/lib/src/a': '',
      '.ssh/config': '',
      '.claude/x/a': '',
      'tools/bin/a': '',
      'state/a': '',
    }),
  );

  test('counts once by its real path, and not if it is missing or is the project', () => {
    symlinkSync('code/lib', at('link'));
    expect(gated('link', 'code/lib', 'code/lib/src', 'code/gone', 'code/app')).toEqual([at('code/lib')]);
  });

  test.for([
    ['', 'home folder'],
    ['code', 'holds the project'],
    ['state', 'own state'],
    ['.ssh', 'credentials'],
    ['.claude/x', "agent's settings"],
    ['tools', 'on your PATH'],
    ['code/lib/src/a', 'not a folder'],
  ])('may not be ~/%s', ([path, why]) => expect(() => gated(path!)).toThrow(why));

  test("is open to an agent's file tools, under the project's rules and its own", async () => {
    const write = async (path: string) =>
      (await objectionTo({ writes: [at(path)] }, { ...setting(), cwd: root, scratch: [] }))?.reason;
    expect(await write('code/lib/src/a')).toContain('outside the project');
    writeFiles(at(''), {
      'state/bulkhead/policy.jsonc': JSON.stringify({ files: { write: [at('code/lib')] } }),
      'code/lib/.bulkhead/policy.jsonc': '{ "files": { "hide": ["/people.csv"] } }',
    });
    expect(await write('code/lib/src/a')).toBeUndefined();
    expect(await write('code/lib/.vscode/tasks.json')).toContain('review');
    expect(await write('code/lib/people.csv')).toContain('hidden');
    expect(await write('code/other/a')).toContain('outside the project');
  });
});
