import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { converse } from '../support/conversation';
import { createFixture, IS_REMOTE, type Fixture } from '../support/fixture';
import { gateOf, type GateKit } from '../support/gate';

const SECRET = 'dummy-r3ad-s3cr3t';
const SEARCH = `grep -rl --exclude=blob ${SECRET} ../lib || echo none`;
let box: Fixture;
let gate: GateKit;

beforeAll(async () => {
  box = await createFixture({
    policy: { files: { hide: ['*.csv'] } },
    files: {
      '../lib/notes.txt': 'first\n',
      '../lib/.env': `KEY=${SECRET}\n`,
      '../lib/deep/people.csv': SECRET,
      '../lib/node_modules/a/ca.pem': 'needed\n',
      '../lib/node_modules/a/people.csv': SECRET,
    },
  });
  gate = gateOf(box);
});
afterAll(() => box.dispose());

describe.skipIf(IS_REMOTE)('a folder to read', () => {
  test('is allowed with one command, is read-only, and has no hidden file', async () => {
    expect((await box.cli(['allow', '--read', '..'])).stderr).toContain('overlaps');
    expect((await box.cli(['allow', '--read', '../lib'])).exitCode).toBe(0);
    expect(await gate.inside(`cat ../lib/notes.txt ../lib/node_modules/a/ca.pem; ${SEARCH}`)).toBe(
      'first\nneeded\nnone',
    );
    expect(await gate.inside('touch ../lib/new || touch ../lib/node_modules/new || echo refused')).toBe('refused');
    expect((await box.cli(['status'])).stdout).toContain(`may also read: ${join(box.home, 'lib')}.`);
  });

  test('shows a running program your edits, and no secret that you save by rename or add', async () => {
    const inside = converse(box.start(['run', '--', 'sh'], { stdin: 'pipe' }), 'echo');
    await inside.say(':');
    await gate.outside(
      'cd ../lib; cp .env ../saved; mv ../saved .env; cp .env .env.local; mkdir new; cp .env new/id_rsa; echo second > notes.txt',
    );
    await expect.poll(() => inside.say('cat ../lib/notes.txt'), { timeout: 30_000 }).toBe('second');
    expect([await inside.say(SEARCH), await gate.inside(`ls -d ../lib/new; ${SEARCH}`)]).toEqual([
      'none',
      '../lib/new\nnone',
    ]);
    await inside.end();
  });

  test('has a large part mounted and masked, says what that leaves open, and masks again after a save', async () => {
    box.write({ '../lib/data/blob': '', '../lib/data/.env': SECRET });
    truncateSync(join(box.home, 'lib/data/blob'), 2 ** 30);
    const first = await box.run(`stat -c %s ../lib/data/blob; ${SEARCH}`);
    expect([first.stdout, first.stderr]).toEqual([
      `${2 ** 30}\nnone`,
      expect.stringContaining('data is too large to copy'),
    ]);
    await gate.outside('cd ../lib/data; cp .env ../../saved; mv ../../saved .env');
    expect(await gate.inside(SEARCH)).toBe('none');
  });

  test('may hold a folder to write', async () => {
    box.write({ '../lib/own/node_modules/a/index.js': '' });
    await box.cli(['allow', '--write', '../lib/own']);
    await gate.inside('cd ../lib/own && echo made > made.txt && mkdir -p node_modules/b');
    expect(box.read('../lib/own/made.txt')).toBe('made\n');
  });

  test('shows a hidden file that is named', async () => {
    await box.cli(['allow', '--read', '../lib/.env']);
    expect(await gate.inside(SEARCH)).toBe('../lib/.env');
  });
});
