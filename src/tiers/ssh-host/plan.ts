import { isWithin, shortHash } from '../../base/paths';
import { ENGINE_STORE } from '../../guest-link/protocol/engine';
import {
  VSOCK_PORT,
  type ApiCall,
  type InitSettings,
  type SnapshotRequest,
  type StartRequest,
  type VmmPlan,
} from '../../guest-link/protocol/microvm';
import type { Limits } from '../../policy/types';
import { BROWSER_FILES } from '../../guest-link/browser-files';
import { GUEST_THREADS } from '../confirm';
import { accountFiles, NAME_SERVICE_FILES, SANDBOX_HOSTNAME, type Identity } from '../identity';
import type { RootRights } from '../system';
import { DISK_RESERVE_BYTES, jailerObstacle, type HostFacts, type Prepared } from './facts';

const MB = 1024 * 1024;
/** The disk is a sparse file, and takes only what was written to it. */
export const DISK_BYTES = 64 * 1024 * MB;
const MAX_VCPUS = 32;
const UNLIMITED_VCPUS = 8;
const UNLIMITED_MEMORY_MB = 16 * 1024;
/** The guest's kernel and init take this much, and a fiftieth of the rest for page tables. */
const KERNEL_MEMORY_MB = 128;

const BOOT_ARGUMENTS = [
  // The serial port is slow, so only failures go there.
  'console=ttyS0 quiet loglevel=1',
  // A panic or a reboot ends Firecracker.
  'reboot=k panic=1',
  'i8042.noaux i8042.nomux i8042.dumbkbd swiotlb=noforce',
  // Words after the dashes are the arguments of /init.
  '-- vm init',
].join(' ');

export interface MachineSize {
  vcpus: number;
  memoryMb: number;
}

/** Everything that a snapshot depends on. It has no word of a user or a project. */
export interface Machine extends Prepared {
  size: MachineSize;
  jailed: boolean;
  /** The folder of its snapshot. */
  snapshot: string;
  /** The result of `system.setup`. The snapshot knows only that there is one. */
  setup?: string;
}

export function sizeFor({ cpus, memoryBytes }: Limits, host: Pick<HostFacts, 'cpus' | 'memoryTotal'>): MachineSize {
  // Steps of 256 MB, so that a host whose total wavers keeps its snapshots.
  const halfOfHost = Math.max(256, Math.floor(host.memoryTotal / MB / 2 / 256) * 256);
  return {
    vcpus: Math.min(Math.ceil(cpus ?? UNLIMITED_VCPUS), host.cpus, MAX_VCPUS),
    memoryMb: memoryBytes
      ? Math.ceil((memoryBytes / MB) * 1.02) + KERNEL_MEMORY_MB
      : Math.min(halfOfHost, UNLIMITED_MEMORY_MB),
  };
}

export function planMachine(
  parts: Prepared,
  limits: Limits,
  facts: HostFacts,
  helperBuild: string,
  setup?: string,
): Machine {
  const size = sizeFor(limits, facts);
  // A snapshot fits one processor and one host kernel, and neither changes without a reboot.
  const key = [
    parts.firecracker.folder,
    parts.kernel.folder,
    parts.root.folder,
    size,
    helperBuild,
    facts.bootId,
    BOOT_ARGUMENTS,
    Boolean(setup),
  ];
  const jailed = !jailerObstacle(facts, parts.firecracker);
  return { ...parts, size, jailed, setup, snapshot: `snapshots/${shortHash(JSON.stringify(key))}` };
}

function put(path: string, body: object): ApiCall {
  return { method: 'PUT', path, body };
}

function programsOf({ firecracker, jailed }: Machine): Pick<VmmPlan, 'firecracker' | 'jailer'> {
  return { firecracker: `${firecracker.folder}/firecracker`, jailer: jailed ? `${firecracker.folder}/jailer` : '' };
}

function readOnlyDisks({ root, setup }: Machine): Record<string, string> {
  return { 'root.img': `${root.folder}/root.img`, ...(setup && { 'setup.img': setup }) };
}

function readOnlyDrive(id: string): ApiCall {
  return put(`/drives/${id}`, { drive_id: id, path_on_host: `${id}.img`, is_root_device: false, is_read_only: true });
}

