import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmdirSync, statfsSync, statSync } from 'node:fs';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { workspacePaths } from '../../src/base/paths';
import { statePath } from '../../src/base/stored';
import { SupervisorClient } from '../../src/control/client';
import { createFixture, type Fixture } from '../support/fixture';

const MB = 1024 ** 2;
const disk = mkdtempSync('/tmp/bh-disk-');
const free = () => statfsSync(disk).bavail * statfsSync(disk).bsize;
let box: Fixture;

// The lane has a mount namespace of its own.
beforeAll(async () => {
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=96m', 'tmpfs', disk]);
  mkdirSync(`${disk}/state`, { mode: 0o700 });
  box = await createFixture({ files: { file: 'intact\n' }, env: { BULKHEAD_HOME: `${disk}/state` } });
  await box.host(`cp ${box.paths.home}/policy.jsonc ${disk}/state`);
});

afterAll(async () => {
  await box.host(`rm -f ${disk}/filler`);
  await stop();
  await box.dispose();
  execFileSync('umount', ['-l', disk]);
  rmdirSync(disk);
});

async function stop() {
  const paths = workspacePaths(box.root, `${disk}/state`);
  const client = new SupervisorClient(paths, () => ({ env: box.env }));
  if (await client.isRunning()) await client.call('stop', { exit: true });
  await vi.waitUntil(() => !existsSync(statePath(paths, 'supervisorLock')), 30_000);
}

it('lands a sparse file that is larger than the disk', async () => {
  expect(await box.run('truncate -s 128M x')).toMatchObject({ exitCode: 0 });
  expect(statSync(`${box.root}/x`)).toMatchObject({ size: 128 * MB, blocks: 0 });
  await box.host('rm x');
});

it('refuses a huge one once, and runs later commands', async () => {
  const { exitCode, stderr } = await box.run('truncate -s 4G y');
  expect([exitCode, stderr]).toEqual([125, expect.stringContaining('too full for y')]);
  expect(await box.run('true')).toMatchObject({ exitCode: 0, stderr: '' });
  expect(await box.run('rm y')).toMatchObject({ exitCode: 0, stderr: '' });
});

it('refuses a file that cannot cross once, lands the rest, and lands it too when there is room', async () => {
  await box.host(`head -c 30M /dev/zero > ${disk}/filler`);
  const refused = await box.run('head -c 30M /dev/zero > big; echo small > small');
  expect(refused).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('too full for big') });
  expect(await box.run('echo later > later')).toMatchObject({ exitCode: 0, stderr: '' });
  expect((await box.host('ls')).stdout).toBe('file\nlater\nsmall');
  await box.host(`rm ${disk}/filler`);
  await box.run('true');
  expect(statSync(`${box.root}/big`).size).toBe(30 * MB);
  await box.host('rm big');
});

it("leaves out a file of the host's that does not fit, and runs the command", async () => {
  await box.host('head -c 100M /dev/zero > ../huge; mv ../huge .');
  const { stdout, stderr } = await box.run('ls huge 2>/dev/null || echo absent');
  expect([stdout, stderr]).toEqual(['absent', expect.stringContaining('huge could not be written in the sandbox')]);
  await box.host('rm huge');
});

it('stops a command that is filling the disk, and starts again to clean up', async () => {
  await box.run('head -c 76M /dev/zero > ~/junk');
  const stopped = await box.run('while head -c 200K /dev/zero >> ~/junk; do sleep 0.03; done');
  expect(stopped).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('is nearly full') });
  expect(free()).toBeGreaterThan(0);
  expect(await box.run('echo ran')).toMatchObject({ exitCode: 0, stdout: 'ran' });
});

it('starts on a disk that is full to the last byte', async () => {
  await stop();
  await box.host(`cat /dev/zero > ${disk}/filler`);
  expect(free()).toBe(0);
  const { exitCode, stdout, stderr } = await box.run('rm ~/junk; cat file');
  expect([exitCode, stdout], String(stderr)).toEqual([0, 'intact']);
  expect(free()).toBeGreaterThan(60 * MB);
});
