import { expect, test } from 'vitest';
import { hintsForMasked, localPortIn } from '../../../src/sandbox/hints/masked';

const [TOP, SHOP, PAY] = ['a', 'b', 'c'].map((digit) => `bulkhead_placeholder_${digit.repeat(16)}`);
const KEYS = [
  { file: '.env', name: 'PAY_KEY', placeholder: PAY },
  { file: '.env', name: 'DATABASE_URL', placeholder: TOP },
  { file: 'shop/.env', name: 'DATABASE_URL', placeholder: SHOP },
];
const shown = async (output: string, cwd = '/project', keys = KEYS) =>
  (await hintsForMasked({ line: 'npm test', cwd, output }, keys, '/project')).map(({ mend }) => mend!.args.join(' '));

test.each([
  [`TypeError: Invalid URL\n  input: '${SHOP}'`, '/project', 'shop/.env'],
  ["Invalid environment variables: { DATABASE_URL: [ 'Invalid url' ] }", '/project', '.env'],
  ['FATAL: password authentication failed for user "app"', '/project/shop/src', '/project/shop/.env'],
])('%j in %s names %s', (output, cwd, file) => expect(shown(output, cwd)).resolves.toEqual([`allow --show ${file}`]));

test.each([
  'AssertionError: expected 1 to be 2',
  `PAY_KEY=${PAY}\n./.env:2:DATABASE_URL=${TOP}\nmake: *** No rule to make target`,
  "error TS2339: Property 'PAY_KEY' does not exist",
  "  12 | if (!process.env.PAY_KEY) throw new Error('invalid');",
  'OTHER_KEY must be set',
])('%j is an ordinary failure', (output) => expect(shown(output)).resolves.toEqual([]));

test('a refused login is ordinary where no masked key is about a database', async () => {
  expect(await shown('password authentication failed', '/project', KEYS.slice(0, 1))).toEqual([]);
});

test.each([
  ['postgres://app:pass@localhost:55432/shop', 55432],
  ['postgresql+psycopg://app:pass@127.0.0.1/shop', 5432],
  ['postgres://app:pass@db.example.test:5432/shop', undefined],
  ['postgres://localhost:4711@db.example.test/shop', undefined],
  ['localhost:4711', undefined],
  ['other://app:pass@localhost/', undefined],
])('all that a hint tells of %s is the port %s', (value, port) => expect(localPortIn(value)).toBe(port));
