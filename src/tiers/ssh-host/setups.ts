// A setup runs on a disk of its own, which then becomes a read-only layer over the image. Each workspace that uses it
// has a hard link to it, so that it goes with the last of them.
import { setupNeeded } from '../system';
import type { HostFacts } from './facts';
import type { Link, Script } from './link';

/** Takes the file, the workspace's name for it, and the workspace's disk. */
const ADOPT: Script = {
  step: 'keep the result of `system.setup`',
  fix: 'Run the command again.',
  text: `# This bit of the superblock says that the journal is still to be replayed, which no reader could do.
[ $(($(od -An -tu1 -j1120 -N1 -- "$1") & 4)) = 0 ] || { echo "the microVM did not finish writing its disk" >&2; exit 1; }
mkdir -p -m 700 setups
chmod 444 -- "$1"
ln -- "$1" "$WORK/setup"
rm -f setups/*-"$3".img "disks/$3-setup.img" "disks/$3-setup.img.pid"
mv "$WORK/setup" "$2"`,
};

/** Takes the workspace's disk. */
const FORGET: Script = {
  step: 'remove the result of `system.setup`',
  fix: 'Check the rights of the folder.',
  text: 'rm -f setups/*-"$1".img "disks/$1-setup.img" "disks/$1-setup.img.pid"',
};

/** The disk that a workspace's setup runs on. */
export function setupDisk(disk: string): string {
  return `${disk}-setup`;
}

function pathOf(name: string, disk: string): string {
  return `setups/${name}-${disk}.img`;
}

/** The path of the setup's result, from any workspace that has it. */
export async function adoptSetup(link: Link, { files }: HostFacts, name: string, disk: string): Promise<string> {
  const own = pathOf(name, disk);
  if (own in files) return own;
  const found = Object.keys(files).find((path) => path.startsWith(`setups/${name}-`));
  if (!found) throw setupNeeded();
  await link.run(ADOPT, [found, own, disk]);
  return own;
}

/** Its microVM has ended. */
export async function keepSetup(link: Link, name: string, disk: string): Promise<void> {
  await link.run(ADOPT, [`disks/${setupDisk(disk)}.img`, pathOf(name, disk), disk]);
}

export async function forgetSetups(link: Link, disk: string): Promise<void> {
  await link.run(FORGET, [disk]);
}
