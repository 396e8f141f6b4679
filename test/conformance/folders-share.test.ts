import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { layerFile } from '../../src/policy/layers/sources';
import { TRAITS } from '../../src/tiers/traits';
import { converse } from '../support/conversation';
import { createFixture, ON_CLUSTER, TIER, type Fixture } from '../support/fixture';
import { gateOf, type GateKit } from '../support/gate';

const SHARES = TRAITS[TIER].kernel === 'shared' && !ON_CLUSTER;
let box: Fixture;
let gate: GateKit;

beforeAll(async () => {
  box = await createFixture({ git: true, files: { 'var/data/seed.sql': 'first\n', 'app.js': '' } });
  gate = gateOf(box);
});
afterAll(() => box.dispose());

test.runIf(!SHARES)('a tier whose locks do not cross refuses to share, and says what to do', async () => {
  expect((await box.cli(['allow', '--share', 'var/data'])).stderr).toContain(
    "Use a tier on your computer's own kernel",
  );
  box.setPolicy({ files: { share: ['var/data'] } });
  expect(await box.run('touch ran')).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('files.share') });
});

describe.runIf(SHARES)('a shared folder', () => {
  const sqlite = (database: string) => ['-bail', '-cmd', '.timeout 60000', database];

  test('is allowed with one command, and shows in the status', async () => {
    await gate.inside('echo early > var/data/early.txt');
    expect((await box.cli(['allow', '--share', 'var/data'])).exitCode).toBe(0);
    expect(await gate.inside('cat var/data/early.txt; git status --short')).toBe('early\n?? var/data/early.txt');
    expect((await box.cli(['status'])).stdout).toContain('Shared live, with no review and no undo: var/data.');
  });

  test.for(['wal', 'delete'])('keeps every row of SQLite writers on both sides, in %s mode', async (mode, { skip }) => {
    if (!(await box.has('sqlite3'))) skip();
    const database = `var/data/${mode}.db`;
    await gate.outside(`sqlite3 ${database} 'pragma journal_mode=${mode}; create table t(x)'`);
    const inside = converse(box.start(['run', '--', 'sqlite3', ...sqlite(database)], { stdin: 'pipe' }), '.print');
    const outside = converse(execa('sqlite3', sqlite(database), { cwd: box.root }), '.print');
    await inside.say('begin immediate;');
    expect((await box.host(`sqlite3 ${database} 'insert into t values (0)'`)).stderr).toContain('locked');
    await inside.say('commit;');
    const rows = `pragma synchronous=off;\n${'insert into t values (1);\n'.repeat(300)}`;
    await Promise.all([inside.say(rows), outside.say(rows)]);
    const count = 'pragma integrity_check; select count(*) from t;';
    expect([await inside.say(count), await outside.say(count)]).toEqual(['ok\n600', 'ok\n600']);
    await Promise.all([inside.end(), outside.end()]);
    expect(await gate.held()).toEqual([]);
  });

  test('has tracked files that can be committed inside', async () => {
    await gate.inside('echo second > var/data/seed.sql && git commit -qam seed');
    expect(await gate.outside('git show HEAD:var/data/seed.sql; git status --short -uno')).toBe('second');
  });

  test('raises an alert when it gains configuration, and stops commands until that is gone', async () => {
    expect((await box.run('touch var/data/.envrc')).stderr).toContain('Serious alert: var/data/.envrc appeared');
    expect(await box.run(':')).toMatchObject({
      exitCode: 125,
      stderr: expect.stringContaining('Move var/data/.envrc'),
    });
    await gate.outside('rm var/data/.envrc; git config core.hooksPath var/data/hooks');
    expect(await box.run(':')).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('points here') });
    await gate.outside('git config --unset core.hooksPath');
    await gate.inside(':');
  });

  test('loses nothing when its parent is moved outside, or the copy is made anew', async () => {
    await gate.outside('mv var old');
    await expect.poll(() => gate.inside('ls var/data old/data/seed.sql'), { timeout: 30_000 }).not.toContain('early');
    expect(box.read('old/data/early.txt')).toBe('early\n');
    await gate.inside('echo kept > var/data/kept.txt');
    await box.cli(['reset', '--yes']);
    expect(await box.run('cat var/data/kept.txt')).toMatchObject({ stdout: 'kept', stderr: '' });
  });

  test('is an ordinary folder again once it is taken off the list', async () => {
    await gate.outside(`rm '${layerFile(box.paths, 'workspace')}'`);
    expect(await gate.inside('ls var/data; rm var/data/kept.txt')).toBe('kept.txt');
    await box.cli(['undo']);
    expect([existsSync(join(box.root, 'var/data/kept.txt')), await gate.held()]).toEqual([true, []]);
  });
});
