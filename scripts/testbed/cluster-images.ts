// The cluster has no registry, so its images are made here, and imported.
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { DEFAULT_HELPER_IMAGE } from '../../src/tiers/kubernetes/plan';
import { BUSYBOX_TAR } from '../../test/support/busybox';
import { LANE_IMAGE } from '../../test/support/kubernetes/cluster';

export const PAUSE_IMAGE = 'images.test/pause:1';
/** The node's runtime mounts this machine's `/usr` here in every container, and the lane's image links to it. */
export const TOOLS_MOUNT = '/.node/usr';

const TOOLS_TAR = `
  root=$(mktemp -d) && trap 'rm -rf "$root"' EXIT && chmod 755 "$root" && cd "$root" && mkdir etc var run
  ln -s ${TOOLS_MOUNT} usr && ln -s ../run var/run
  for name in bin sbin lib lib64; do ln -s usr/$name $name; done
  for name in /etc/alternatives /etc/ssl/certs /etc/ssl/openssl.cnf /etc/java-* /etc/python3* /etc/bash.bashrc \
    /etc/profile /etc/services /etc/protocols /etc/os-release /etc/terminfo; do
    [ ! -e $name ] || cp -a --parents $name .
  done
  # cp can leave a parent that it made private.
  chmod 755 etc/ssl
  echo 'root:x:0:0:root:/root:/bin/sh' >etc/passwd && echo 'root:x:0:' >etc/group
  tar -c .`;

/** In the form of `docker save`. */
async function writeImage(file: string, name: string, printsTar: string, config: object): Promise<void> {
  const stage = `${file}.parts`;
  mkdirSync(stage, { recursive: true });
  await execa('sh', ['-c', printsTar], { stdout: { file: join(stage, 'layer.tar') }, buffer: false });
  const digest = createHash('sha256')
    .update(readFileSync(join(stage, 'layer.tar')))
    .digest('hex');
  const rootfs = { type: 'layers', diff_ids: [`sha256:${digest}`] };
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  writeFileSync(join(stage, 'config.json'), JSON.stringify({ architecture, os: 'linux', config, rootfs }));
  const manifest = [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }];
  writeFileSync(join(stage, 'manifest.json'), JSON.stringify(manifest));
  await execa('tar', ['-C', stage, '-cf', file, 'manifest.json', 'config.json', 'layer.tar']);
  rmSync(stage, { recursive: true });
}

export async function writeImages(folder: string): Promise<void> {
  await Promise.all([
    writeImage(join(folder, 'pause.tar'), PAUSE_IMAGE, BUSYBOX_TAR, { Cmd: ['/bin/sleep', '2147483647'] }),
    writeImage(join(folder, 'helper.tar'), DEFAULT_HELPER_IMAGE, BUSYBOX_TAR, { Env: ['PATH=/bin', 'FROM_IMAGE=yes'] }),
    writeImage(join(folder, 'tools.tar'), LANE_IMAGE, TOOLS_TAR, { Env: ['PATH=/usr/local/bin:/usr/bin:/usr/sbin'] }),
  ]);
}
