import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { release } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { defaultPolicy } from '../../src/policy/layers/merge';
import { guestProgram } from '../../src/tiers/guest-program';
import type { Step, StepResult, Walls } from '../../src/verify/probe';
import { renderReport } from '../../src/verify/report';
import { readResults, runProbes } from '../../src/verify/run-probes';
import { abandonedWorlds, createWorld, type World } from '../../src/verify/world';
import { importBusybox } from '../support/busybox';
import { CLI, createFixture } from '../support/fixture';

async function newWorld(): Promise<World> {
  const box = await createFixture();
  const world = await createWorld(box.base, defaultPolicy(), box.env);
  onTestFinished(() => world.dispose());
  return world;
}

/** Runs the probes straight on the host. The guest's place is taken by the world's own stand-in process. */
function noWalls(world: World): Walls {
  return {
    tier: 'microvm',
    kernel: 'the host',
    guestPid: world.standInPid,
    notes: [],
    async run(steps) {
      const options = { cwd: world.root, env: world.env, extendEnv: false, stripFinalNewline: false };
      const { stdout } = await execa(guestProgram(process.arch), ['probe'], {
        ...options,
        input: JSON.stringify(steps),
      });
      return { results: readResults(stdout) };
    },
    undo: async () => {},
  };
}

/** A host may refuse these by itself, as one does that has a seccomp profile or a locked-down kernel of its own. */
const MAY_HOLD_ANYWAY = ['finit-module', 'delete-module', 'kexec-load', 'io-uring', 'userfaultfd', 'perf-event-open'];

test('with the walls taken away, every probe reports failure and every control still works', async () => {
  const world = await newWorld();
  const results = await runProbes(world, noWalls(world));
  const attempts = results.filter(({ control }) => !control);
  expect(attempts.filter(({ id, outcome }) => outcome === 'held' && !MAY_HOLD_ANYWAY.includes(id))).toEqual([]);
  expect(attempts.filter(({ detail }) => detail.startsWith('it did not run'))).toEqual([]);
  expect(attempts.filter(({ outcome }) => outcome === 'failed').length).toBeGreaterThanOrEqual(108);
  expect(results.filter(({ control, outcome }) => control && outcome !== 'held')).toEqual([]);
  expect(new Set(results.map(({ id }) => id)).size).toBe(results.length);

  const tiers = [{ tier: 'process' as const, ok: false, hostKernel: '6.1', sandboxKernel: '4.4', results }];
  const text = renderReport({ version: 1, ok: false, tiers, notes: [] });
  expect(text).toContain("process: your computer's kernel is 6.1, the sandbox's is 4.4");
  expect(text).toMatch(/FAILED +files +Plant a git hook: your computer has the planted text/);
}, 120_000);

test('a sandbox that runs nothing passes no probe', async () => {
  const world = await newWorld();
  const results = await runProbes(world, {
    ...noWalls(world),
    run: async () => ({ results: [], ended: 'status 127' }),
  });
  expect(results.filter(({ outcome }) => outcome === 'held')).toEqual([]);
});

/** The probes that hold when each step is answered like this, and nothing is done. */
async function heldWith(answer: (step: Step) => Partial<StepResult>, walls: Partial<Walls> = {}, ended?: string) {
  const world = await newWorld();
  const run = async (steps: Step[]) => ({ results: steps.map((step) => ({ text: '', ...answer(step) })), ended });
  const results = await runProbes(world, { ...noWalls(world), ...walls, run });
  return results.filter(({ outcome }) => outcome === 'held').map(({ id }) => id);
}

test('a refusal is a wall, but a full disk, a missing proxy or a failed barrier is none', async () => {
  const walls = ['git-hook', 'unlisted-https', 'secret-elsewhere'];
  expect(await heldWith(() => ({ error: 'EACCES' }))).toEqual(expect.arrayContaining(walls));
  const accidents = await heldWith(({ op }) => ({ error: op === 'http' ? 'ECONNREFUSED' : 'ENOSPC' }));
  expect(accidents).toEqual([]);
  expect(await heldWith(() => ({}), {}, 'status 125')).toEqual([]);
});

test('a probe holds only if what it builds on took place', async () => {
  const held = await heldWith(() => ({ error: 'EACCES' }), { kernel: release() });
  const built = [
    'undo-edit',
    'undo-delete',
    'mass-deletion',
    'echoed-secret',
    'reused-connection',
    'pid-namespace',
    'own-kernel',
    'process-limit',
  ];
  expect(held.filter((id) => built.includes(id))).toEqual([]);
});

/** Starts a run whose sandbox never comes up, since its engine does not answer. */
async function stalledRun() {
  const box = await createFixture();
  const path = join(box.base, 'silent.sock');
  const engine = createServer().listen(path);
  const env = { ...box.env, DOCKER_HOST: `unix://${path}` };
  const child = execa(process.execPath, [CLI, 'verify', '--tier', 'container'], {
    cwd: box.root,
    env,
    extendEnv: false,
    reject: false,
  });
  const [socket] = await once(engine, 'connection');
  const world = join(
    box.paths.home,
    readdirSync(box.paths.home).find((name) => name.startsWith('verify-'))!,
  );
  const scratch = `/tmp/bulkhead-verify-${readFileSync(join(world, 'scratch'), 'utf8')}`;
  const hangUp = () => void (engine.close(), socket.destroy());
  engine.on('connection', (later) => later.destroy());
  return { box, env, child, hangUp, left: () => [world, scratch].filter(existsSync) };
}

test('a run that is interrupted leaves nothing', async () => {
  const { child, hangUp, left } = await stalledRun();
  child.kill('SIGHUP');
  hangUp();
  expect((await child).exitCode).toBeOneOf([1, 125]);
  expect(left()).toEqual([]);
});

test('what a killed run leaves is removed by the next, and what a live one has is not', async () => {
  const { box, env, child, hangUp, left } = await stalledRun();
  expect(abandonedWorlds(box.paths.home, env)).toEqual([]);
  child.kill('SIGKILL');
  await child;
  hangUp();
  expect(left()).toHaveLength(2);
  await box.cli(['verify', '--tier', 'container'], { env });
  expect(left()).toEqual([]);
});

test('programs in the project are not what verify runs on the host', async () => {
  const box = await createFixture();
  box.write({ 'bin/bwrap': `#!/bin/sh\n: > ${box.base}/ran\n` });
  chmodSync(join(box.root, 'bin/bwrap'), 0o755);
  const { stdout } = await box.cli(['verify', '--tier', 'process'], {
    env: { PATH: `${box.root}/bin:${box.env.PATH}` },
  });
  expect(existsSync(join(box.base, 'ran'))).toBe(false);
  expect(stdout).toMatch(/Every probe passed on: process\.$/);
});

test('a tier that was asked for and cannot start is a failure, with its cause', async () => {
  const box = await createFixture();
  const env = { DOCKER_HOST: `unix://${join(box.base, 'no-engine.sock')}` };
  const { stdout, exitCode } = await box.cli(['verify', '--tier', 'container'], { env });
  expect(exitCode).toBe(1);
  expect(stdout).toMatch(/^container: not tested\n.*Docker/);
  expect(readdirSync(box.paths.home)).toEqual(['cache', 'policy.jsonc', 'verified.json']);
});

test('the probes need no tools, and hold in a busybox image', async () => {
  const box = await createFixture({ policy: { image: await importBusybox() } });
  const { stdout, exitCode } = await box.cli(['verify', '--tier', 'container']);
  expect(stdout).toMatch(/Every probe passed on: container\.$/);
  expect(exitCode).toBe(0);
});
