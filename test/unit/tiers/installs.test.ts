import { expect, test } from 'vitest';
import { baseEnvironment } from '../../../src/sandbox/environment';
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
