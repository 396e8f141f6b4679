import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment } from '../base/paths';
import { SupervisorClient } from '../control/client';
import { abandonedWorlds } from './world';

const EXIT_WAIT_MS = 10_000;

/** Erases the sandbox's storage, which may be on another machine, and waits so that nothing writes to the world again. */
export async function endSupervisor(client: SupervisorClient): Promise<void> {
  try {
    const { pid } = (await client.call('status')).supervisor;
    await client.call('files.reset', { history: true }).catch(() => {});
    await client.call('stop', { exit: true });
    const deadline = Date.now() + EXIT_WAIT_MS;
    while (Date.now() < deadline && process.kill(pid, 0)) await sleep(20);
  } catch {
    // Signal 0 throws once the process is gone, and a supervisor that cannot start has nothing to end.
  }
}

/** Removes what an earlier run left because it was killed. */
export async function removeAbandoned(parent: string, real: Environment): Promise<void> {
  for (const { paths, env, folders } of abandonedWorlds(parent, real)) {
    await endSupervisor(new SupervisorClient(paths, () => ({ env })));
    for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
