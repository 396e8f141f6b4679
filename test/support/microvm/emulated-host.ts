import { copyFileSync, existsSync, linkSync, mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { boot, buildTree, writeDisk } from '../platforms/emulator';
import { writeSmallRoot } from './small-root';
import { freePort, writeSshFiles, type TestHost } from './ssh';

const CACHE = process.env.BULKHEAD_TEST_CACHE ?? '/var/tmp/bulkhead-microvm';
const TREE = join(CACHE, 'tree');

/** Debian with the tools that the conformance tests call. It is the emulated host's root, and its guests' too. */
export const ROOT_IMAGE = join(CACHE, 'root.img');

const PACKAGES =
  'linux-image-cloud-amd64,openssh-server,e2fsprogs,mount,kmod,iproute2,procps,ca-certificates,curl,git,make,python3,python3-venv,python3-pip,golang-go,default-jdk-headless,less,nano';

const INIT = `#!/bin/sh -e
export PATH=/usr/sbin:/usr/bin
mount -t tmpfs tmp /tmp
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -o noinit_itable /dev/vdb /home
modprobe -a kvm-amd virtio_net
chgrp kvm /dev/kvm
chmod 660 /dev/kvm
chown ordinary /home/ordinary
mount --bind /home/root /root
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
mkdir /run/sshd
# The shell stays, to collect orphans.
/usr/sbin/sshd -D -e -f /home/ssh/sshd_config &
wait
`;

/** Needs the network, the first time. */
export async function buildRootImage(): Promise<void> {
  if (existsSync(ROOT_IMAGE)) return;
  console.error(`Building ${ROOT_IMAGE}, which takes a few minutes, once.`);
  await buildTree(TREE, 'bookworm', PACKAGES);
  writeFileSync(join(TREE, 'usr/local/sbin/test-host'), INIT, { mode: 0o755 });
  const accounts = 'groupadd -rf kvm; id ordinary || useradd -u 1500 -p "*" -G kvm ordinary';
  await execa('chroot', [TREE, 'sh', '-ec', accounts]);
  await writeDisk(TREE, ROOT_IMAGE, '2g');
}

/** As an earlier `host setup` would have left it. Copying it on the emulated processor takes minutes. */
function placeRootImage(bulkheadFolder: string): void {
  const root = { folder: 'roots/0', name: 'Debian', env: { PATH: '/usr/local/bin:/usr/sbin:/usr/bin' } };
  mkdirSync(join(bulkheadFolder, root.folder), { recursive: true });
  linkSync(ROOT_IMAGE, join(bulkheadFolder, root.folder, 'root.img'));
  writeFileSync(join(bulkheadFolder, 'host.json'), JSON.stringify({ version: 1, root }));
}

/** A machine with KVM, on an emulated processor. It has the accounts `root` and `ordinary`, and no way out. */
export async function startEmulatedHost(firecracker: string): Promise<TestHost> {
  const folder = mkdtempSync(join(CACHE, 'run-'));
  const home = join(folder, 'home');
  const port = await freePort();
  const ssh = await writeSshFiles(join(home, 'ssh'), port, '/home/ssh', []);
  for (const name of ['root', 'ordinary', 'bin']) mkdirSync(join(home, name));
  copyFileSync(firecracker, join(home, 'bin/firecracker'));
  const jailer = firecracker.replace(/firecracker(?=[^/]*$)/, 'jailer');
  if (existsSync(jailer)) copyFileSync(jailer, join(home, 'bin/jailer'));
  placeRootImage(join(home, 'root/.local/state/bulkhead-host'));
  await writeSmallRoot(join(home, 'small-root.tar'));
  await execa('mke2fs', ['-q', '-t', 'ext4', '-E', 'lazy_journal_init=1', '-d', home, `${home}.img`, '24g']);

  const stop = await boot({
    tree: TREE,
    kernelArguments: 'ro init=/usr/local/sbin/test-host',
    drives: [`file=${ROOT_IMAGE},readonly=on`, `file=${home}.img,cache=unsafe`],
    ssh,
    folder,
  });
  // Its one processor can leave the helper waiting behind a guest for long.
  const env = { ...ssh.env, BULKHEAD_LINK_TIMEOUT: '120', BULKHEAD_PATIENCE: '120' };
  return { ...ssh, env, setupFlags: ['--firecracker', '/home/bin/firecracker'], stop };
}
