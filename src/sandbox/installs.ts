// Toolchains are read-only inside, and so are the user's own folders of programs, such as ~/go/bin. What a command
// installs "globally" therefore goes to a folder of the private home that nothing is mounted over.
import { existsSync } from 'node:fs';
import { isWithin, type Environment } from '../base/paths';
import { findProgram } from '../base/programs';

const prefixIn = (home: string): string => `${home}/.local/bulkhead`;

/** An image's own values for these lead into its read-only root. Unset, they default to the home or the project. */
const IMAGE_ROOTS = /^(?:GOPATH|GOBIN|CARGO_HOME|BUNDLE_APP_CONFIG|npm_config_prefix)$/i;

export interface Toolset {
  home: string;
  hostTools: boolean;
  /** The variables that the tools were installed with: the caller's, or the image's. */
  env: Environment;
}

export function withoutImageRoots(imageEnv: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(imageEnv).filter(([name]) => !IMAGE_ROOTS.test(name)));
}

/** The variables that send installs to the private home, and the folders where their programs then appear. */
export function installSettings({ home, hostTools, env }: Toolset): {
  variables: Record<string, string>;
  programs: string[];
} {
  const prefix = prefixIn(home);
  const [bin, conda] = [`${prefix}/bin`, `${prefix}/conda`];
  // The user's own ~/.gem may be mounted. With an image it cannot be.
  const gems = hostTools ? `${prefix}/gems` : `${home}/.gem`;
  // Makefiles expect $GOPATH/bin, and Go refuses to cross-compile with GOBIN, so it is set only where it must be.
  const goBinTaken = hostTools && existsSync(`${home}/go/bin`);
  const pnpmHome = `${home}/.local/share/pnpm`;
  const pnpmTaken = hostTools && existsSync(`${pnpmHome}/global`);
  const condaProgram =
    env.CONDA_EXE || (hostTools ? findProgram('conda', env) : /conda|miniforge/.test(env.PATH ?? '') && 'conda');
  return {
    variables: {
      // nvm refuses to run beside npm's own variable for the prefix.
      NPM_CONFIG_GLOBALCONFIG: `${prefix}/etc/npmrc`,
      // From version 11 on, pnpm reads these and not its `rc`.
      pnpm_config_global_dir: pnpmTaken ? `${prefix}/pnpm` : `${pnpmHome}/global`,
      pnpm_config_global_bin_dir: bin,
      GEM_HOME: gems,
      // A colon at the end stands for Ruby's own folders.
      ...((env.GEM_HOME || env.GEM_PATH) && {
        GEM_PATH: `${env.GEM_HOME ?? ''}:${env.GEM_PATH ?? ''}`.replace(/^:/, ''),
      }),
      ...(goBinTaken && { GOBIN: bin }),
      CARGO_INSTALL_ROOT: prefix,
      UV_TOOL_DIR: `${prefix}/uv`,
      UV_TOOL_BIN_DIR: bin,
      PIPX_HOME: `${prefix}/pipx`,
      PIPX_BIN_DIR: bin,
      MAMBA_ROOT_PREFIX: conda,
      CONDA_ROOT_PREFIX: conda,
      // Else `conda run` looks for itself in that root, and runs its command without the environment.
      ...(condaProgram && { CONDA_EXE: condaProgram }),
      // Installs go to the active environment. Most shells activate `base` unasked, and the sandbox has its own.
      ...(env.CONDA_DEFAULT_ENV === 'base' && { CONDA_PREFIX: conda, CONDA_DEFAULT_ENV: 'base' }),
    },
    programs: [bin, `${gems}/bin`, `${conda}/bin`, ...(goBinTaken ? [] : [`${home}/go/bin`])],
  };
}

/** Where an image may keep npm's global settings: beside one of its folders of programs, or in Debian's place. */
export function imageNpmrcPaths(imageEnv: Environment): string[] {
  const named = imageEnv.NPM_CONFIG_GLOBALCONFIG ?? imageEnv.npm_config_globalconfig;
  const prefixes = (imageEnv.PATH ?? '/usr/local/bin:/usr/bin:/bin')
    .split(':')
    .flatMap((folder) => /^(.*)\/bin$/.exec(folder)?.[1] ?? []);
  const paths = named ? [named] : prefixes.map((prefix) => `${prefix}/etc/npmrc`);
  return paths.filter((path) => path.startsWith('/'));
}

/** npm reads one global file. Where that is the image's, only a variable can move the prefix. */
export function besideImageNpmrc(home: string, npmrc: string): Record<string, string> {
  return { NPM_CONFIG_GLOBALCONFIG: npmrc, NPM_CONFIG_PREFIX: prefixIn(home) };
}

/** Written when missing, so that what a command has set in them stays. */
export function installFiles(home: string): Record<string, string> {
  const prefix = prefixIn(home);
  const quoted = (path: string): string => JSON.stringify(prefix + path);
  const pnpmGlobals = JSON.stringify(`\${pnpm_config_global_dir-${prefix}/pnpm}`);
  // The project is another mount than the home. Where the root is writable, pnpm would therefore move its store into the
  // project, where no worktree finds it, and refuse a `node_modules` that was made outside.
  const pnpmStore = JSON.stringify(`${home}/.local/share/pnpm/store`);
  // For root, Yarn 1 would choose a folder of the system, and then fall back on /tmp.
  const yarnCache = JSON.stringify(`${home}/.cache/yarn`);
  return {
    [`${prefix}/etc/npmrc`]: `prefix=${quoted('')}\n`,
    // npm fails on a prefix with no `lib`.
    [`${prefix}/lib/.keep`]: '',
    [`${home}/.config/pnpm/rc`]: `global-dir=${pnpmGlobals}\nglobal-bin-dir=${quoted('/bin')}\nstore-dir=${pnpmStore}\n`,
    [`${home}/.config/pnpm/config.yaml`]: `storeDir: ${pnpmStore}\n`,
    // Only Yarn 1 reads this. Later versions have no globals, and would refuse or misread its variables.
    [`${home}/.config/yarn/config`]: `--global.prefix ${quoted('')}\n--global-folder ${quoted('/yarn')}\n--preferred-cache-folder ${yarnCache}\n`,
    // This file is what makes a folder a conda environment.
    [`${prefix}/conda/conda-meta/history`]: '',
  };
}

/** As outside, a new install wins over an older one, but not over the `chosen` folders with which a PATH starts. */
export function withInstalled(searched: string[], programs: string[], chosen: string[]): string[] {
  const others = searched.findIndex((folder) => !chosen.some((each) => isWithin(each, folder)));
  return searched.toSpliced(others < 0 ? searched.length : others, 0, ...programs);
}
