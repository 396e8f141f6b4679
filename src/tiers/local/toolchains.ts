import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { realPath } from '../../base/paths';
import { readFileIfPresent } from '../../base/state-file';
import { expand } from './expand';

/** Read-only system folders. On merged-/usr systems, several of them are links. */
export const SYSTEM_FOLDERS = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32'];

/** What tools need from elsewhere. `/etc` as a whole holds keys and passwords, so it is listed piece by piece. */
export const SYSTEM_PARTS = [
  '/etc/{alternatives,ld.so.cache,ld.so.conf,ld.so.conf.d}', // finding programs and libraries
  '/etc/{ssl/certs,ssl/cert.pem,ssl/openssl.cnf,ca-certificates,pki/ca-trust,pki/tls/certs,crypto-policies}', // public roots
  '/etc/pki/tls/{openssl.cnf,openssl.d,ct_log_list.cnf,cert.pem}', // the same on Fedora, less `private`
  '/etc/{localtime,timezone,locale.alias,os-release,debian_version,services,protocols,mime.types,magic}',
  '/etc/{fonts,terminfo,inputrc,vim,nanorc,bash.bashrc,bashrc,bash_completion}',
  '/etc/{java*,python3*,perl,R,groff,manpath.config,maven/m2.conf,maven/logging}', // parts of Debian's runtimes
  '/etc/{chromium,chromium.d,firefox-esr}', // their launchers read these
  '/sys/devices/system/cpu', // counting cores
  '/var/lib/gems', // where Debian's `sudo gem install` puts them
  '/snap/core*/current/{lib,lib64,usr/lib,usr/lib64}', // what the programs of classic snaps are linked against
  '/nix/store',
  '/home/linuxbrew/.linuxbrew/{bin,sbin,lib,opt,share,include,Cellar,etc/openssl*,etc/ca-certificates}',
];

/** Configuration inside the system folders that may hold a registry's token. */
export const SYSTEM_SECRETS = [
  '/usr/{etc,local/etc}/{npmrc,pip.conf}',
  '/usr/{lib,local/lib}/node_modules/npm/{npmrc,.npmrc}',
];

export interface VersionManager {
  /** The variable that moves it, which is passed in too. */
  variable?: string;
  /** Its usual place, below the user's home. */
  folder: string;
  /** Programs and libraries only. Tokens and settings lie beside them, and stay out. */
  parts: string;
}

const NODE_PARTS = '{bin,lib,include,share}';
const GEM_PARTS = '{bin,gems,specifications,extensions}';

export const VERSION_MANAGERS: VersionManager[] = [
  { variable: 'NVM_DIR', folder: '.nvm', parts: `{nvm.sh,alias,versions/node/*/${NODE_PARTS}}` },
  { variable: 'FNM_DIR', folder: '.local/share/fnm', parts: `{aliases,node-versions/*/installation/${NODE_PARTS}}` },
  { variable: 'VOLTA_HOME', folder: '.volta', parts: '{bin,layout.v*,tools/{image,user,shared}}' },
  { folder: '.local/share/pnpm', parts: '{pnpm,pnpx,.tools,global,nodejs}' },
  { folder: '.config/yarn/global', parts: 'node_modules' },
  { folder: '.local/lib', parts: 'node_modules' },
  { folder: '.{gem,local/share/gem}/ruby/*', parts: GEM_PARTS },
  // Only the browsers: Playwright's MCP server keeps profiles, with their cookies, beside them.
  {
    variable: 'PLAYWRIGHT_BROWSERS_PATH',
    folder: '.cache/ms-playwright',
    parts: '{chromium,chromium_headless_shell,firefox,webkit,ffmpeg}-*',
  },
  { folder: '.bun', parts: 'bin' },
  { folder: '.deno', parts: 'bin' },
  {
    variable: 'PYENV_ROOT',
    folder: '.pyenv',
    parts: '{bin,libexec,shims,plugins,pyenv.d/{install,rehash},version,versions/*/{bin,lib,include,share}}',
  },
  { folder: '.local/share/uv', parts: '{python,tools}' },
  { folder: '.local/{pipx,share/pipx}', parts: '{venvs,shared}' },
  { variable: 'RBENV_ROOT', folder: '.rbenv', parts: '{bin,libexec,shims,rbenv.d,version,versions}' },
  { variable: 'RUSTUP_HOME', folder: '.rustup', parts: '{toolchains,settings.toml,update-hashes,downloads,tmp}' },
  { variable: 'ASDF_DATA_DIR', folder: '.asdf', parts: '{bin,lib,shims,plugins,installs}' },
  { variable: 'MISE_DATA_DIR', folder: '.local/share/mise', parts: '{shims,installs}' },
  { folder: '.', parts: '.tool-versions' },
  {
    variable: 'SDKMAN_DIR',
    folder: '.sdkman',
    parts: 'candidates/{java,gradle,kotlin,scala,sbt,maven/*/{bin,boot,lib}}',
  },
];

/** Variables that name one installed toolchain. */
export const TOOLCHAIN_VARIABLES = ['JAVA_HOME', 'GOROOT', 'CONDA_PREFIX'];

/** What a program in `PREFIX/bin` may need from `PREFIX`. Never `etc` or `conf`, and no file at the top. */
export const PREFIX_PARTS = '{bin,lib,lib64,libexec,include,share,boot,jmods}';

/** Prefixes that are laid out otherwise, each known by one file. */
export const PREFIX_SHAPES = [
  { marker: 'bin/gofmt', parts: '{bin,pkg,src,lib,api,go.env,VERSION}' },
  { marker: 'bin/java', parts: '{bin,lib,include,jmods,conf,release}' },
  { marker: 'pyvenv.cfg', parts: '{bin,lib,lib64,include,share,pyvenv.cfg}' },
  { marker: 'specifications', parts: GEM_PARTS },
  // Not `conda-meta`, whose records may hold a channel's token.
  { marker: 'conda-meta', parts: '{bin,condabin,lib,lib64,libexec,include,share,ssl,etc/profile.d,*-conda-linux-gnu}' },
];

/** fnm puts a new link on the `PATH` of each terminal. A sandbox outlasts those, so it gets where they lead. */
export function lastingPath(searchPath = ''): string {
  return searchPath
    .split(':')
    .map((folder) => (folder.includes('/fnm_multishells/') && realPath(folder)) || folder)
    .flatMap((folder) => (/\/snap\/bin\/?$/.test(folder) ? classicSnaps(dirname(folder)) : folder))
    .join(':');
}

/** The launchers in `/snap/bin` need snapd, which no sandbox reaches. A classic snap's own programs do not. */
function classicSnaps(top: string): string[] {
  return expand(top, '*/current/bin').filter((folder) => {
    const manifest = readFileIfPresent(join(folder, '../meta/snap.yaml'))?.toString() ?? '';
    const hasCommand = (program: string): boolean => existsSync(join(top, 'bin', basename(program)));
    return /^confinement: *classic\b/m.test(manifest) && expand(folder, '*').some(hasCommand);
  });
}
