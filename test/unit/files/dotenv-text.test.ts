import { parse } from 'dotenv';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { editsBetween, withEdits, wordEdits } from '../../../src/files/dotenv/edits';
import { parseDotenv, type Dotenv } from '../../../src/files/dotenv/lines';
import { mask } from '../../../src/files/dotenv/mask';

const read = (text: string) => parseDotenv(text) as Dotenv;
const masked = (text: string) => mask({ state: '/state', path: '.env' }, read(text));
const starred = (text: string) => masked(text).replace(/bulkhead_placeholder_\w+/g, '*');
const SEEDED = { seed: 15, numRuns: 400 };

describe('the allow-list', () => {
  test.each([
    'EMPTY=',
    'PORT=3000',
    'KEYCLOAK_PORT=8080',
    'TIMEOUT=30s',
    'USE_TOKEN=false',
    'NODE_ENV="development"',
    'DB_HOST=127.0.0.1',
    'NEXTAUTH_URL=http://localhost:3000/api/auth',
    'export API=https://api.example.com/v1',
    'REDIS_URL=redis://192.168.1.20:6379/0',
    'PORT=80\nSITE=http://localhost:${PORT}',
  ])('%s goes in as it is', (line) => expect(masked(line)).toBe(`${line}\n`));

  test.each([
    'NAME=dummy',
    'PIN=1234',
    'DB_PASSWORD=test',
    'ACCOUNT=123456789',
    'NUMBER=12#rest',
    'DATABASE_URL=postgres://app:dummy@localhost/app',
    'DSN=https://dummy@errors.example.com/1',
    'FEED=https://example.com/feed?k=dummy',
    'CHAT=https://chat.example.com/services/T0AB/Xy12Zq',
    'RPC=https://rpc.example.com/v3/0f3a9c0f3a9c0f3a',
    'TUNNEL=https://a1b2c3.example.com',
    'WEBHOOK=https://example.com/topic',
    'OTHER=${NOWHERE}',
    'PEM="first\nPORT=80\nlast"',
  ])('%s is masked', (line) => expect(starred(line)).toBe(`${line.split('=')[0]}=*\n`));
});

test('comments, overruled values and stray lines stay out, even the last line of an unquoted key', () => {
  const text = '# OLD=dummy\nA=dummy\nA=1 # was dummy\nsource dummy\n\nKEY=-----BEGIN\nMIIdummy\ndummy=\n\ndummy==\n';
  expect(starred(text)).toBe('A=1\nKEY=*\n');
});

test.each([
  ['a byte order mark', '\ufeffPORT=80\nKEY=dummy\n'],
  ['CRLF', 'PORT=80\r\nKEY=dummy\r\n'],
  ['CR', 'PORT=80\rKEY=dummy\r'],
  ['spaces', '  PORT=80  \n\n\tKEY=dummy'],
])('a file with %s reads as a clean one', (_name, text) => expect(starred(text)).toBe('PORT=80\nKEY=*\n'));

test.each([
  ['A=1\nB="open\nC=2\n', 'the quote on line 2 is not closed'],
  ['A=\n"dummy"\n', 'line 1 can be read in two ways'],
  ['A\0=\x001\0', 'it is not saved as UTF-8 text'],
])('%j cannot be parsed', (text, problem) => expect(parseDotenv(text)).toEqual({ problem }));

test('whatever surrounds a secret, it is not in the masked text, and the lines add up to the file', () => {
  const piece = fc.constantFrom(
    ...['A=', 'export B = ', 'PORT=80', '"', "'", '`', '\\', '#', ' ', '\n', '\r\n', '$3cret'],
  );
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 25, size: 'max' }), (pieces) => {
      const text = pieces.join('');
      const parsed = parseDotenv(text);
      if ('problem' in parsed) return;
      expect(parsed.lines.map((line) => line.text).join('')).toBe(text);
      expect(masked(text)).not.toContain('3cret');
      expect(Object.keys(parse(masked(text))).sort()).toEqual([...parsed.assignments.keys()].sort());
    }),
    SEEDED,
  );
});

describe('edits', () => {
  const OWN = '# mine\r\nexport PORT=80 # web\r\nKEY="dummy"\r\nOLD=1\r\nLAST=dummy';
  const edit = (change: (text: string) => string) => {
    const edits = editsBetween(masked(OWN), read(change(masked(OWN))));
    return [wordEdits(edits), withEdits(read(OWN), edits)];
  };

  test("touch only their keys, and keep the user's comments and line breaks", () => {
    expect(edit((text) => `${text.replace('PORT=80', 'PORT=81').replace('OLD=1\n', '')}# why\nNEW="a b"\n`)).toEqual([
      'it adds NEW, and changes PORT, and removes OLD',
      '# mine\r\nexport PORT=81 # web\r\nKEY="dummy"\r\nLAST=dummy\r\n# why\r\nNEW="a b"\r\n',
    ]);
  });

  test('never carry a placeholder, and a renamed secret keeps its old name', () => {
    expect(edit((text) => `${text.replace('KEY=', 'PUBLIC=x')}# ${text.split('\n')[1]}\nrun this\n`)).toEqual([
      'it sets no value; a placeholder never lands, which leaves out PUBLIC; only NAME=value lands, which leaves out line 6',
      OWN,
    ]);
  });

  test('that only quote or reorder change nothing', () => {
    const rewritten = (text: string) => text.trim().split('\n').reverse().join('\n').replace(/=(.*)/g, "='$1'");
    expect(edit(rewritten)).toEqual(['it sets no value', OWN]);
  });
});
