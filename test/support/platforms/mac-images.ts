// What a sandbox has in the Mac's shape, in place of the user's own tools.
import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { TOOL_CACHE } from '../../../scripts/lib/project';
import { BUSYBOX_TAR } from '../busybox';
import { buildTree } from './emulator';

export const MAC_IMAGES = {
  small: 'bulkhead-test-mac:small',
  /** Like the official image of Node: Debian with git, Python and a C compiler. */
  tools: 'bulkhead-test-mac:tools',
  /** The same with Chromium, and this machine's Go, Rust, pnpm and uv, so that their output can be compared. */
  everyday: 'bulkhead-test-mac:everyday',
};

const TREES = '/var/tmp/bulkhead-mac';
const PACKAGES =
  'ca-certificates,curl,wget,git,openssh-client,procps,less,vim-tiny,make,gcc,libc6-dev,python3,python3-venv,python3-pip,sqlite3,postgresql-client';

/** Folders that have a `bin`. */
async function everydayToolchains(): Promise<string[]> {
  const { stdout } = await execa('sh', ['-c', 'go env GOROOT; rustc --print sysroot'], { lines: true, reject: false });
  const folders = [...stdout, ...['pnpm', 'uv'].map((name) => join(TOOL_CACHE, 'everyday', name))];
  // Debian's own Rust has no folder to itself.
  return folders.filter((folder) => folder !== '/usr' && existsSync(folder)).map((folder) => realpathSync(folder));
}

/** All but the small one need root, and the network the first time. */
export async function importMacImage(name: string, dockerHost: string): Promise<void> {
  const options = { env: { DOCKER_HOST: dockerHost } };
  if (!(await execa('docker', ['image', 'inspect', name], { ...options, reject: false })).failed) return;
  const [isSmall, isEveryday] = [name === MAC_IMAGES.small, name === MAC_IMAGES.everyday];
  const tree = join(TREES, isEveryday ? 'everyday' : 'tree');
  if (!isSmall) await buildTree(tree, 'bookworm', isEveryday ? `${PACKAGES},chromium` : PACKAGES);
  const toolchains = isEveryday ? await everydayToolchains() : [];
  const path = [...toolchains, '/usr/local', '/usr', ''].map((folder) => `${folder}/bin`).join(':');
  const archive = isSmall ? BUSYBOX_TAR : `tar -c -C ${tree} . "$@"`;
  const line = `name=$1 path=$2; shift 2; (${archive}) | docker import --change "ENV PATH=$path" - "$name"`;
  await execa('bash', ['-o', 'pipefail', '-ec', line, 'bash', name, path, ...toolchains], options);
}
