import { afterEach, describe, expect, test } from 'vitest';
import { fs } from './folder-files';
import { put, Rig, sh } from './rig';

let rig: Rig;
afterEach(() => rig.dispose());

const REPO = 'git init -qb main; git add -A; git commit -qm first';
const PROJECT = '[project]\nname = "app"\n';
const hooks = (table: string, id = 'check') => `[[${table}.repos]]\nrepo = "builtin"\nhooks = [{ id = "${id}" }]\n`;

async function start(files: Record<string, string>, setUp = REPO) {
  rig = new Rig();
  put(rig.host, files);
  sh(rig.host, setUp);
  await rig.start();
}

describe("prek's hooks in a manifest", () => {
  test.each([
    ['pyproject.toml', hooks('tool.prek')],
    ['nested/PyProject.toml', hooks('tool.prek')],
    ['pyproject.toml', hooks('tool."\\u0070rek"')],
    ['pyproject.toml', 'tool = { prek = { repos = [] } }'],
    ['pyproject.toml', `${hooks('tool.prek')}not TOML`],
    ['pyproject.toml', `version 1\noid sha256:${'0'.repeat(64)}\nsize 1\n`],
    ['Cargo.toml', hooks('package.metadata.prek')],
    ['Cargo.toml', hooks('workspace.metadata.prek')],
  ])('are held in %s: %j', async (path, text) => {
    await start({ 'pyproject.toml': PROJECT });
    put(rig.guest, { [path]: text });
    await rig.run();
    expect(rig.held()).toEqual([path]);
  });

  test('are held behind a link', async () => {
    await start({ other: hooks('tool.prek') });
    await rig.run('ln -s other pyproject.toml; git add -A');
    expect(rig.held()).toEqual(['.git', 'pyproject.toml']);
  });

  test('hold no other edit, in a file or in a commit', async () => {
    await start({ 'pyproject.toml': PROJECT + hooks('tool.prek'), 'Cargo.toml': '' });
    put(rig.guest, { 'pyproject.toml': `${hooks('tool.prek')}${PROJECT}dependencies = ["prek"]\n` });
    await rig.run('echo "not TOML" > Cargo.toml; git commit -qam second; sed -i s/app/b/ py*; git commit -qam third');
    expect([rig.held(), sh(rig.host, 'git log -1 --format=%s; git status --porcelain')]).toEqual([[], 'third']);
  });

  test('hold a commit until the file is applied, even if the work tree no longer has them', async () => {
    await start({ 'pyproject.toml': hooks('tool.prek') });
    await rig.run('sed -i s/check/other/ pyproject.toml; git stash -q');
    expect(rig.held()).toEqual(['.git']);
    await rig.run('git stash pop -q; git commit -qam second');
    await rig.review('apply', ['pyproject.toml']);
    expect([rig.held(), sh(rig.host, 'git log -1 --format=%s')]).toEqual([[], 'second']);
  });
});

describe("Yarn's Plug'n'Play", () => {
  const INSTALLED = ['.pnp.cjs', '.pnp.loader.mjs', '.yarn/cache/a.zip', '.yarn/unplugged/a/index.js'];
  const files = Object.fromEntries(INSTALLED.map((path) => [path, 'host\n']));
  const install = `for path in ${INSTALLED.join(' ')}; do echo guest >> $path; done`;

  test('follows the host inward, and an install neither lands nor is held', async () => {
    await start({ ...files, 'src/cache/file': '' }, ':');
    await rig.run(`${install}; echo guest > src/cache/file`);
    expect(await rig.run('cat .pnp.cjs')).toBe('host\nguest');
    expect([rig.held(), sh(rig.host, 'grep -rl guest .')]).toEqual([[], './src/cache/file']);
    fs.rmSync(`${rig.guest}/.pnp.cjs`);
    await rig.start();
    expect(await rig.run('cat .pnp.cjs')).toBe('host');
  });

  test('is held where git tracks it', async () => {
    await start(files);
    await rig.run(`${install}; mkdir .yarn/sdks; touch .yarn/sdks/tsserver.js`);
    expect(rig.held()).toEqual([...INSTALLED, '.yarn/sdks/tsserver.js'].sort());
  });
});
