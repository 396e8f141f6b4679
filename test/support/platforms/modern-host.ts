// A current Linux: Debian 13 with systemd, cgroup v2, AppArmor, Docker on the containerd image store, and Podman.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { ROOT } from '../../../scripts/lib/project';
import { writeFiles } from '../fixture';
import { freePort, writeSshFiles, type TestHost } from '../microvm/ssh';
import { boot, buildTree, writeDisk } from './emulator';

const CACHE = '/var/tmp/bulkhead-modern';
const TREE = join(CACHE, 'tree');

const PACKAGES = [
  'linux-image-cloud-amd64,systemd-sysv,udev,dbus-user-session,libpam-systemd,apparmor,apparmor-profiles',
  'openssh-server,sudo,kmod,iproute2,procps,ca-certificates,curl,git,python3,gcc,libc6-dev,strace,busybox-static',
  'bubblewrap,docker.io,docker-cli,podman,crun,uidmap',
].join();

export const CHECKOUT = '/srv/checkout';
export const MODERN_UID = 1500;

/** The whole machine is a lane, so its user has a real login, and systemd's manager with it. */
const START = `mount /dev/vdb /srv
mount -o ro /dev/vdc ${CHECKOUT}/node_modules
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
mkdir -p /run/sshd /run/lane
bash ${CHECKOUT}/scripts/testbed/enter-lane.sh /run/lane 0 0 true
exec /usr/sbin/sshd -D -e -f /srv/ssh/sshd_config
`;

const FILES = {
  'usr/local/sbin/test-host': START,
  'etc/systemd/system/test-host.service': `[Unit]
After=docker.service systemd-user-sessions.service user@${MODERN_UID}.service
[Service]
ExecStart=/bin/sh -e /usr/local/sbin/test-host
StandardOutput=journal+console
[Install]
WantedBy=multi-user.target
`,
  'etc/docker/daemon.json': JSON.stringify({ features: { 'containerd-snapshotter': true } }),
  'etc/hostname': 'modern\n',
  'etc/hosts': '',
  'etc/resolv.conf': '',
  'etc/sudoers.d/ordinary': 'ordinary ALL=(ALL) NOPASSWD: ALL\n',
  'var/lib/systemd/linger/ordinary': '',
};

/** Each profile takes seconds to compile at a boot, so only those of the programs under test stay. */
const SET_UP = `id ordinary || useradd -m -u ${MODERN_UID} -s /bin/bash -p '*' -G docker ordinary
mkdir -p /etc/apparmor.d/not-loaded
find /etc/apparmor.d -maxdepth 1 -type f ! -name runc ! -name crun ! -name podman -exec mv -t /etc/apparmor.d/not-loaded {} +
systemd-machine-id-setup
systemctl mask ssh.service ssh.socket sshd-keygen.service serial-getty@ttyS0.service getty@tty1.service
systemctl mask apt-daily.timer apt-daily-upgrade.timer podman-auto-update.service podman-restart.service podman.service
systemctl enable test-host.service
systemctl --global enable podman.socket`;

/** Needs the network, the first time. */
async function buildRootImage(): Promise<string> {
  const recipe = createHash('sha256').update(JSON.stringify([FILES, SET_UP, process.version]));
  const image = join(CACHE, `root-${recipe.digest('hex').slice(0, 12)}.img`);
  if (existsSync(image)) return image;
  console.error(`Building ${image}, which takes a few minutes, once.`);
  await buildTree(TREE, 'trixie', PACKAGES);
  writeFiles(TREE, FILES);
  await execa('chroot', [TREE, 'sh', '-ec', SET_UP]);
  await writeDisk(TREE, image, '6g');
  return image;
}

/** It has a copy of this checkout as last built, and the account `ordinary`. Nothing that it writes is kept. */
export async function startModernHost(): Promise<Omit<TestHost, 'setupFlags'>> {
  const image = await buildRootImage();
  const folder = mkdtempSync(join(CACHE, 'run-'));
  const [data, modules] = [join(folder, 'srv'), join(folder, 'modules.img')];
  const ssh = await writeSshFiles(join(data, 'ssh'), await freePort(), '/srv/ssh', ['UsePAM yes', 'LoginGraceTime 0']);
  for (const name of ['dist', 'src', 'test', 'scripts', 'package.json', 'tsconfig.json', 'vitest.config.mjs'])
    cpSync(join(ROOT, name), join(data, 'checkout', name), { recursive: true });
  writeFiles(data, { 'checkout/node_modules/mounted-here': '' });
  await writeDisk(data, `${data}.img`, '1g');
  await writeDisk(join(ROOT, 'node_modules'), modules, '2g');
  const stop = await boot({
    tree: TREE,
    kernelArguments: 'rw systemd.default_timeout_start_sec=900',
    drives: [`file=${image},snapshot=on`, `file=${data}.img,cache=unsafe`, `file=${modules},readonly=on`],
    ssh,
    folder,
  });
  return { ...ssh, target: `ordinary@${ssh.target}`, stop };
}
