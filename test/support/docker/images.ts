import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { TOOL_CACHE } from '../../../scripts/lib/project';
import { findProgram } from '../../../src/base/programs';
import { BUSYBOX_TAR } from '../busybox';
import { ON_CLUSTER, TIER } from '../fixture';
import { hostKind } from '../microvm/hosts';

const ENGINE = ['dockerd', 'docker', 'docker-proxy', 'containerd', 'containerd-shim-runc-v2', 'runc'];

/** Takes `PATH_INSIDE=PROGRAM` pairs, and prints a tar archive of those programs and their libraries. */
const PROGRAMS_TAR = `
  root=$(mktemp -d) && trap 'rm -rf "$root"' EXIT && chmod 755 "$root"
  for pair; do
    install -D "\${pair#*=}" "$root/\${pair%%=*}"
    for library in $(ldd "\${pair#*=}" 2>/dev/null | grep -o '/[^ ]*'); do install -D "$library" "$root/$library"; done
  done
  tar -C "$root" -c .`;

/** The stand-in for Firecracker has this machine's kernel, where no test may run an engine as root. */
export const canRunEngine = (): boolean =>
  (TIER === 'gvisor' && !ON_CLUSTER) || (TIER === 'microvm' && hostKind() !== 'stand-in');

const find = (name: string) => findProgram(name, { PATH: '/usr/sbin:/usr/bin' });

async function archive(script: string, ...args: string[]): Promise<Buffer> {
  const { stdout } = await execa('sh', ['-ec', script, 'sh', ...args], {
    encoding: 'buffer',
    stripFinalNewline: false,
  });
  return Buffer.from(stdout);
}

export const busyboxLayer = (): Promise<Buffer> => archive(BUSYBOX_TAR);

/** Takes each program's name inside, and its name on this machine. Nothing if one is missing. */
export async function programsLayer(names: Record<string, string>): Promise<Buffer | undefined> {
  const pairs = Object.entries(names).map(([inside, name]) => find(name) && `bin/${inside}=${find(name)}`);
  return pairs.every((pair) => pair !== undefined) ? archive(PROGRAMS_TAR, ...pairs) : undefined;
}

/** BusyBox with this machine's Docker and Node, and the Compose that `scripts/setup.sh` installs. Nothing if one is missing. */
export async function importEngineImage(): Promise<string | undefined> {
  const name = 'bulkhead-test-engine:2';
  if (!(await execa('docker', ['image', 'inspect', name], { reject: false })).failed) return name;
  const compose = join(TOOL_CACHE, 'compose/bin/docker-compose');
  if (!existsSync(compose) || !ENGINE.every(find)) return undefined;
  const pairs = [
    ...ENGINE.map((name) => `bin/${name}=${find(name)}`),
    `bin/node=${process.execPath}`,
    `usr/lib/docker/cli-plugins/docker-compose=${compose}`,
  ];
  const script = `tree=$(mktemp -d) && trap 'rm -rf "$tree"' EXIT
    name=$1 && shift
    (${BUSYBOX_TAR}) | tar -C "$tree" -x
    (${PROGRAMS_TAR}) | tar -C "$tree" -x
    tar -C "$tree" -c . | docker import - "$name"`;
  await execa('sh', ['-ec', script, 'sh', name, ...pairs]);
  return name;
}
