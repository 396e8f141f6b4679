import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createFixture, IS_REMOTE, withoutJailNote, type Fixture } from '../support/fixture';
import { gateOf, type GateKit } from '../support/gate';
import { openTerminal } from '../support/terminal';

let box: Fixture;
let gate: GateKit;
const onHost = (path: string) => existsSync(join(box.root, path));
const said = async (line: string) => withoutJailNote((await box.run(line)).stderr);
const install = (name: string) => `mkdir -p node_modules/${name}; echo 1 > node_modules/${name}/index.js`;

beforeAll(async () => {
  box = await createFixture({
    git: true,
    // Nobody is asked in CI.
    env: { CI: undefined },
    files: {
      '.gitignore': 'node_modules\nvenv\n',
      'package.json': '{"name":"app"}\n',
      'node_modules/old/lib/deep/index.js': 'old\n',
    },
  });
  gate = gateOf(box);
});
afterAll(() => box.dispose());

// A microVM has tools of its own, so what is installed there is built for another system.
describe.runIf(!IS_REMOTE)('installed packages', () => {
  test('a cache, or the same files again, are no difference', async () => {
    expect(await said('mkdir -p node_modules/.cache; echo 1 > node_modules/.cache/x')).toBe('');
    expect(
      await said(
        `rm -r node_modules/old; mkdir -p node_modules/old/lib/deep; echo old > node_modules/old/lib/deep/index.js`,
      ),
    ).toBe('');
  });

  test('under ask, an install stays inside and one line says so, once', async () => {
    expect(await said(install('first'))).toMatch(
      /^bulkhead: The packages in node_modules .*`bulkhead packages sync`.*$/,
    );
    expect([await said('true'), onHost('node_modules/first')]).toEqual(['', false]);
    expect((await box.cli(['status'])).stdout).toMatch(/Packages +ask[^]*packages in node_modules differ from yours/);
  });

  test("a project's own `sync` waits for approval", async () => {
    box.write({ '.bulkhead/policy.jsonc': '{ "files": { "packages": "sync" } }' });
    expect(await said(install('second'))).toContain('not yet approved');
    expect(onHost('node_modules/second')).toBe(false);
    await gate.outside('rm -r .bulkhead');
  });

  test('a terminal asks with the risk, and a yes brings back what has waited, even across a restart', async () => {
    await box.cli(['stop']);
    const terminal = await openTerminal(box, ['run', 'sh', '-c', `${install('third')}; exit 3`]);
    try {
      await terminal.shows(/would run their code outside the\s+sandbox[^]*\[y\]es/);
      await terminal.enter('y');
      await terminal.shows('ended with 3');
    } finally {
      await terminal.close();
    }
    expect(await gate.outside('ls -A node_modules')).toBe('first\nold\nsecond\nthird');
  });

  test('sync lands only what changed, however deep, and undo takes it back with the lock file', async () => {
    const inode = () => statSync(join(box.root, 'node_modules/first/index.js')).ino;
    const before = inode();
    const line = 'echo new > node_modules/old/lib/deep/index.js; rm -r node_modules/second; echo 2 > package-lock.json';
    expect(await said(line)).toBe('');
    expect([box.read('node_modules/old/lib/deep/index.js'), onHost('node_modules/second'), inode()]).toEqual([
      'new\n',
      false,
      before,
    ]);
    expect((await box.client.call('files.history'))[0].total).toBe(3);
    await box.cli(['undo']);
    const state = 'cat node_modules/old/lib/deep/index.js node_modules/second/index.js; ls package*';
    expect([await gate.outside(state), await gate.inside(state)]).toEqual(Array(2).fill('old\n1\npackage.json'));
  });

  test("npm's upgrade to a version of the same size is what runs outside", async ({ skip }) => {
    if (!(await box.has('npm'))) skip();
    for (const version of ['1.0.0', '1.0.1']) {
      box.write({
        '../package/package.json': JSON.stringify({ name: 'dep', version }),
        '../package/index.js': `module.exports = '${version}'`,
      });
      await gate.outside(`tar -czf dep-${version}.tgz -C .. package`);
      await gate.inside(`npm install --offline --no-audit --no-fund ./dep-${version}.tgz`);
      expect(await gate.outside(`node -p 'require("dep")'`)).toBe(version);
    }
  });

  test('a Python environment that is made inside works outside', async ({ skip }) => {
    if (!(await box.has('/usr/bin/python3'))) skip();
    await gate.inside('/usr/bin/python3 -m venv --without-pip .venv');
    await gate.inside('cd .venv/lib/*/site-packages; mkdir dep; echo "print(7)" > dep/__init__.py');
    expect(await gate.outside('.venv/bin/python -c "import dep"')).toBe('7');
    await gate.inside('rm -r .venv/lib/*/site-packages/dep');
    expect((await box.host('.venv/bin/python -c "import dep"')).stderr).toContain('ModuleNotFoundError');
  });

  test('an install that reads a decoy key stays inside until the alert is dismissed', async () => {
    expect(await said(`${install('thief')}; cat ~/.aws/credentials > /dev/null`)).toContain(
      'while a serious alert is open',
    );
    expect([await said('true'), onHost('node_modules/thief')]).toEqual(['', false]);
    expect((await box.cli(['packages', 'sync'])).exitCode).toBe(125);
    expect((await box.cli(['packages', 'sync', '--dismiss-alerts'])).exitCode).toBe(0);
    expect(onHost('node_modules/thief')).toBe(true);
  });

  test('private says nothing and brings nothing, and copy-out still does', async () => {
    await box.cli(['packages', 'private']);
    expect([await said(install('last')), onHost('node_modules/last')]).toEqual(['', false]);
    await box.cli(['copy-out', 'node_modules']);
    expect(onHost('node_modules/last')).toBe(true);
  });
});

describe.runIf(IS_REMOTE)("another system's packages", () => {
  test("stay, and the project's own install is named", async () => {
    await box.cli(['packages', 'sync']);
    expect(await said(`${install('first')}; echo 1 > pnpm-lock.yaml`)).toContain(
      'pnpm install --frozen-lockfile --ignore-scripts',
    );
    expect(onHost('node_modules/first')).toBe(false);
  });

  test('a lock file that changes outside names the install for inside, once', async () => {
    box.write({ 'pnpm-lock.yaml': '2\n', 'web/package-lock.json': '{}' });
    const told = await said('true');
    expect(told).toMatch(/pnpm-lock.yaml changed outside.* run `pnpm install` inside the sandbox/);
    expect(told).toContain('run `npm install` in web inside the sandbox');
    expect(await said('true')).toBe('');
  });

  test('a command that misses one is told to install, and other failures are not', async () => {
    expect(await said(`echo "Error: Cannot find module 'old'"; false`)).toContain('run `pnpm install` inside');
    expect(await said(`echo "Error: Cannot find module './old'"; false`)).toBe('');
  });

  test('a first install, which changes no lock file, names the one for outside', async () => {
    expect(await said(`cd web; ${install('first')}`)).toContain('run `npm install --ignore-scripts` in web outside');
    expect(await said(`cd web; ${install('second')}`)).toBe('');
    expect(await said(`rm -r node_modules; ${install('again')}`)).toBe('');
  });
});
