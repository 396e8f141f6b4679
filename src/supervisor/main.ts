import { spawn } from 'node:child_process';
import { existsSync, ftruncateSync, fstatSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { distFile } from '../base/build';
import { tryLock } from '../base/lock';
import { workspacePaths, type WorkspacePaths } from '../base/paths';
import { statePath } from '../base/stored';
import { connectIfRunning } from '../control/client/connect';
import { LaunchRecord } from '../sandbox/records';

const MAX_LOG_BYTES = 2 * 1024 * 1024;
const LOCK_TIMEOUT_MS = 80_000;
const LOCK_POLL_MS = 25;

/** Waits out a predecessor that is still stopping. Undefined when another supervisor serves the workspace. */
async function takeWorkspace(paths: WorkspacePaths): Promise<(() => void) | undefined> {
  // Counts tries and not time, which passes while a laptop sleeps.
  for (let tries = 0; tries < LOCK_TIMEOUT_MS / LOCK_POLL_MS; tries++, await sleep(LOCK_POLL_MS)) {
    const release = tryLock(statePath(paths, 'supervisorLock'));
    if (release) return release;
    const other = await connectIfRunning(paths);
    if (other) return void other.destroy();
  }
  throw new Error(
    `Another supervisor holds ${statePath(paths, 'supervisorLock')} and does not answer. Its process id is in that folder.`,
  );
}

/**
 * A hostile guest may ignore a closed stream, so a shell outside waits on a pipe from this process, and cleans up if
 * the pipe closes without a goodbye.
 */
function startWatchdog(paths: WorkspacePaths): () => void {
  const reaper = [process.execPath, distFile('supervisor.js'), paths.root, paths.home, 'reap'];
  const watchdog = spawn('/bin/sh', ['-c', 'read goodbye || exec "$@"', 'bulkhead-watchdog', ...reaper], {
    detached: true,
    stdio: ['pipe', 'inherit', 'inherit'],
  });
  watchdog.stdin.on('error', () => {});
  return () => watchdog.stdin.end('\n');
}

async function reap(paths: WorkspacePaths): Promise<void> {
  const release = existsSync(paths.state) ? await takeWorkspace(paths) : undefined;
  if (!release) return;
  try {
    rmSync(paths.socket, { force: true });
    await new LaunchRecord(paths, console.error).reapOrphans();
  } finally {
    release();
  }
}

async function serve(paths: WorkspacePaths): Promise<void> {
  const release = await takeWorkspace(paths);
  if (!release) return;
  if (fstatSync(process.stderr.fd).size > MAX_LOG_BYTES) ftruncateSync(process.stderr.fd);
  const dismissWatchdog = startWatchdog(paths);
  const { ControlServer } = await import('./server');
  const server = new ControlServer(paths, () => {
    dismissWatchdog();
    release();
  });
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'])
    process.on(signal, () => void server.leave(`its supervisor got ${signal}.`));
  // A full disk must not end the supervisor by way of its log, and one failed task need not end every command.
  process.stderr.on('error', () => {});
  process.on('unhandledRejection', (error) => console.error('Unhandled:', error));
  await server.listen();
}

const [root = '', home = '', mode] = process.argv.slice(2);
(mode === 'reap' ? reap : serve)(workspacePaths(root, home)).catch((error: unknown) => {
  console.error(error);
  process.exit(1);
});
