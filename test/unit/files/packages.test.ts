import { afterEach, expect, test } from 'vitest';
import { Scope } from '../../../src/files/rules/scope';
import { ownInstalls } from '../../../src/files/sync/packages/own-install';
import { hintsForPackages } from '../../../src/sandbox/hints/packages';
import { PackageFlow } from '../../../src/sandbox/parts/files-packages';
import { snapshot } from './folder-files';
import { put, Rig, sh } from './rig';

let rig: Rig;
afterEach(() => rig.dispose());

async function syncing(files: Record<string, string>, rules = {}) {
  rig = new Rig({ rules });
  put(rig.host, files);
  await rig.start();
  const host = { policy: () => ({ files: { packages: 'sync' } }), broadcast() {}, hasSeriousAlert: async () => false };
  const flow = new PackageFlow(host as never, rig.gate);
  return async (line: string, ...touched: string[]) => {
    await rig.run(line);
    for (const path of touched.length > 0 ? touched : ['node_modules']) rig.gate.sandboxFiles.touchedPackages.add(path);
    await flow.after(rig.reporter(line));
  };
}

const packagesIn = (side: string) =>
  [...snapshot(`${side}/node_modules`, /^$/)].map(([path, { kind, mode, id }]) => [path, kind, mode, id]);

test('any run of changes leaves both sides equal, and each can be undone', async () => {
  const install = await syncing({ 'node_modules/keep/index.js': 'keep' });
  let seed = 7;
  const pick = (...choices: string[]) => choices[(seed = (seed * 48271) % 2147483647) % choices.length]!;
  for (let round = 0; round < 25; round++) {
    const path = `node_modules/${pick('a', 'b', 'c')}`;
    const change = pick(
      ':',
      `echo ${round} > ${path}`,
      `ln -s keep ${path}`,
      `mkdir -p ${path}/lib; echo ${round} > ${path}/lib/${pick('x', 'y')}; chmod ${pick('644', '755')} ${path}/lib/*`,
    );
    const before = packagesIn(rig.host);
    await install(`rm -rf ${path}; ${change}; echo ${round} > node_modules/round`, path, 'node_modules/round');
    expect(packagesIn(rig.host)).toEqual(packagesIn(rig.guest));
    if (round % 5 > 0) continue;
    await rig.undo();
    expect(packagesIn(rig.host)).toEqual(before);
  }
  expect(rig.told).toEqual([]);
});

test("an upgrade is seen although the size and the archive's time are the same", async () => {
  const install = await syncing({ 'node_modules/a/index.js': '' });
  for (const version of ['1.0.0', '1.0.1'])
    await install(`printf ${version} > node_modules/a/index.js; touch -d 1985-10-26 node_modules/a/index.js`);
  expect(sh(rig.host, 'cat node_modules/a/index.js')).toBe('1.0.1');
});

test('what an earlier sandbox left comes back with the next install', async () => {
  const install = await syncing({ 'node_modules/a/index.js': '' });
  put(rig.guest, { 'node_modules/half/index.js': 'left' });
  await install('echo 1 > node_modules/a/index.js', 'node_modules/a/index.js');
  expect(packagesIn(rig.host)).toEqual(packagesIn(rig.guest));
});

test('hidden files, repositories and paths outside the packages are never touched', async () => {
  const install = await syncing(
    { 'node_modules/a/secret': 'mine', 'target/x': '', 'Cargo.toml': '' },
    { hide: ['secret'] },
  );
  await install(
    'echo theirs > node_modules/a/secret; mkdir -p node_modules/b/.git target; echo | tee node_modules/b/.git/config target/built > node_modules/b/index.js',
    ...['node_modules', 'target', 'target/built'],
  );
  expect(sh(rig.host, 'cat node_modules/a/secret; find node_modules/b target -type f')).toBe(
    'minenode_modules/b/index.js\ntarget/x',
  );
});

test("the user's folder stays when the sandbox's is deleted, or becomes a link", async () => {
  const install = await syncing({ 'node_modules/a/index.js': 'a' });
  for (const line of ['rm -r node_modules', 'ln -s /etc node_modules']) await install(line);
  expect(sh(rig.host, 'cat node_modules/a/index.js')).toBe('a');
});

test.each([
  ['node_modules', { hold: ['**'] }],
  ['.claude/node_modules', {}],
])('%s stays inside where changes are held (%j)', async (folder, rules) => {
  const install = await syncing({ [`${folder}/a/index.js`]: 'a' }, rules);
  await install(`echo b > ${folder}/a/index.js`, folder);
  expect([sh(rig.host, `cat ${folder}/a/index.js`), rig.told]).toEqual(['a', [expect.stringContaining('copy-out')]]);
});

test("for another system's packages, each lock file names an install with no scripts", async () => {
  await syncing({
    'package-lock.json': '',
    'web/yarn.lock': '# generated\n\n__metadata:\n',
    'api/requirements.txt': '',
    'old/poetry.lock': '',
  });
  const { rules } = rig.gate.copy.scope;
  const landed = ['package-lock.json', 'web/yarn.lock', 'api/requirements.txt', 'old/poetry.lock', 'gone/uv.lock'];
  expect(ownInstalls(rig.host, new Scope(rig.host, rules, true), landed)).toEqual([]);
  expect(ownInstalls(rig.host, new Scope(rig.host, rules, false), landed).map(({ command }) => command)).toEqual([
    'npm install --ignore-scripts',
    'yarn install --immutable --mode=skip-build',
    'python3 -I -m venv .venv && .venv/bin/python -I -m pip install --only-binary :all: -r requirements.txt',
    undefined,
  ]);
});

test.for([
  ['', "Error: Cannot find module 'dotenv'", '`npm install` inside'],
  ['src/lib', "Error [ERR_MODULE_NOT_FOUND]: Cannot find package '@scope/ui' imported from x", '`npm install` inside'],
  ['', '> app@1.0.0 dev\n> vite\n\nsh: 1: vite: not found', '`npm install` inside'],
  ['web', '> vite\n\nsh: vite: command not found', '`yarn install` in web inside'],
  ['api', "ModuleNotFoundError: No module named 'flask'", '-r requirements.txt` in api inside'],
  ['api', 'sh: 1: .venv/bin/python: not found', '`python3 -m venv .venv && .venv/bin/pip install'],
  ['', "ModuleNotFoundError: No module named 'flask'", undefined],
  ['', 'sh: 1: docker: not found', undefined],
  ['', "Cannot find module '../lib'", undefined],
])("in '%s', %j names the nearest install for the sandbox", async ([folder, output, wanted]) => {
  await syncing({ 'package-lock.json': '', 'web/yarn.lock': '', 'api/requirements.txt': '' });
  const failure = { line: '', cwd: `${rig.host}/${folder}`, output };
  const hints = (follows: boolean, isInCopy: boolean) =>
    hintsForPackages(failure, rig.host, new Scope(rig.host, rig.gate.copy.scope.rules, follows), () => isInCopy);
  expect(hints(false, true)).toEqual(wanted ? [{ why: expect.stringContaining(wanted) }] : []);
  expect([...hints(true, true), ...hints(false, false)]).toEqual([]);
});
