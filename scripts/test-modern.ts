import { join } from 'node:path';
import { execa } from 'execa';
import { CHECKOUT, MODERN_UID, startModernHost } from '../test/support/platforms/modern-host';
import { runScript } from './lib/project';
import { VITEST } from './testbed/lane';
import { rerunAsRoot } from './testbed/users';

const RUNTIME_FOLDER = `/run/user/${MODERN_UID}`;

const BACKENDS: Record<string, string> = {
  bubblewrap: 'BULKHEAD_TEST_TIER=process',
  docker: 'BULKHEAD_TEST_TIER=container DOCKER_HOST=unix:///run/docker.sock',
  podman: `BULKHEAD_TEST_TIER=container DOCKER_HOST=unix://${RUNTIME_FOLDER}/podman/podman.sock BULKHEAD_TEST_ROOTLESS=1`,
};

/** Of these, the tests that depend on the user: ownership, modes, accounts, capabilities and limits. */
function filesFor(backend: string): string[] {
  // An engine's start is too slow here for the files that need several.
  const names = ['verify', 'limits', 'files', ...(backend === 'bubblewrap' ? ['commands', 'alerts'] : [])];
  return ['test/modern', ...names.map((name) => `test/conformance/${name}.test.ts`)];
}

const SETTINGS = `BULKHEAD_TEST_SLOWDOWN=4 BULKHEAD_PATIENCE=120 BULKHEAD_TEST_ENV='{"XDG_RUNTIME_DIR":"${RUNTIME_FOLDER}"}'`;

/** Usage: test-modern.ts [bubblewrap] [docker] [podman] */
runScript(async () => {
  const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BACKENDS);
  if (!chosen.every((name) => Object.hasOwn(BACKENDS, name)))
    throw new Error(`It takes any of: ${Object.keys(BACKENDS).join(', ')}.`);
  const rerun = await rerunAsRoot();
  if (rerun !== undefined) return rerun;

  const host = await startModernHost();
  // Ctrl-C reaches the emulator too. Staying alive lets its disks be cleared away.
  process.on('SIGINT', () => {});
  const vitest = ['node', ...VITEST.slice(1), '--reporter verbose --tagsFilter both-users'];
  const failed: string[] = [];
  for (const name of chosen) {
    console.log(`\nOn ${name}, as an ordinary user:`);
    const line = `cd ${CHECKOUT} && ${SETTINGS} ${BACKENDS[name]} ${[...vitest, ...filesFor(name)].join(' ')}`;
    const ssh = ['-F', join(host.folder, 'config'), host.target, line];
    if ((await execa('ssh', ssh, { stdio: ['ignore', 'inherit', 'inherit'], reject: false })).failed) failed.push(name);
  }
  await host.stop();
  if (failed.length > 0) throw new Error(`Failed: ${failed.join(', ')}`);
});
