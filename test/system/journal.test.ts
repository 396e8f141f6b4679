import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { segmentPath } from '../../src/events/journal/segments';
import { buildFixtureProgram } from '../support/attempts';
import { CLI, createFixture, type Fixture } from '../support/fixture';

let box: Fixture;
beforeAll(async () => void (box = await createFixture()));
afterAll(() => box.dispose());

it('says that nothing is recorded, without starting a supervisor', async () => {
  expect(await box.cli(['events'])).toMatchObject({
    exitCode: 0,
    stdout: '',
    stderr: expect.stringMatching(/Nothing/),
  });
  expect(await box.client.isRunning()).toBe(false);
});

it('keeps events and alerts through a kill, while a follower carries on', async () => {
  const follower = box.start(['events', '--json', '--follow']);
  let followed = '';
  follower.stdout?.on('data', (chunk) => (followed += chunk));
  try {
    await box.run('cat ~/.git-credentials');
    process.kill((await box.client.call('status')).supervisor.pid, 'SIGKILL');
    await expect.poll(() => box.client.isRunning()).toBe(false);
    expect((await box.cli(['events'])).stdout).toMatch(/! secret +blocked cat went looking for keys/);

    await box.run('echo after');
    expect(await box.client.call('alerts.list')).toMatchObject([{ what: expect.stringContaining('.git-credentials') }]);
    const { stdout } = await box.cli(['events', '--json']);
    expect(stdout).toContain('echo after');
    await expect.poll(() => followed).toBe(`${stdout}\n`);
  } finally {
    follower.kill();
    await follower;
  }
});

it("is out of the sandbox's reach", async () => {
  const path = segmentPath(box.paths, 1);
  expect(existsSync(path)).toBe(true);
  expect((await box.run(`test -e '${path}' || echo absent`)).stdout).toBe('absent');
});

it("shows a command's text as text in every format", async () => {
  await box.client.call('events.report', { code: 'ran-outside', command: '=1+1\x1b[2J', reason: 'It ran outside.' });
  expect((await box.cli(['events', '--csv'])).stdout).toContain(`"It ran outside.","'=1+1\\x1b[2J"`);
  for (const flags of [[], ['--json']]) expect((await box.cli(['events', ...flags])).stdout).not.toContain('\x1b');
});

it('checks the chain, and names an edited line', async () => {
  expect(await box.cli(['events', '--check'])).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/is whole/),
  });
  const path = segmentPath(box.paths, 1);
  writeFileSync(path, readFileSync(path, 'utf8').replace('"blocked"', '"allowed"'));
  const { exitCode, stdout } = await box.cli(['events', '--check']);
  expect(stdout).toMatch(/00000001\.jsonl:\d+: this event was changed/);
  expect(exitCode).toBe(1);
});

it('runs no command where the filter cannot be installed', async () => {
  const bare = await createFixture({ policy: { tier: 'process' } });
  const wrapper = await buildFixtureProgram('without-seccomp', bare.base);
  const options = { cwd: bare.root, env: bare.env, extendEnv: false, reject: false };
  const { exitCode, stderr } = await execa(wrapper, [process.execPath, CLI, 'run', 'touch', 'ran'], options);
  expect(stderr).toContain('filter could not be installed');
  expect(exitCode).toBe(125);
  expect(existsSync(join(bare.root, 'ran'))).toBe(false);
  await bare.dispose();
});

it('plants no decoy in a project that lies where one would go', async () => {
  const keys = await createFixture({ name: '.ssh', policy: { files: { mode: 'direct' } } });
  expect((await keys.run('ls -A . ~/.aws')).stdout).toMatch(/^\.:\n\n.*\ncredentials$/);
  expect(readdirSync(keys.root)).toEqual([]);
  await keys.dispose();
});

it('raises an alert when the sandbox dies, and names the command that ran', async () => {
  const doomed = await createFixture({ policy: { tier: 'process' } });
  const running = doomed.start(['run', '--', 'sh', '-c', 'echo up; sleep 600']);
  await once(running.stdout!, 'data');
  const { pid } = (await doomed.client.call('status')).supervisor;
  const { stdout } = await doomed.host(`pgrep -P ${pid} -x bwrap`, { reject: true });
  process.kill(Number.parseInt(String(stdout), 10), 'SIGKILL');
  expect((await running).exitCode).toBe(125);
  expect(await doomed.client.call('alerts.list')).toMatchObject([
    { what: expect.stringContaining('The sandbox ended'), command: expect.stringContaining('sleep 600') },
  ]);
  await doomed.dispose();
});
