import * as z from 'zod';
import { BulkheadError } from '../../base/errors';
import { formatBytes, plural } from '../../base/text';
import { HELPER, type Inspected } from '../../guest-link/protocol/microvm';
import { diskFull, HOST_FULL, HOST_UNFIT, noKvm } from './faults';
import type { Link } from './link';

const MB = 1024 * 1024;
/** A running microVM is stopped when no more than this is free, which is well above what it can have unwritten. */
export const DISK_RESERVE_BYTES = 256 * MB;
const DISK_TO_START_BYTES = DISK_RESERVE_BYTES + 128 * MB;
const MEMORY_TO_START_BYTES = 256 * MB;
export const PREPARED_FORMAT = 1;

const PROGRAMS = [
  'mke2fs',
  'tar',
  'modprobe',
  'curl',
  'wget',
  'firecracker',
  'podman',
  'docker',
  'mmdebstrap',
] as const;

const text = z.string().max(4096);
/** Folders are named by their content, so a name stands for what is in it. */
const folder = z.string().regex(/^[a-z]+\/[\da-f]+$/);

const rootImage = z.object({ folder, name: text, env: z.record(text, z.string()) });
export type RootImage = z.infer<typeof rootImage>;

const preparedParts = z.object({
  firecracker: z.object({ folder, version: text, jailer: z.boolean(), dynamic: z.boolean().optional() }),
  kernel: z.object({ folder, name: text }),
  root: rootImage,
});
/** What `host setup` put on a host, as its host.json records it. */
export type Prepared = z.infer<typeof preparedParts>;

export interface HostFacts extends Omit<Inspected, 'prepared' | 'programs'> {
  programs: Partial<Record<(typeof PROGRAMS)[number], string>>;
  /** The parts that are recorded and still there. */
  prepared: Partial<Prepared>;
}

export async function inspectHost(link: Link): Promise<HostFacts> {
  const files = [
    'firecracker/*/firecracker',
    'kernels/*/vmlinux',
    'roots/*/root.img',
    'images/*/root.img',
    'snapshots/*/state',
    'disks/*.img',
    'setups/*.img',
  ];
  const facts = await link.call(HELPER.inspect, { programs: [...PROGRAMS], files });
  const parts = Object.entries(readPrepared(link.target, facts.prepared));
  return { ...facts, prepared: Object.fromEntries(parts.filter(([, part]) => hasFolder(facts, part.folder))) };
}

function readPrepared(target: string, json: string): Partial<Prepared> {
  let record: { version?: unknown } | null;
  try {
    record = JSON.parse(json) as typeof record;
  } catch {
    return {};
  }
  if (typeof record?.version === 'number' && record.version > PREPARED_FORMAT) {
    throw new BulkheadError(`A newer Bulkhead prepared ${target}.`, 'Update Bulkhead on this machine.', HOST_UNFIT);
  }
  return preparedParts.partial().safeParse(record).data ?? {};
}

export function hasFolder({ files }: Pick<HostFacts, 'files'>, name: string): boolean {
  return Object.keys(files).some((path) => path.startsWith(`${name}/`));
}

export function isPrepared(prepared: Partial<Prepared>): prepared is Prepared {
  return Boolean(prepared.firecracker && prepared.kernel && prepared.root);
}

/** What a host needs that `host setup` cannot give it. A need that is met has no fault. */
export function needsOf(
  target: string,
  facts: HostFacts,
): Array<{ name: string; detail: string; fault?: BulkheadError }> {
  const lacking = (['mke2fs', 'tar'] as const).filter((name) => !facts.programs[name]);
  const disks = Object.entries(facts.files).filter(([path]) => path.startsWith('disks/'));
  const diskBytes = disks.reduce((sum, [, bytes]) => sum + bytes, 0);
  const memory = `${formatBytes(facts.memoryAvailable)} of ${formatBytes(facts.memoryTotal)} free`;
  return [
    { name: 'KVM', detail: '/dev/kvm opens', fault: facts.kvmError ? noKvm(target, facts.kvmError) : undefined },
    {
      name: 'Tools',
      detail: 'mke2fs and tar',
      fault:
        lacking.length > 0
          ? new BulkheadError(
              `${target} has no ${lacking.join(' or ')}.`,
              'Install e2fsprogs and tar there.',
              HOST_UNFIT,
            )
          : undefined,
    },
    {
      name: 'Disk',
      detail: `${formatBytes(facts.diskFree)} free; ${formatBytes(diskBytes)} in ${plural(disks.length, 'workspace disk')}`,
      fault: facts.diskFree < DISK_TO_START_BYTES ? diskFull(target, facts.diskFree) : undefined,
    },
    {
      name: 'Memory',
      detail: memory,
      fault:
        facts.memoryAvailable < MEMORY_TO_START_BYTES
          ? new BulkheadError(`The memory of ${target} is full (${memory}).`, 'Stop something there.', HOST_FULL)
          : undefined,
    },
  ];
}

/** Throws the first need that is not met. */
export function assertFit(target: string, facts: HostFacts): void {
  for (const { fault } of needsOf(target, facts)) if (fault) throw fault;
}

/** Why Firecracker would run without its jailer, if it would. */
export function jailerObstacle(facts: HostFacts, { jailer, dynamic }: Prepared['firecracker']): string | undefined {
  if (dynamic) return 'this build is linked dynamically; one for glibc has no seccomp filter either';
  if (facts.uid !== 0) return 'it needs root on the host';
  if (!jailer) return 'there was none of the same version beside the firecracker program';
  return facts.devicesAllowed ? undefined : `${facts.home} is on a nodev file system`;
}
