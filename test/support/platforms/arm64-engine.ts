// Docker on an emulated arm64 machine of its own, as a recent Mac has it.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { writeFiles } from '../fixture';
import { bootFile, bootstrap, emulate, writeDisk } from './emulator';

const CACHE = '/var/tmp/bulkhead-arm64';
const [TREE, DISK, IMAGE] = ['tree', 'root.img', 'busybox.tar'].map((name) => join(CACHE, name)) as [
  string,
  string,
  string,
];
const PORT = 2375;

export const ARM64_ENGINE = `tcp://127.0.0.1:${PORT}`;

const INIT = `export PATH=/usr/sbin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs run /run
mount --make-rshared /
for module in virtio_pci virtio_net overlay; do /usr/sbin/modprobe $module; done
hostname arm64
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
# By itself, dockerd would give containerd too little time for an emulator.
containerd --log-level warn &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
dockerd --containerd /run/containerd/containerd.sock --host ${ARM64_ENGINE.replace('127.0.0.1', '10.0.2.15')} --tls=false --bridge=none --iptables=false --ip6tables=false --log-level=warn &
wait
`;

const FILES = {
  init: INIT,
  'etc/passwd': 'root:x:0:0:root:/root:/bin/sh\n',
  'etc/group': 'root:x:0:\n',
  'etc/resolv.conf': '',
  'etc/docker/daemon.json': JSON.stringify({ features: { 'containerd-snapshotter': true } }),
};

/** Packages are only unpacked, so no arm64 program has to run on this machine. Needs the network, the first time. */
export async function buildArm64Engine(): Promise<void> {
  if (existsSync(DISK)) return;
  console.error(`Building ${DISK}, which takes a minute or two, once.`);
  const packages = 'base-files,linux-image-cloud-arm64,kmod,busybox-static,docker.io';
  await bootstrap(TREE, ['--variant=extract', '--architectures=arm64', `--include=${packages}`, 'trixie']);
  await execa('depmod', ['--basedir', TREE, ...readdirSync(join(TREE, 'usr/lib/modules'))]);
  writeFiles(TREE, FILES);
  // Both builds of BusyBox have these names.
  const image = `rm -rf image && mkdir -p image/bin image/etc && cp tree/usr/bin/busybox image/bin && cp tree/etc/passwd image/etc
    for name in $(busybox --list | grep -vx busybox); do ln -s busybox image/bin/$name; done
    tar -C image -cf ${IMAGE} .`;
  await execa('sh', ['-ec', image], { cwd: CACHE });
  await writeDisk(TREE, DISK, '4g');
}

/** It asks for no login, so call it in a closed lane. Gives the way to stop it. */
export async function startArm64Engine(imageName: string): Promise<() => Promise<void>> {
  const options = [
    ['-machine', 'virt', '-cpu', 'cortex-a72', '-kernel', bootFile(TREE, 'vmlinuz')],
    [
      '-append',
      'console=ttyAMA0 quiet panic=-1 mitigations=off root=/dev/nvme0n1 rootwait rw init=/usr/bin/busybox -- sh -e /init',
    ],
    // The kernel has NVMe built in, and so needs no initrd.
    ['-drive', `file=${DISK},format=raw,if=none,id=root,snapshot=on`, '-device', 'nvme,drive=root,serial=root'],
  ].flat();
  const { ended, stop } = emulate('aarch64', options, [PORT, PORT]);
  const docker = (...args: string[]) => execa('docker', ['--host', ARM64_ENGINE, ...args], { timeout: 120_000 });
  const deadline = Date.now() + 900_000;
  while (!(await docker('version').catch(() => false))) {
    if (ended.exitCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error(`The arm64 engine did not come up:\n${(await ended).all.slice(-4000)}`);
    }
    await sleep(2000);
  }
  await docker('import', IMAGE, imageName);
  return stop;
}
