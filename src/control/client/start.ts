import { spawn } from 'node:child_process';
import { closeSync, openSync, readdirSync, readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { distFile } from '../../base/build';
import { BulkheadError } from '../../base/errors';
import { tryLock } from '../../base/lock';
import { afterAwake, bound, inSeconds } from '../../base/patience';
import type { Environment, WorkspacePaths } from '../../base/paths';
import { pathOutside } from '../../base/programs';
import { readFileIfPresent } from '../../base/state-file';
import { statePath } from '../../base/stored';
import { silentSupervisor, supervisorProcess } from './silence';
import { prepareState } from './state';

const O_CLOEXEC = 0o2000000;

/** Of many clients that arrive together, one starts the supervisor and the others wait for its socket. */
export async function startSupervisor(
  paths: WorkspacePaths,
  env: Environment,
  connect: () => Promise<Socket | undefined>,
): Promise<Socket> {
  prepareState(paths);
  let release: (() => void) | undefined;
  let failure: string | undefined;
  const ms = bound('supervisorStart', env);
  const cancel = afterAwake(ms, () => (failure ??= `it did not answer within ${inSeconds(ms)}`));
  try {
    for (;;) {
      const socket = await connect();
      if (socket) return socket;
      if (failure) break;
      if (!release && (release = tryLock(statePath(paths, 'startLock')))) {
        spawnSupervisor(paths, env, (why) => (failure = why));
      }
      await sleep(release ? 4 : 40);
    }
  } finally {
    cancel();
    release?.();
  }
  if (supervisorProcess(paths)?.state === 'suspended') throw silentSupervisor(paths);
  throw new BulkheadError(
    `The supervisor did not start: ${failure}.`,
    `Read ${paths.log}, and reinstall Bulkhead if its files are damaged.`,
  );
}

function spawnSupervisor(paths: WorkspacePaths, env: Environment, failed: (why: string) => void): void {
  const log = openSync(paths.log, 'a', 0o600);
  const nothing = openSync('/dev/null', 'r');
  const child = spawn(process.execPath, [distFile('supervisor.js'), paths.root, paths.home], {
    cwd: '/',
    detached: true,
    env: {
      ...env,
      PATH: pathOutside(paths.root, env.PATH),
      // In VS Code, `execPath` is Electron, which would take a project's `.asar` file for a folder.
      ELECTRON_RUN_AS_NODE: '1',
      ELECTRON_NO_ASAR: '1',
      // It may load a project's code, which must not run out here.
      NODE_OPTIONS: undefined,
      // Node would parse the bundle before it starts. The gateway reads each caller's own when it needs it.
      NODE_EXTRA_CA_CERTS: undefined,
      // glibc's own first value. Unless it is set, glibc raises it after a large buffer, and keeps 15 MB that were freed.
      MALLOC_MMAP_THRESHOLD_: String(128 * 1024),
      // An arena for each thread would keep another 5 MB while it is idle.
      MALLOC_ARENA_MAX: '1',
    },
    stdio: ['ignore', log, log, ...coveringInherited(nothing)],
  });
  for (const fd of [log, nothing]) closeSync(fd);
  child.on('error', (error) => failed(error.message));
  child.on('exit', (status, signal) => {
    const lastError = String(readFileIfPresent(paths.log))
      .slice(-4096)
      .match(/^\w*Error.*$/gm)
      ?.at(-1);
    failed(lastError ?? `it ended with ${signal ?? `status ${status}`}`);
  });
  child.unref();
}

/**
 * The `stdio` from descriptor 3 on. On Linux a child gets most of what the caller's shell left open, so the supervisor
 * would hold that shell's locks and pipes for as long as it runs, and pass its files on to a sandbox.
 */
function coveringInherited(cover: number): Array<number | 'ignore'> {
  const inherited = process.platform === 'linux' ? readdirSync('/proc/self/fd').map(Number).filter(isInheritable) : [];
  const all = Array.from({ length: Math.max(0, ...inherited) + 1 }, (_, fd) =>
    inherited.includes(fd) ? cover : 'ignore',
  );
  return all.slice(3);
}

function isInheritable(fd: number): boolean {
  try {
    const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, 'latin1'))?.[1] ?? '0';
    return (Number.parseInt(flags, 8) & O_CLOEXEC) === 0;
  } catch {
    // It was the listing's own, or another thread has closed it.
    return false;
  }
}
