import { asBulkheadError, BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { PREPARED_FORMAT, type Prepared } from './facts';
import { HOST_UNFIT } from './faults';
import { convertImage, makeRootFrom, makeUsualRoot, type HostWork } from './images';
import * as scripts from './scripts';

export const RELEASE = {
  version: '1.16.1',
  sha256: {
    x86_64: '382a02a869e4d6d5cb14c40577f9545e8458021ea8b0b2d3fc10ec14d9c242e6',
    aarch64: '8d0e69f6d6f9a1724551f607f18504052c16c1828ee3d4d7b6e6c73380871e0e',
  } as Record<string, string>,
};
const RELEASES = 'https://github.com/firecracker-microvm/firecracker/releases/download';

/** In earlier releases, the vsock can break or hang after a restore. */
const OLDEST = '1.16.1';

const GUEST_MODULES = ['virtio_mmio', 'virtio_blk', 'vmw_vsock_virtio_transport', 'ext4', 'overlay', 'veth', 'bridge'];

/** Paths are on the host. A part that is named is made anew; another is kept, if it is there. */
export interface Sources {
  firecracker?: string;
  /** A path or a URL. */
  kernel?: string;
  kernelSha256?: string;
  /** A container image. */
  image?: string;
  /** A tar archive, an ext4 image, or `system`. */
  root?: string;
}

export async function prepareHost(work: HostWork, sources: Sources = {}): Promise<Prepared> {
  const parts = { ...work.facts.prepared };
  // After each part, so that a set-up that was cut short goes on from there.
  const record = (): Promise<string> =>
    work.link.run(scripts.RECORD, [
      JSON.stringify({ version: PREPARED_FORMAT, ...parts }),
      ...Object.values(parts).map(({ folder }) => folder),
    ]);

  if (sources.firecracker || !parts.firecracker) {
    parts.firecracker = await installFirecracker(work, sources.firecracker);
    await record();
  }
  if (sources.kernel || !parts.kernel) {
    parts.kernel = await installKernel(work, sources);
    await record();
  }
  if (sources.root) parts.root = await makeRootFrom(work, sources.root);
  else if (sources.image) parts.root = await convertImage(work, sources.image, 'roots');
  else parts.root ??= await makeUsualRoot(work);
  await record();
  return { firecracker: parts.firecracker, kernel: parts.kernel, root: parts.root };
}

async function installFirecracker(
  { link, facts, env, progress }: HostWork,
  given?: string,
): Promise<Prepared['firecracker']> {
  const install = async (...source: string[]): Promise<Prepared['firecracker']> => {
    const [version = '', folder = '', kind] = (await link.run(scripts.INSTALL_FIRECRACKER, source)).split('\n');
    if (!isRecentEnough(version)) {
      throw new BulkheadError(
        `${source[0]} on ${link.target} is not Firecracker ${OLDEST} or later (${printable(version, 40)}).`,
        `Leave out \`--firecracker\` to get ${RELEASE.version}.`,
        HOST_UNFIT,
      );
    }
    return { folder, version, jailer: kind === 'jailer', dynamic: kind === 'dynamic' };
  };

  if (given) return install(given);
  const present = facts.programs.firecracker && (await install(facts.programs.firecracker).catch(() => undefined));
  if (present && !present.dynamic) return present;
  const { architecture } = link.helper;
  const suffix = `v${RELEASE.version}-${architecture}`;
  const url = `${env.BULKHEAD_FIRECRACKER_MIRROR || RELEASES}/v${RELEASE.version}/firecracker-${suffix}.tgz`;
  progress(`Downloading Firecracker ${RELEASE.version} on ${link.target}`);
  return install(url, RELEASE.sha256[architecture] ?? '', suffix).catch((error: unknown) => {
    // A host that cannot download keeps its own, and every sandbox there says what that one lacks.
    if (present && asBulkheadError(error).code === HOST_UNFIT) return present;
    throw error;
  });
}

export function isRecentEnough(version: string): boolean {
  return /^\d+\.\d+\.\d/.test(version) && version.localeCompare(OLDEST, 'en', { numeric: true }) >= 0;
}

async function installKernel(
  { link, facts, progress }: HostWork,
  { kernel, kernelSha256 = '' }: Sources,
): Promise<Prepared['kernel']> {
  progress(`Preparing the guest kernel on ${link.target}`);
  if (!kernel || kernel === 'system') {
    return { folder: await link.run(scripts.INSTALL_OWN_KERNEL, GUEST_MODULES), name: facts.kernel };
  }
  const isUrl = /^https?:\/\//.test(kernel);
  if (isUrl && !/^[\da-f]{64}$/i.test(kernelSha256)) {
    throw new BulkheadError(
      'A kernel is downloaded only with its checksum.',
      'Add `--kernel-sha256` and 64 hex digits.',
    );
  }
  const folder = await link.run(scripts.INSTALL_GIVEN_KERNEL, isUrl ? [kernel, kernelSha256.toLowerCase()] : [kernel]);
  return { folder, name: kernel.slice(kernel.lastIndexOf('/') + 1) };
}
