import { existsSync } from 'node:fs';
import { execa } from 'execa';
import { describe, test, type TestContext } from 'vitest';
import { startDocker } from '../../scripts/testbed/docker';
import { statFields } from '../../src/base/programs';
import { createFixture, type Fixture } from '../support/fixture';
import { containersOf, guestPid, printed } from '../support/processes';

/** A fifth of each bound, for the client that meets a hang. The others keep theirs, since the machine may be loaded. */
const HASTY = { env: { BULKHEAD_PATIENCE: '6' } };
const SLOW = { timeout: 240_000 };
const SOON = { timeout: 60_000 };

const isGone = (pid: number): boolean => (statFields(pid)?.[0] ?? 'Z') === 'Z';

function freeze(pid: number, { onTestFinished }: TestContext): () => void {
  const thaw = (): void => void (isGone(pid) || process.kill(pid, 'SIGCONT'));
  process.kill(pid, 'SIGSTOP');
  onTestFinished(thaw);
  return thaw;
}

/** The supervisor takes its bounds from the client that starts it. */
async function running({ policy = {}, env = {}, hasty = false } = {}) {
  const box = await createFixture({ policy: { tier: 'process', ...policy }, env });
  await box.run('echo kept > ~/note', { reject: true, ...(hasty && HASTY) });
  return { box, guest: await guestPid(box), supervisor: (await box.client.call('status')).supervisor.pid };
}

async function sleeper(box: Fixture, options = {}) {
  const child = box.start(['run', 'sh', '-c', 'echo ready; sleep 600'], options);
  await printed(child, 'ready');
  return { child };
}

describe.concurrent('a process that hangs', () => {
  test('a suspended supervisor is named by every client, and a stop ends it', SLOW, async (context) => {
    const { expect } = context;
    const { box, guest, supervisor } = await running();
    const [waiting, signalled] = await Promise.all([sleeper(box, HASTY), sleeper(box, HASTY)]);
    freeze(supervisor, context);
    signalled.child.kill('SIGTERM');
    const [run, status, doctor] = await Promise.all(
      [['run', 'touch', 'late'], ['status'], ['doctor']].map((args) => box.cli(args, HASTY)),
    );
    const named = `(process ${supervisor}) is suspended, and has not answered for`;
    for (const result of [run, status, await waiting.child])
      expect(result).toMatchObject({ exitCode: 125, stderr: expect.stringContaining(`${named} 6 seconds`) });
    expect(await signalled.child).toMatchObject({ exitCode: 143, stderr: expect.stringContaining(named) });
    expect(doctor).toMatchObject({ exitCode: 1, stdout: expect.stringContaining(named) });

    expect(await box.cli(['stop'])).toMatchObject({ exitCode: 0, stderr: '' });
    expect(isGone(guest)).toBe(true);
    expect(box.events().filter(({ command }) => JSON.stringify(command ?? '').includes('touch'))).toEqual([]);
    expect((await box.run('cat ~/note; ls')).stdout).toBe('kept');
  });

  test('a supervisor that freezes while it stops is killed', SLOW, async (context) => {
    const { expect } = context;
    const { box, guest, supervisor } = await running();
    const { child } = await sleeper(box);
    // The stop then waits for the command, which leaves time to freeze the supervisor.
    freeze(guest, context);
    const stop = box.cli(['stop'], { env: { BULKHEAD_PATIENCE: '15' } });
    await expect.poll(() => existsSync(box.paths.socket), SOON).toBe(false);
    freeze(supervisor, context);
    expect((await stop).stderr).toContain('had not stopped after 10 seconds, so it was killed');
    await expect.poll(() => [guest, supervisor].every(isGone), SOON).toBe(true);
    expect((await child).exitCode).toBe(125);
    expect((await box.run('cat ~/note')).stdout).toBe('kept');
  });

  test('a quiet command, and a sleep of all three processes, are no hang', SLOW, async (context) => {
    const { box, guest, supervisor } = await running({ hasty: true });
    const child = box.start(['run', 'sh', '-c', 'echo ready; sleep 21; echo done'], HASTY);
    await printed(child, 'ready');
    const thaws = [child.pid, supervisor, guest].map((pid) => freeze(pid, context));
    // Longer than the sandbox's bound, and what is left of the command is longer than the supervisor's.
    await execa('sleep', ['13']);
    thaws.forEach((thaw) => thaw());
    context.expect(await child).toMatchObject({ exitCode: 0, stdout: 'ready\ndone' });
  });

  test('a frozen sandbox is reported and then ended', SLOW, async (context) => {
    const { expect } = context;
    const { box, guest } = await running({ hasty: true });
    const { child } = await sleeper(box);
    freeze(guest, context);
    const doctor = box.cli(['doctor'], { env: { BULKHEAD_PATIENCE: '1' } });
    const { exitCode, stderr } = await child;
    expect(exitCode).toBe(125);
    expect(stderr).toMatch(/has not answered for 3 seconds[^]*ended: it did not answer for 12 seconds/);
    expect(await doctor).toMatchObject({ exitCode: 1, stdout: expect.stringContaining('has not answered') });
    expect((await box.run('cat ~/note')).stdout).toBe('kept');
    expect(isGone(guest)).toBe(true);
  });

  test.for(['before', 'during'])(
    'the time limit holds in a sandbox that froze %s the command',
    SLOW,
    async (when, context) => {
      const { box, guest } = await running({ hasty: true });
      box.setPolicy({ tier: 'process', limits: { timeout: '3s' } });
      await box.run('true');
      if (when === 'before') freeze(guest, context);
      const child = box.start(['run', 'sh', '-c', 'echo ready; sleep 600']);
      if (when === 'during') await printed(child, 'ready').then(() => freeze(guest, context));
      const { exitCode, stderr } = await child;
      context
        .expect({ exitCode, stderr })
        .toEqual({ exitCode: 124, stderr: context.expect.stringContaining('time limit') });
      await context.expect.poll(() => isGone(guest), SOON).toBe(true);
    },
  );

  test('with a frozen Docker, a signal ends the client and a stop ends the sandbox', SLOW, async (context) => {
    const { expect } = context;
    const docker = await startDocker({ withRunsc: false });
    context.onTestFinished(() => docker.stop());
    const env = { DOCKER_HOST: docker.host };
    const { box, guest } = await running({ policy: { tier: 'container' }, env, hasty: true });
    const { child } = await sleeper(box);
    const thaw = freeze(docker.pid(), context);
    child.kill('SIGTERM');
    expect(await child).toMatchObject({ exitCode: 143, stderr: expect.stringContaining('has not answered') });
    expect(await box.cli(['stop'])).toMatchObject({ exitCode: 0 });
    await expect.poll(() => isGone(guest), SOON).toBe(true);
    expect(await box.run('true', { env: { BULKHEAD_PATIENCE: '3' } })).toMatchObject({
      exitCode: 125,
      stderr: expect.stringContaining('Docker did not answer'),
    });

    await box.cli(['stop']);
    thaw();
    expect((await box.run('cat ~/note')).stdout).toBe('kept');
    expect(await containersOf(box)).toHaveLength(1);
    await box.dispose();
  });

  test('a stop removes a gVisor sandbox that Docker has paused', SLOW, async ({ expect }) => {
    const box = await createFixture({ policy: { tier: 'gvisor' } });
    await box.run('true', { reject: true });
    await execa('docker', ['pause', ...(await containersOf(box))], { env: box.env });
    expect((await box.cli(['stop'], { env: { BULKHEAD_PATIENCE: '120' } })).exitCode).toBe(0);
    expect(await containersOf(box)).toEqual([]);
  });
});
