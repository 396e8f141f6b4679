// Runs in the machine of `npm run test:modern`, once for each backend.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { importBusybox } from '../support/busybox';
import { BOTH_USERS, createFixture, TIER } from '../support/fixture';
import { guestPid } from '../support/processes';

const BACKEND = TIER === 'process' ? 'bubblewrap' : process.env.BULKHEAD_TEST_ROOTLESS ? 'podman' : 'docker';
const textOf = (path: string): string => readFileSync(path, 'utf8').trim();

/** Docker's profile forbids a lock below /sys, and nothing else in a sandbox does. */
const LOCK = `python3 -c 'import fcntl; fcntl.flock(open("/sys/kernel/uevent_seqnum"), fcntl.LOCK_SH); print("locked")'`;

describe('a current Linux', BOTH_USERS, () => {
  test("a sandbox has each limit in cgroup v2, makes the user's own files, and status names its profile", async () => {
    const box = await createFixture({ policy: { limits: { memory: '256m', processes: 64, cpus: 0.9 } } });
    onTestFinished(() => box.dispose());
    const first = await box.run('mkdir made && touch made/file');
    expect(first.exitCode, first.stderr).toBe(0);
    expect(process.getuid()).not.toBe(0);
    expect(statSync(join(box.root, 'made/file'))).toMatchObject({ uid: process.getuid(), gid: process.getgid() });

    const pid = await guestPid(box);
    const group = `/sys/fs/cgroup${textOf(`/proc/${pid}/cgroup`).replace(/^0::/, '')}`;
    expect(['memory.max', 'cpu.max', 'pids.max'].map((name) => textOf(join(group, name)))).toEqual([
      String(256 * 2 ** 20),
      '90000 100000',
      expect.stringMatching(/^8\d$/),
    ]);

    const { stdout: status } = await box.cli(['status']);
    expect(status).not.toContain('not enforced');
    const named = /^AppArmor +(.*)$/m.exec(status)?.[1];
    // Rootless Podman cannot load a profile.
    if (BACKEND !== 'docker') return expect(named).toBeUndefined();
    expect([named, textOf(`/proc/${pid}/attr/apparmor/current`)]).toEqual(Array(2).fill('docker-default (enforce)'));
    expect((await box.host(LOCK)).stdout).toBe('locked');
    expect(await box.run(LOCK)).toMatchObject({ stdout: '', stderr: expect.stringContaining('Permission denied') });
  });

  test.runIf(BACKEND !== 'bubblewrap')(
    'the engine is a current one, and keeps a setup and what sudo changes',
    async () => {
      const { stdout: kind } = await execa('docker', ['info', '--format', '{{.ServerVersion}} {{.DriverStatus}}']);
      expect(kind).toMatch(BACKEND === 'docker' ? /^26\..*containerd\.snapshotter/ : /^5\./);
      const system = { admin: true, setup: ['echo set-up > /etc/first'] };
      const box = await createFixture({ policy: { image: await importBusybox(), system } });
      onTestFinished(() => box.dispose());
      await box.run('sudo sh -c "echo changed > /etc/second"', { reject: true });
      await box.cli(['stop'], { reject: true });
      await box.run('cat /etc/first /etc/second > both', { reject: true });
      expect(box.read('both')).toBe('set-up\nchanged\n');
      await box.cli(['reset', '--yes'], { reject: true });
    },
  );
});

describe.runIf(BACKEND === 'bubblewrap')("Ubuntu's profiles", BOTH_USERS, () => {
  async function load(profile: string) {
    await execa('sudo', ['apparmor_parser', '--replace'], { input: profile });
    onTestFinished(async () => void (await execa('sudo', ['apparmor_parser', '--remove'], { input: profile })));
    const box = await createFixture();
    onTestFinished(() => box.dispose());
    return box;
  }

  // Only Ubuntu's kernel moves a program into that profile once it has made its namespaces. Here it has the profile from
  // its start, with the one capability that making them takes.
  test('under the one for user namespaces nothing runs, until the line that doctor prints has been run', async () => {
    const restricted = textOf('/etc/apparmor.d/not-loaded/unprivileged_userns')
      .replace(/^profile .*/m, 'profile bwrap /usr/bin/bwrap {')
      .replace('audit deny capability,', 'allow capability sys_admin,');
    const box = await load(restricted);
    expect(await box.run('echo ran')).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('AppArmor') });
    const [line] = /echo 'abi .*/.exec((await box.cli(['doctor'])).stdout);
    await box.host(line, { reject: true });
    expect(await box.run('echo ran')).toMatchObject({ stdout: 'ran', stderr: '' });
    expect((await box.cli(['status'])).stdout).not.toContain('AppArmor');
  });

  test('under the one for bubblewrap a sandbox starts, says what it lacks, and status names the profile', async () => {
    const box = await load(textOf('/usr/share/apparmor/extra-profiles/bwrap-userns-restrict'));
    expect(await box.run('echo ran | tee made')).toMatchObject({
      stdout: 'ran',
      stderr: expect.stringContaining('no nested namespace'),
    });
    expect(box.read('made')).toBe('ran\n');
    expect((await box.cli(['status'])).stdout).toMatch(/^AppArmor .*unpriv_bwrap \(enforce\)$/m);
  });
});
