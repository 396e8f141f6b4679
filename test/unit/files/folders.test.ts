import { mkdirSync, mkdtempSync, readFileSync, realpathSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { objectionTo } from '../../../src/agents/hooks/file-guard';
import { workspacePaths } from '../../../src/base/paths';
import { gatedFolders, rulesIn } from '../../../src/files/folders/gated';
import { Mirror } from '../../../src/files/folders/mirror';
import { hiderFor, survey } from '../../../src/files/folders/readable';
import { findUnshareable } from '../../../src/files/folders/shared';
import { walk } from '../../../src/files/host/tree';
import { HostWatcher } from '../../../src/files/host/watcher';
import { createClassifier } from '../../../src/files/rules/patterns';
import { loadPolicy } from '../../../src/policy/layers/load';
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

  test("may be the top of the project's repository, and of nothing else that holds it", () => {
    writeFiles(at(''), { 'code/.git/HEAD': '' });
    const { paths, env } = setting();
    expect(gatedFolders(paths, [at('code')], { ...env, PATH: `${root}/.venv/bin` })).toEqual([at('code')]);
    expect(() => gatedFolders(paths, [at('code')], { ...env, PATH: at('code/bin') })).toThrow('on your PATH');
    writeFiles(root, { '.git/HEAD': '' });
    expect(() => gated('code')).toThrow('holds the project');
  });

  test("at the top, the project's patterns match what they matched in the project, and its rights nothing else", () => {
    const name = fc.constantFrom(
      'a',
      'A b',
      '[id]',
      '(x|y)',
      '{a,b}',
      '!a',
      'a*',
      'a+',
      '@(a)',
      'a"',
      'a\\b',
      'é',
      '［a］',
    );
    const path = fc.array(fc.constantFrom('a', 'b', '.env', 'c.csv'), { minLength: 1, maxLength: 3 });
    const glob = fc.constantFrom('a', '/a', './a/', 'a/b', '*.csv', 'a/*.csv', '**/b', '{a,b}/.env', '.env', '/.env');
    const { files } = loadPolicy(setting().paths).policy;
    const property = fc.property(name, path, glob, (folder, steps, pattern) => {
      const paths = workspacePaths(at(`code/${folder}`), at('state/bulkhead'));
      const file = steps.join('/');
      for (const key of ['hide', 'hold', 'private', 'show']) {
        const own = { ...files, [key]: [pattern] };
        const judge = (rules, each: string) => {
          const classifier = createClassifier(rules);
          return [classifier.hidden(each), classifier.held(each), classifier.private(each)].map(Boolean);
        };
        const atTop = rulesIn(at('code'), own, paths);
        // A restriction also counts from the top, so there it may match more.
        const expected = judge(own, file);
        const found = judge(atTop, `${folder}/${file}`);
        if (key === 'hide' || key === 'hold') expect(found.map((is, index) => is && expected[index])).toEqual(expected);
        else expect([found, judge(atTop, `other/${file}`)]).toEqual([expected, judge(files, `other/${file}`)]);
      }
    });
    fc.assert(property, { seed: 15, numRuns: 100 });
  });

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

describe('a folder to read', () => {
  const hides = hiderFor(['*.csv'], []);
  const limits = { files: 20, bytes: 1000 };

  test('hides as the project does, but for packages and for what is named', () => {
    const named = hiderFor([], ['.env.test', 'sub', '.aws/config']);
    const paths = ['.env', '.env.test', 'sub/.env', '.aws', '.aws/config', '.aws/credentials', 'node_modules/a/ca.pem'];
    expect(paths.filter(named)).toEqual(['.env', 'sub/.env', '.aws/credentials']);
    expect(['node_modules/a/b.csv', '.env.example'].filter(hides)).toEqual(['node_modules/a/b.csv']);
  });

  test('has only its largest entries and its packages mounted, with masks', async () => {
    writeFiles(root, {
      '.env': '',
      'src/a': 'a',
      'big/blob': 'x'.repeat(2000),
      'big/.env': '',
      'node_modules/b.csv': '',
    });
    expect(await survey(root, hides, true, limits)).toEqual({
      large: ['big'],
      packages: ['node_modules'],
      masked: ['big/.env', 'node_modules/b.csv'].map((path) => ({ path, kind: 'file' })),
    });
    writeFiles(root, Object.fromEntries(Array.from({ length: 80 }, (_, n) => [n, ''])));
    expect(await survey(root, hides, false, limits)).toMatchObject({ large: [''], masked: [{ path: '.env' }, {}] });
  });

  test('stops being copied when it outgrows its bound', async () => {
    writeFiles(root, { blob: 'x'.repeat(2000) });
    const mirror = new Mirror({ source: root, target: join(top, 'mirror'), hides, mounted: [], limits });
    await mirror.update();
    expect([mirror.outgrown, [...walk(join(top, 'mirror'))]]).toEqual([true, []]);
  });

  test('is mirrored whole, less its hidden files, after any edits', async () => {
    const path = fc
      .array(fc.constantFrom('a', 'b', '.env'), { minLength: 1, maxLength: 3 })
      .map((names) => names.join('/'));
    const step = fc.tuple(fc.constantFrom('write', 'write', 'move', 'remove', 'link', 'update'), path, path);
    const contents = (folder: string) =>
      [...walk(folder)].map(([name, { kind, id }]) => [
        name,
        kind === 'file' ? readFileSync(join(folder, name), 'utf8') : id,
      ]);
    let writes = 100;
    const follows = fc.asyncProperty(fc.array(step, { minLength: 5, maxLength: 20 }), async (steps) => {
      const [source, target] = [mkdtempSync(join(top, 'source-')), mkdtempSync(join(top, 'target-'))];
      const mirror = new Mirror({ source, target, hides, mounted: [], limits: { files: 100, bytes: 1000 } });
      const watcher = new HostWatcher(source);
      mirror.watchWith(watcher);
      await mirror.update();
      for (const [act, one, other] of steps) {
        if (act === 'update') await mirror.update();
        try {
          if (act === 'write') writeFiles(source, { [one]: String(writes++) });
          if (act === 'move') renameSync(join(source, one), join(source, other));
          if (act === 'remove') rmSync(join(source, one), { recursive: true });
          if (act === 'link') symlinkSync(other, join(source, one));
        } catch {
          // Not every step is possible.
        }
      }
      await mirror.update();
      watcher.close();
      expect(contents(target)).toEqual(contents(source).filter(([name]) => !hides(name!)));
    });
    await fc.assert(follows, { seed: 7, numRuns: 40 });
  });
});
