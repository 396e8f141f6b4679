import { existsSync, mkdirSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { errnoOf } from '../../base/errors';
import { shortHash, type Environment, type WorkspacePaths } from '../../base/paths';
import { findProgram } from '../../base/programs';
import type { Limits } from '../../policy/types';
import { GUEST_THREADS } from '../confirm';
import { CGROUP_ROOT, cgroupOf, isUnified } from '../local/cgroup';

const CPU_PERIOD = 100_000;
/** The two bubblewraps that wait for the guest. */
const LAUNCHER_TASKS = 2;

const CONTROLLERS = ['memory', 'cpu', 'pids'] as const;
type Controller = (typeof CONTROLLERS)[number];

/**
 * Options that older systemds refuse, newest first. Recent ones expand a scope's `${NAME}` and `$$` unless told
 * not to, even in a path. Without OOMPolicy (253), one process over the limit ends the whole scope.
 */
const SCOPE_EXTRAS = [['--expand-environment=no', '-p', 'OOMPolicy=continue'], ['-p', 'OOMPolicy=continue'], []];

export interface Confinement {
  /** Goes in front of the sandbox's command line. */
  prefix: string[];
  env: Environment;
  enforced: Set<Controller>;
}

function taskLimit(processes: number): number {
  return processes + GUEST_THREADS + LAUNCHER_TASKS;
}

/** Each controller's files and values. A file after the first is one that a kernel may lack. */
export function cgroupSettings(limits: Limits, unified: boolean): Partial<Record<Controller, Record<string, string>>> {
  const { memoryBytes, cpus, processes } = limits;
  const memory = String(memoryBytes);
  const quota = Math.max(1000, Math.round((cpus ?? 0) * CPU_PERIOD));
  return {
    ...(memoryBytes && {
      memory: unified
        ? { 'memory.max': memory, 'memory.swap.max': '0' }
        : { 'memory.limit_in_bytes': memory, 'memory.memsw.limit_in_bytes': memory },
    }),
    ...(cpus && { cpu: unified ? { 'cpu.max': `${quota} ${CPU_PERIOD}` } : { 'cpu.cfs_quota_us': String(quota) } }),
    ...(processes && { pids: { 'pids.max': String(taskLimit(processes)) } }),
  };
}

/** Puts the sandbox in cgroups where the user may: by writing them, or through systemd. */
export async function confine(paths: WorkspacePaths, limits: Limits, env: Environment): Promise<Confinement> {
  const enforced = new Set<Controller>();
  const joined = new Set<string>();
  const wanted = Object.entries(cgroupSettings(limits, isUnified())) as Array<[Controller, Record<string, string>]>;
  if (wanted.length === 0) return { prefix: [], env: {}, enforced };
  const scope = isUnified() ? await systemdScope(limits, env) : undefined;
  if (scope) return scope;
  for (const [controller, settings] of wanted) {
    try {
      const folder = groupFolder(paths, controller);
      mkdirSync(folder, { recursive: true });
      for (const [index, [file, value]] of Object.entries(settings).entries()) {
        if (index === 0 || existsSync(join(folder, file))) writeFileSync(join(folder, file), value, { flag: 'r+' });
      }
      enforced.add(controller);
      joined.add(join(folder, 'cgroup.procs'));
    } catch {
      // The tier reports each limit that is not enforced.
    }
  }
  const joinThenExec = 'while [ "$1" != -- ]; do echo $$ > "$1" || exit 1; shift; done; shift; exec "$@"';
  return { prefix: ['/bin/sh', '-c', joinThenExec, 'sh', ...joined, '--'], env: {}, enforced };
}

/** systemd accepts a property whose controller it cannot use, so a trial scope shows which ones took effect. */
export async function systemdScope(limits: Limits, env: Environment): Promise<Confinement | undefined> {
  const program = findProgram('systemd-run', env);
  if (!program) return undefined;
  const { memoryBytes, cpus, processes } = limits;
  const options = [
    process.getuid?.() === 0 ? [] : ['--user'],
    ['--scope', '--quiet', '--collect'],
    memoryBytes ? ['-p', `MemoryMax=${memoryBytes}`, '-p', 'MemorySwapMax=0'] : [],
    cpus ? ['-p', `CPUQuota=${Math.max(1, Math.round(cpus * 100))}%`] : [],
    processes ? ['-p', `TasksMax=${taskLimit(processes)}`] : [],
  ].flat();
  const bus = { XDG_RUNTIME_DIR: env.XDG_RUNTIME_DIR, DBUS_SESSION_BUS_ADDRESS: env.DBUS_SESSION_BUS_ADDRESS };
  const show = `cd ${CGROUP_ROOT}$(cut -d: -f3- /proc/self/cgroup) && grep -Hs '^[0-9]' memory.max cpu.max pids.max`;
  for (const extra of SCOPE_EXTRAS) {
    const prefix = [program, ...options, ...extra, '--'];
    const trial = await execa(program, [...prefix.slice(1), '/bin/sh', '-c', show], {
      env: bus,
      reject: false,
      timeout: 10_000,
    });
    const enforced = new Set(CONTROLLERS.filter((name) => trial.stdout.includes(`${name}.max:`)));
    if (enforced.size > 0) return { prefix, env: bus, enforced };
  }
  return undefined;
}

export async function removeCgroups(paths: WorkspacePaths): Promise<void> {
  for (const controller of CONTROLLERS) {
    // A killed process takes a moment to leave its group.
    for (let tries = 0; tries < 100; tries++) {
      try {
        rmdirSync(groupFolder(paths, controller));
      } catch (error) {
        if (errnoOf(error) !== 'EBUSY') break;
        await sleep(50);
      }
    }
  }
}

/** Version 1 nests under the supervisor's own group. Version 2 allows no children beside processes. */
function groupFolder({ state }: WorkspacePaths, controller: Controller): string {
  const name = `bulkhead-${shortHash(state)}`;
  if (isUnified()) return join(CGROUP_ROOT, name);
  const parent = join(CGROUP_ROOT, controller, cgroupOf('self', controller));
  return join(existsSync(parent) ? parent : join(CGROUP_ROOT, controller), name);
}
