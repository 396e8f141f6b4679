import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isHarmless, withoutSecrets } from '../../../src/files/git/config';
import { decodeName, encodeName } from '../../../src/files/names';
import { createClassifier, HELD } from '../../../src/files/rules/patterns';

const builtIn = createClassifier();

test('every held pattern matches at any depth, in any case, and with all below it', () => {
  for (const { pattern } of HELD) {
    const path = pattern.replaceAll('*', 'x');
    for (const spelling of [path, `a/b/${path}`, path.toUpperCase(), `${path}/below`])
      expect(builtIn.held(spelling), spelling).toBeDefined();
  }
});

test.each([
  '.vs\u200ccode/tasks.json',
  '.vſcode/tasks.json',
  '.vscode. /tasks.json',
  'VSCODE~1/tasks.json',
  '.envrc:stream',
  'a\\.envrc',
  'line\nbreak/.envrc',
])('holds %j, which some file system takes for a held path', (path) => {
  expect(builtIn.held(path)).toBeDefined();
});

test.each(['src/vscode/index.ts', '.github/workflows/ci.yml', '.gitignore', 'package.json', 'docs/.envrc.md'])(
  'lets %s through',
  (path) => {
    expect(builtIn.held(path)).toBeUndefined();
  },
);

test("a policy's globs read as in .gitignore", () => {
  const { hidden, held } = createClassifier({ hide: ['*.sqlite', '/top', 'a/b/'], hold: ['**'], private: [] });
  expect(['x/y.SQLITE', 'top/file', 'a/b/c', 'x/top', 'x/a/b', '.env.example'].map((path) => !!hidden(path))).toEqual([
    true,
    true,
    true,
    false,
    false,
    false,
  ]);
  expect(held('.odd\nname/x')).toMatchObject({ builtIn: false });
});

test('a folder with a common name is private only beside its tool', () => {
  expect(builtIn.private('crate/target/debug', (path) => path === 'crate/Cargo.toml')).toMatchObject({
    folder: 'crate/target',
    follows: false,
  });
  expect(builtIn.private('src/target/index.ts', () => false)).toBeUndefined();
  expect(builtIn.private('src/env/index.ts', () => false)).toBeUndefined();
});

test('a name of any bytes survives as a string, and through JSON', () => {
  fc.assert(
    fc.property(fc.uint8Array(), (bytes) => {
      expect(encodeName(JSON.parse(JSON.stringify(decodeName(Buffer.from(bytes)))))).toEqual(Buffer.from(bytes));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("git's configuration goes in without credentials, and comes out only where harmless", () => {
  const urls = [
    'https://token@git.test/a',
    'https://me:p@ss@git.test/a',
    'ssh://git:pass@git.test/a',
    'git@git.test:a',
  ];
  const config = new Map([
    ['remote.origin.url', urls],
    ['http.https://git.test/.extraheader', ['secret']],
    ['github.token', ['secret']],
  ]);
  expect([...withoutSecrets(config)]).toEqual([
    ['remote.origin.url', ['https://git.test/a', 'https://git.test/a', 'ssh://git@git.test/a', 'git@git.test:a']],
  ]);

  const harmless = (key: string, value: string, fresh = false) => isHarmless(key, [value], new Set(['origin']), fresh);
  expect([harmless('branch.x.remote', 'origin'), harmless('remote.origin.url', 'https://git.test/a', true)]).toEqual([
    true,
    true,
  ]);
  expect([
    harmless('branch.x.remote', 'https://elsewhere.test/a'),
    harmless('remote.origin.url', 'https://git.test/a'),
    harmless('remote.origin.url', './local', true),
    harmless('remote.origin.url', 'ssh://-option/a', true),
    harmless('alias.st', 'status', true),
  ]).not.toContain(true);
});