/**
 * Paths are relative to Firecracker's own folder, so the snapshot fits any folder with files
 * of those names. There is no network interface.
 */
export function snapshotRequest(machine: Machine): SnapshotRequest {
  const { kernel, size } = machine;
  return {
    plan: {
      ...programsOf(machine),
      files: { vmlinux: `${kernel.folder}/vmlinux`, ...readOnlyDisks(machine) },
      calls: [
        put('/machine-config', { vcpu_count: size.vcpus, mem_size_mib: size.memoryMb, track_dirty_pages: true }),
        put('/boot-source', { kernel_image_path: 'vmlinux', initrd_path: 'initrd', boot_args: BOOT_ARGUMENTS }),
        readOnlyDrive('root'),
        put('/drives/disk', {
          drive_id: 'disk',
          path_on_host: 'disk.img',
          is_root_device: false,
          is_read_only: false,
          // The default ignores the guest's flushes.
          cache_type: 'Writeback',
        }),
        ...(machine.setup ? [readOnlyDrive('setup')] : []),
        put('/vsock', { guest_cid: 3, uds_path: 'vsock.sock' }),
        put('/actions', { action_type: 'InstanceStart' }),
      ],
    },
    modules: `${kernel.folder}/modules`,
    initrd: 'initrd',
    disk: 'disk.img',
    diskBytes: DISK_BYTES,
    readyPort: VSOCK_PORT.ready,
    save: [
      { method: 'PATCH', path: '/vm', body: { state: 'Paused' } },
      // The first difference since boot is complete by itself, and holds only the pages that were touched.
      put('/snapshot/create', { snapshot_type: 'Diff', snapshot_path: 'state', mem_file_path: 'memory' }),
    ],
    saved: ['state', 'memory'],
    into: machine.snapshot,
  };
}

export function startRequest(machine: Machine, diskPath: string): StartRequest {
  const { snapshot } = machine;
  return {
    plan: {
      ...programsOf(machine),
      files: { state: `${snapshot}/state`, memory: `${snapshot}/memory`, ...readOnlyDisks(machine) },
      calls: [
        put('/snapshot/load', {
          snapshot_path: 'state',
          mem_backend: { backend_type: 'File', backend_path: 'memory' },
          resume_vm: true,
        }),
      ],
    },
    diskPath,
    disk: 'disk.img',
    reserveBytes: DISK_RESERVE_BYTES,
  };
}

export interface Occupant {
  identity: Identity;
  workspace: string;
  gated?: { id: string; root: string }[];
  limits: Limits;
  /** With root inside: its rights, and a name for the system that it changes. */
  root?: { rights: RootRights; system: string };
}

/** What init is told after a restore, but for the time and the entropy. */
export function initSettings({
  identity,
  workspace,
  gated = [],
  limits,
  root,
}: Occupant): Omit<InitSettings, 'entropy' | 'nowMs'> {
  const home = { name: 'home', path: identity.home };
  const copy = gated.some(({ root }) => isWithin(root, workspace)) ? [] : [{ name: 'copy', path: workspace }];
  const { passwd, group } = accountFiles(identity, { passwd: '', group: '' });
  return {
    memoryBytes: limits.memoryBytes,
    processes: limits.processes && limits.processes + GUEST_THREADS,
    sandbox: {
      uid: identity.uid,
      gid: identity.gid,
      hostname: SANDBOX_HOSTNAME,
      lasting: [
        ...(isWithin(workspace, identity.home) && workspace !== identity.home ? [...copy, home] : [home, ...copy]),
        ...gated.map(({ id, root }) => ({ name: `copy-${id}`, path: root })),
        // Docker's layers cannot lie on the system, which is an overlay itself.
        ...(root?.rights === 'engine' ? [{ name: 'engine', path: ENGINE_STORE }] : []),
      ],
      ...(root && { system: root.system, allRights: root.rights === 'engine' }),
      prepend: { '/etc/passwd': passwd, '/etc/group': group },
      replace: Object.fromEntries(
        Object.entries({ ...NAME_SERVICE_FILES, ...BROWSER_FILES }).map(([name, text]) => [`/etc/${name}`, text]),
      ),
    },
  };
}
