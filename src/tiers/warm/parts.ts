/** Deeper than any cache goes. */
const FILES = 99;

const INSTALLS = '.local/bulkhead';

/**
 * What a new home takes from its siblings' homes, the most useful first. Logins, settings and histories are not in it.
 * Siblings are merged for that many levels below a path. Each entry at that level comes whole from one of them, so
 * that two versions of a tool never mix.
 */
export const WARM_PARTS: Record<string, number> = {
  '.npm/_cacache': FILES,
  '.cache/yarn': 2,
  '.yarn/berry/cache': 1,
  '.local/share/pnpm/store': 1,
  '.cache/pnpm': FILES,
  '.bun/install/cache': 1,
  '.cache/deno': 1,
  '.cache/pip': FILES,
  '.cache/uv': FILES,
  '.cache/pypoetry/artifacts': FILES,
  '.cache/pypoetry/cache': FILES,
  // Cargo and Go unpack these again without the network.
  '.cargo/registry/index': FILES,
  '.cargo/registry/cache': FILES,
  '.cargo/git/db': 1,
  'go/pkg/mod/cache/download': FILES,
  '.m2/repository': FILES,
  '.m2/wrapper/dists': 1,
  '.gradle/caches/modules-2': 0,
  '.gradle/wrapper/dists': 1,
  '.nuget/packages': 2,
  '.cache/composer': FILES,

  // Tools come before the folders of programs that lead to them.
  [`${INSTALLS}/lib/node_modules`]: 1,
  [`${INSTALLS}/pnpm`]: 0,
  '.local/share/pnpm/global': 0,
  [`${INSTALLS}/yarn`]: 0,
  '.local/share/uv/python': 1,
  [`${INSTALLS}/uv`]: 1,
  [`${INSTALLS}/pipx/shared`]: 0,
  [`${INSTALLS}/pipx/venvs`]: 1,
  [`${INSTALLS}/gems`]: 2,
  [`${INSTALLS}/.crates.toml`]: 0,
  [`${INSTALLS}/.crates2.json`]: 0,
  [`${INSTALLS}/bin`]: 1,
  'go/bin': 1,
  '.npm/_npx': 1,
  '.cache/node/corepack': 3,
  '.cache/node-gyp': 1,
  '.cache/ms-playwright': 1,
  '.cache/puppeteer': 2,
  '.cache/Cypress': 1,
  [`${INSTALLS}/conda`]: 0,
};
