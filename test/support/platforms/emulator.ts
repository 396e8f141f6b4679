// Debian machines on an emulated processor. They have no way out.
import {
  chmodSync,
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { awaitSshd, type TestHost } from '../microvm/ssh';

/** Takes mmdebstrap's options and the release. Needs the network, the first time. */
export async function bootstrap(tree: string, args: string[]): Promise<void> {
  if (existsSync(tree)) return;
  mkdirSync(dirname(tree), { recursive: true });
  const partial = mkdtempSync(`${tree}-`);
  await execa('mmdebstrap', [...args, partial], { stderr: 'inherit' });
  chmodSync(partial, 0o755);
  renameSync(partial, tree);
}

/** Debian with those packages, and this Node. */
export async function buildTree(tree: string, release: string, packages: string): Promise<void> {
  await bootstrap(tree, ['--variant=apt', `--include=${packages}`, release]);
  // Debian 12's own Node is older than the one that the project supports.
  copyFileSync(process.execPath, join(tree, 'usr/local/bin/node'));
  cpSync(join(dirname(process.execPath), '../lib/node_modules/npm'), join(tree, 'usr/local/lib/node_modules/npm'), {
    recursive: true,
    verbatimSymlinks: true,
  });
  for (const name of ['npm', 'npx']) {
    rmSync(join(tree, 'usr/local/bin', name), { force: true });
    symlinkSync(`../lib/node_modules/npm/bin/${name}-cli.js`, join(tree, 'usr/local/bin', name));
  }
  await execa('chroot', [tree, 'sh', '-ec', 'rm -f /etc/ssh/ssh_host_*']);
}

export async function writeDisk(tree: string, image: string, size: string): Promise<void> {
  await execa('mke2fs', ['-qF', '-t', 'ext4', '-O', '^has_journal', '-d', tree, `${image}.part`, size]);
  renameSync(`${image}.part`, image);
}

/** The tree's kernel or its initrd. */
export function bootFile(tree: string, prefix: string): string {
  return join(tree, 'boot', readdirSync(join(tree, 'boot')).find((name) => name.startsWith(prefix)) ?? prefix);
}

/** One processor, and one port that can be reached at 127.0.0.1. `ended` has the console's words. */
export function emulate(architecture: string, options: string[], [outer, inner]: [number, number]) {
  const shared = [
    ['-accel', 'tcg,tb-size=1024', '-smp', '1', '-m', '4096'],
    ['-nodefaults', '-no-reboot', '-display', 'none', '-serial', 'stdio'],
    ['-netdev', `user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:${outer}-:${inner}`],
    ['-device', 'virtio-net-pci,netdev=net,romfile='],
  ].flat();
  const ended = execa('setpriv', ['--pdeathsig', 'KILL', `qemu-system-${architecture}`, ...shared, ...options], {
    all: true,
    reject: false,
    stdin: 'ignore',
  });
  const stop = async (): Promise<void> => {
    ended.kill('SIGKILL');
    await ended;
  };
  return { ended, stop };
}

export interface Emulated {
  /** Has the kernel, whose modules are in the same tree. */
  tree: string;
  kernelArguments: string;
  /** QEMU's options for each, starting with `file=`. The first is the root. */
  drives: string[];
  ssh: Pick<TestHost, 'folder' | 'target' | 'port'>;
  /** Deleted at the end. */
  folder: string;
}

/** An x64 machine. Returns, with the way to stop it, when its sshd lets us in. */
export async function boot({ tree, kernelArguments, drives, ssh, folder }: Emulated): Promise<() => Promise<void>> {
  const options = [
    ['-machine', 'q35', '-cpu', 'max', '-kernel', bootFile(tree, 'vmlinuz'), '-initrd', bootFile(tree, 'initrd')],
    ['-append', `console=ttyS0 quiet panic=-1 mitigations=off net.ifnames=0 root=/dev/vda ${kernelArguments}`],
    drives.flatMap((drive) => ['-drive', `${drive},format=raw,if=virtio`]),
  ].flat();
  const qemu = emulate('x86_64', options, [ssh.port, 22]);
  const stop = (): Promise<void> => qemu.stop().then(() => rmSync(folder, { recursive: true, force: true }));
  await awaitSshd(ssh, qemu.ended).catch((error: unknown) => stop().then(() => Promise.reject(error)));
  return stop;
}
