import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { baseEnvironment } from '../../../src/sandbox/environment';
import { InstallsPart } from '../../../src/sandbox/parts/installs';
import { planHostImage } from '../../../src/tiers/local/host-image';
import { scratch } from '../policy/support';

const OWN = '/h/.local/bulkhead';

function environmentOf(
  env: Record<string, string>,
  { imageEnv = undefined as object | undefined, pass = [] as string[], home = '/h' } = {},
) {
  const launched = { hostTools: !imageEnv, imageEnv: { ...imageEnv } };
  const policy = { env: { pass, set: {} }, secrets: {} };
  return baseEnvironment({ env, wholePath: env.PATH }, policy, { tier: 'process', home, launched }, '/h/app');
}

test("installs come before the user's programs, and after the project's and an activated environment's", () => {
  const { PATH = '' } = environmentOf({
    PATH: '/h/app/node_modules/.bin:/envs/a/bin:/usr/bin',
    VIRTUAL_ENV: '/envs/a',
  });
  expect(PATH).toMatch(new RegExp(`^/h/app/node_modules/.bin:/envs/a/bin:${OWN}/bin:.*:/h/go/bin:/usr/bin:`));
});

test("conda's base gives way to the sandbox's own, and a chosen environment does not", () => {
  expect(environmentOf({}).CONDA_PREFIX).toBeUndefined();
  expect(environmentOf({ CONDA_PREFIX: '/c', CONDA_DEFAULT_ENV: 'base' }).CONDA_PREFIX).toBe(`${OWN}/conda`);
  expect(environmentOf({ CONDA_PREFIX: '/c/envs/a', CONDA_DEFAULT_ENV: 'a' }).CONDA_PREFIX).toBe('/c/envs/a');
});

test("GOBIN is set only where the user's own folder takes its place", () => {
  const { home, write } = scratch();
  expect(environmentOf({}, { home }).GOBIN).toBeUndefined();
  write('home/go/bin/tool', '');
  expect(environmentOf({}, { home }).GOBIN).toBe(`${home}/.local/bulkhead/bin`);
});

test("an image's read-only prefix is dropped, and a variable that the policy passes is kept", () => {
  expect(environmentOf({}, { imageEnv: { NPM_CONFIG_PREFIX: '/npm' } }).NPM_CONFIG_PREFIX).toBeUndefined();
  expect(environmentOf({ GEM_HOME: '/g' }, { pass: ['GEM_HOME'] }).GEM_HOME).toBe('/g');
});

test("the user's globals and browsers are shown, without the logins beside them", () => {
  const { home, paths, write } = scratch();
  const shown = [
    '.cache/ms-playwright/firefox-1',
    '.config/yarn/global/node_modules',
    '.local/lib/node_modules',
    '.gem/ruby/3.1.0/gems',
    'conda/lib',
  ];
  const hidden = ['.cache/ms-playwright/mcp-chrome', 'conda/conda-meta', '.gem/credentials'];
  for (const folder of [...shown, ...hidden, 'conda/bin', 'conda/condabin']) write(`home/${folder}/file`, '');
  const image = planHostImage({ HOME: home, PATH: `${home}/conda/condabin` }, paths);
  const isShown = (folder: string) => image.paths.some((path) => `${home}/${folder}`.startsWith(path));
  expect([...shown, ...hidden].filter(isShown)).toEqual(shown);
});

test("pnpm's globals stay in their usual folder, unless the user's own take it", () => {
  const { home, write } = scratch();
  expect(environmentOf({}, { home }).pnpm_config_global_dir).toBe(`${home}/.local/share/pnpm/global`);
  write('home/.local/share/pnpm/global/5/package.json', '');
  expect(environmentOf({}, { home }).pnpm_config_global_dir).toBe(`${home}/.local/bulkhead/pnpm`);
});

test('conda is told where it is, and nothing else is told of a conda', () => {
  expect(environmentOf({ CONDA_EXE: '/c/bin/conda' }).CONDA_EXE).toBe('/c/bin/conda');
  expect(environmentOf({}, { imageEnv: { PATH: '/opt/conda/bin:/bin' } }).CONDA_EXE).toBe('conda');
  expect(environmentOf({ PATH: '/nowhere' }).CONDA_EXE).toBeUndefined();
});

test("pip's folder of packages is shown only while it holds nothing else", () => {
  const { home, paths, write } = scratch();
  for (const file of ['wheels/six-1.0-py3-none-any.whl', 'mixed/six-1.0.tar.gz', 'mixed/token'])
    write(`home/${file}`, '');
  const image = planHostImage({ HOME: home, PIP_FIND_LINKS: `file://${home}/wheels ${home}/mixed` }, paths);
  expect(image.paths.filter((path) => path.startsWith(home))).toEqual([`${home}/wheels`]);
});

test("an image's global npmrc is read, and installs still go to the private home", async () => {
  const { home, write } = scratch();
  write('home/node/etc/npmrc', 'registry=https://mirror.test/\nprefix=/read-only\n');
  const imageEnv = { PATH: `/missing/bin:${home}/node/bin` };
  const guest = { call: async (_, { paths = [] }) => paths.map((path) => (existsSync(path) ? path : '/')) };
  const part = new InstallsPart({ policy: () => ({ env: { set: {} } }) } as never);
  const started = { tier: 'container', guest, home, launched: { hostTools: false, imageEnv } };
  await part.attach(started as never, {} as never);
  const env = { ...environmentOf({}, { imageEnv, home }), ...part.environment(), PATH: process.env.PATH };
  expect(execFileSync('npm', ['config', 'get', 'registry', 'prefix'], { env, cwd: home, encoding: 'utf8' })).toBe(
    `registry=https://mirror.test/\nprefix=${home}/.local/bulkhead\n`,
  );
});
