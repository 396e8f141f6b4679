import type Docker from 'dockerode';
import { shortHash, type WorkspacePaths } from '../../base/paths';
import type { Limits, TierName } from '../../policy/types';
import { GUEST_CAPABILITIES, GUEST_THREADS } from '../confirm';
import { GUEST_PATH, SUBCOMMAND } from '../../guest-link/protocol/constants';
import { SANDBOX_HOSTNAME, type Identity } from '../identity';
import type { RootRights } from '../system';
import { TRAITS } from '../traits';
import { isDesktop, isRootless, type EngineInfo } from './engine';
import { SCRATCH_FOLDERS, type SandboxImage } from './image';

export const OWNER_LABEL = 'dev.bulkhead.owner';

/** Tells one user's workspace from every other that may share the engine. */
export function ownerOf({ state }: WorkspacePaths, machine: string): string {
  return shortHash(`${machine}:${state}`);
}

export interface ContainerPlan {
  tier: TierName;
  info: EngineInfo;
  owner: string;
  workspace: string;
  image: SandboxImage;
  identity: Identity;
  mounts: Docker.MountSettings[];
  /** Only those that `enforceableLimits` gives. */
  limits: Limits;
  /** The profile, as this engine takes it. */
  seccomp: string;
  /** Turns `::1` on, which older Docker releases turn off though `localhost` names it. Needs a kernel with IPv6. */
  ipv6: boolean;
  rights?: RootRights;
}

/** A rootless engine maps the user to root, and every other id to one that cannot write the user's files. */
export function identityInside(user: Identity, info: EngineInfo, local: boolean): Identity {
  return local && isRootless(info) ? { ...user, uid: 0, gid: 0 } : user;
}

export function runtimeFor(tier: TierName, info: EngineInfo): string {
  return TRAITS[tier].runtime ?? (['runc', 'crun'].includes(info.DefaultRuntime) ? info.DefaultRuntime : 'runc');
}

/** Docker Desktop's Enhanced Container Isolation swaps any runtime for Sysbox, a stricter runc. That is no gVisor. */
export function acceptedRuntimes(tier: TierName, info: EngineInfo): string[] {
  return [runtimeFor(tier, info), ...(!TRAITS[tier].runtime && isDesktop(info) ? ['sysbox-runc'] : [])];
}

/** How the guest is started. With rights it keeps its capabilities, and the host checks which those are. */
function startOf({ tier, identity, mounts, rights = 'none' }: ContainerPlan): {
  Cmd: string[];
  User: string;
  CapAdd: string[];
} {
  const ids = [String(identity.uid), String(identity.gid)];
  // Podman gives an empty volume to the user that a container starts as, so a guest that starts as root takes them back.
  const asUser = [...ids, ...mounts.filter(({ Type }) => Type === 'volume').map(({ Target }) => Target)];
  if (rights !== 'none') {
    const isOwnKernel = rights === 'engine' && TRAITS[tier].kernel !== 'shared';
    return { Cmd: [SUBCOMMAND.serveAs, ...asUser], User: '0:0', CapAdd: isOwnKernel ? ['ALL'] : GUEST_CAPABILITIES };
  }
  // See `guest/world/seal.go`. These capabilities are gone before the guest answers, and the host checks that.
  return TRAITS[tier].exposesDescriptors
    ? { Cmd: [SUBCOMMAND.seal, ...asUser], User: '0:0', CapAdd: ['CHOWN', 'FOWNER', 'SETUID', 'SETGID', 'SETPCAP'] }
    : { Cmd: [SUBCOMMAND.serve], User: ids.join(':'), CapAdd: [] };
}

export function containerOptions(plan: ContainerPlan): Docker.ContainerCreateOptions {
  const { tier, info, image, limits, rights = 'none' } = plan;
  const scratch = `rw,exec,nosuid,nodev,mode=1777`;
  const mounted = new Set(plan.mounts.map((mount) => mount.Target));
  const temporary = [...SCRATCH_FOLDERS, ...image.volumes].filter((path) => !mounted.has(path));
  const { Cmd, User, CapAdd } = startOf(plan);
  const sharesFiles = plan.mounts.some((mount) => mount.Type === 'bind');
  if (sharesFiles && rights !== 'none') throw new Error('A sandbox with root must have no folder of this machine.');
  const tasks = limits.processes && limits.processes + GUEST_THREADS;
  return {
    Image: image.tag,
    Entrypoint: [GUEST_PATH],
    Cmd,
    User,
    WorkingDir: '/',
    Hostname: SANDBOX_HOSTNAME,
    Labels: { [OWNER_LABEL]: plan.owner, 'dev.bulkhead.workspace': plan.workspace },
    Healthcheck: { Test: ['NONE'] },
    AttachStdin: true,
    AttachStdout: true,
    AttachStderr: true,
    OpenStdin: true,
    StdinOnce: true,
    HostConfig: {
      Runtime: runtimeFor(tier, info),
      NetworkMode: 'none',
      Dns: ['127.0.0.1'],
      DnsSearch: ['.'],
      ExtraHosts: [`${SANDBOX_HOSTNAME}:127.0.0.1`],
      Sysctls: {
        'net.ipv4.ip_unprivileged_port_start': '0',
        ...(plan.ipv6 && { 'net.ipv6.conf.lo.disable_ipv6': '0' }),
      },
      CapDrop: CapAdd.includes('ALL') ? [] : ['ALL'],
      CapAdd,
      // SELinux would refuse the mounts unless the user's own folders were relabelled.
      SecurityOpt: ['no-new-privileges', `seccomp=${plan.seccomp}`, 'label=disable'],
      // With remapped ids, the user could not write a copy on this machine. Volumes get remapped owners, so need them.
      UsernsMode: sharesFiles && info.SecurityOptions?.includes('name=userns') ? 'host' : undefined,
      ReadonlyRootfs: rights === 'none',
      Init: false,
      IpcMode: 'private',
      ShmSize: 2 ** 30,
      Tmpfs: Object.fromEntries(temporary.map((path) => [path, scratch])),
      Mounts: plan.mounts,
      // The default driver would store the whole stream.
      LogConfig: { Type: 'none', Config: {} },
      Memory: limits.memoryBytes,
      MemorySwap: limits.memoryBytes,
      NanoCpus: limits.cpus && Math.round(Math.min(limits.cpus, info.NCPU) * 1e9),
      // Otherwise the guest sets a resource limit.
      PidsLimit: TRAITS[tier].cgroupCountsProcesses ? tasks : undefined,
    },
  };
}

/** Docker refuses to start a container with a CPU limit that it has no cgroup for, and drops the other two. */
export function enforceableLimits(tier: TierName, info: EngineInfo, limits: Limits): Limits {
  // Without root, cgroups come only from systemd's version 2. Podman reports the kernel's controllers all the same.
  const hasCgroups = !isRootless(info) || (info.CgroupVersion === '2' && info.CgroupDriver === 'systemd');
  const has = (controller?: boolean): boolean => hasCgroups && controller !== false;
  return {
    memoryBytes: has(info.MemoryLimit) ? limits.memoryBytes : undefined,
    cpus: has(info.CpuCfsQuota) ? limits.cpus : undefined,
    processes: !TRAITS[tier].cgroupCountsProcesses || has(info.PidsLimit) ? limits.processes : undefined,
  };
}
