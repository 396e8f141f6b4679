import {
  copyFileSync,
  cpSync,
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { writeSmallRoot } from './small-root';
import { awaitSshd, freePort, writeSshFiles, type TestHost } from './ssh';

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
  mkdirSync(CACHE, { recursive: true });
  if (!existsSync(TREE)) {
    const partial = mkdtempSync(`${TREE}-`);
    await execa('mmdebstrap', ['--variant=apt', `--include=${PACKAGES}`, 'bookworm', partial], { stderr: 'inherit' });
    renameSync(partial, TREE);
  }
  // Debian 12's own Node is older than the one that the project supports.
  copyFileSync(process.execPath, join(TREE, 'usr/local/bin/node'));
  cpSync(join(dirname(process.execPath), '../lib/node_modules/npm'), join(TREE, 'usr/local/lib/node_modules/npm'), {
    recursive: true,
    verbatimSymlinks: true,
  });
  for (const name of ['npm', 'npx']) {
    rmSync(join(TREE, 'usr/local/bin', name), { force: true });
    symlinkSync(`../lib/node_modules/npm/bin/${name}-cli.js`, join(TREE, 'usr/local/bin', name));
  }
  writeFileSync(join(TREE, 'usr/local/sbin/test-host'), INIT, { mode: 0o755 });
  const accounts =
    'chmod 755 /; rm -f /etc/ssh/ssh_host_*; groupadd -rf kvm; id ordinary || useradd -u 1500 -p "*" -G kvm ordinary';
  await execa('chroot', [TREE, 'sh', '-ec', accounts]);
  await execa('mke2fs', ['-qF', '-t', 'ext4', '-O', '^has_journal', '-d', TREE, `${ROOT_IMAGE}.part`, '2g']);
  renameSync(`${ROOT_IMAGE}.part`, ROOT_IMAGE);
}

/** The image's kernel, whose modules are in the same tree. */
function bootFile(prefix: string): string {
  return join(TREE, 'boot', readdirSync(join(TREE, 'boot')).find((name) => name.startsWith(prefix)) ?? prefix);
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

  const options = [
    ['-accel', 'tcg,tb-size=1024', '-machine', 'q35', '-cpu', 'max', '-smp', '1', '-m', '4096'],
    ['-nodefaults', '-no-reboot', '-display', 'none', '-serial', 'stdio'],
    ['-kernel', bootFile('vmlinuz'), '-initrd', bootFile('initrd')],
    [
      '-append',
      'console=ttyS0 quiet panic=-1 mitigations=off net.ifnames=0 root=/dev/vda ro init=/usr/local/sbin/test-host',
    ],
    ['-drive', `file=${ROOT_IMAGE},format=raw,if=virtio,readonly=on`],
    ['-drive', `file=${home}.img,format=raw,if=virtio,cache=unsafe`],
    ['-nic', `user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:${port}-:22`],
  ].flat();
  const qemu = execa('setpriv', ['--pdeathsig', 'KILL', 'qemu-system-x86_64', ...options], {
    all: true,
    reject: false,
    stdin: 'ignore',
  });
  const stop = async (): Promise<void> => {
    qemu.kill('SIGKILL');
    await qemu;
    rmSync(folder, { recursive: true, force: true });
  };
  await awaitSshd(ssh, qemu).catch((error: unknown) => stop().then(() => Promise.reject(error)));
  // Its one processor can leave the helper waiting behind a guest for long.
  const env = { ...ssh.env, BULKHEAD_LINK_TIMEOUT: '120', BULKHEAD_PATIENCE: '120' };
  return { ...ssh, env, setupFlags: ['--firecracker', '/home/bin/firecracker'], stop };
}
