import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { Link } from '../../src/tiers/ssh-host/link';
import * as scripts from '../../src/tiers/ssh-host/scripts';
import { CLI, createFixture, disposeFixtures, type Fixture, type FixtureOptions } from '../support/fixture';
import { startStandInHost, type LocalHost } from '../support/microvm/local-host';
import { Relay } from '../support/microvm/relay';
import { writeSmallRoot } from '../support/microvm/small-root';
import { makeKey, onHost } from '../support/microvm/ssh';

// The tests share one host, which the first sets up.
let host: LocalHost;

function boxOn(on: LocalHost, { policy, env, ...options }: FixtureOptions = {}): Promise<Fixture> {
  return createFixture({
    ...options,
    policy: { tier: 'microvm', microvm: { host: on.target }, ...policy },
    env: { ...on.env, ...env },
  });
}

/** Gives the fixture an SSH configuration of its own, in which `lines` come first. */
function configure(box: Fixture, lines: string[]): void {
  const path = join(box.base, 'ssh_config');
  writeFileSync(path, `${lines.join('\n')}\n${readFileSync(join(host.folder, 'config'), 'utf8')}`);
  box.env.BULKHEAD_SSH_CONFIG = path;
}

const remote = async (line: string, on = host): Promise<string> => (await onHost(on, `cd ${on.home}; ${line}`)).stdout;

beforeAll(async () => {
  host = await startStandInHost({ diskSize: '800m' });
});
afterEach(disposeFixtures);
afterAll(() => host.stop());

describe('a new host', () => {
  it('is checked, set up, named in the policy and used', async () => {
    const box = await createFixture({ policy: { tier: 'microvm' }, env: host.env });
    expect(await box.run('true')).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('no host') });
    const before = await box.cli(['host', 'check', host.target]);
    expect(before.exitCode).toBe(1);
    expect(String(before.stdout).match(/(?<=^missing +)\w+/gm)).toEqual(['Firecracker', 'Guest', 'Root']);

    const setup = await box.cli(['host', 'setup', host.target, ...host.setupFlags]);
    expect(setup, String(setup.stderr)).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/ok +Trial/) });
    expect((await box.run('echo inside')).stdout).toBe('inside');

    const files = await remote('ls -i */*/*');
    expect((await box.cli(['host', 'setup', host.target])).exitCode).toBe(0);
    expect((await remote('ls -i */*/*')).replace(/^run.*/gm, '')).toBe(files.replace(/^run.*/gm, ''));
    expect((await box.cli(['host', 'check', host.target])).exitCode).toBe(0);
  });

  it('takes a download only if its checksum is right', async () => {
    const kernel = gzipSync('\x7fELF'.padEnd(2048) + readFileSync(__filename, 'latin1'));
    const server = createServer((_request, response) => response.end(kernel)).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const box = await boxOn(host, { env: { BULKHEAD_FIRECRACKER_MIRROR: url } });
    const setup = (...flags: string[]) => box.cli(['host', 'setup', host.target, ...flags]);

    const kernelWith = (sum: string) => setup('--kernel', `${url}/vmlinuz`, '--kernel-sha256', sum);
    expect((await kernelWith('0'.repeat(64))).stderr).toContain("the download's checksum is not 0000");
    expect((await kernelWith(createHash('sha256').update(kernel).digest('hex'))).stdout).toMatch(
      /Guest kernel +vmlinuz/,
    );

    await remote('mv firecracker aside');
    const { stderr } = await setup();
    await remote('mv aside firecracker');
    expect(stderr).toMatch(/install Firecracker .* checksum is not [\da-f]{64}/);
    server.close();
  });

  it("unpacks a release's archive, and takes an ext4 image and the host's own tools as roots", async () => {
    const pack =
      'mkdir release; for n in firecracker jailer; do cp $n release/$n-v9; done; tar -czf release.tgz release';
    await execa('sh', ['-ec', pack], { cwd: host.folder });
    const archive = join(host.folder, 'release.tgz');
    const sum = createHash('sha256').update(readFileSync(archive)).digest('hex');
    await Link.with(host.target, { env: { ...process.env, ...host.env } }, async (link) => {
      expect(await link.run(scripts.INSTALL_FIRECRACKER, [`file://${archive}`, sum, 'v9'])).toMatch(
        /^1\.16.*\nfirecracker.*\njailer$/,
      );

      await remote(`cd ${host.folder}; install -Dm644 /dev/null tools/public; install -m600 /dev/null tools/private`);
      const made = await link.run(scripts.CONVERT_SYSTEM, ['roots/', `${host.folder.slice(1)}/tools`]);
      const adopted = await link.run(scripts.ADOPT_EXT4, [`${made}/root.img`]);
      const listing = await remote(`/sbin/debugfs -R 'ls ${host.folder}/tools' ${adopted}/root.img`);
      expect(listing.match(/public|private/g)).toEqual(['public']);
    });
  });

  it('knows a Firecracker that is linked dynamically, and a program that is none', async () => {
    const source = '#include <stdio.h>\nint main(void) { puts("Firecracker v1.16.1"); }';
    await execa('gcc', ['-x', 'c', '-o', join(host.folder, 'dynamic'), '-'], { input: source });
    await Link.with(host.target, { env: { ...process.env, ...host.env } }, async (link) => {
      expect(await link.run(scripts.INSTALL_FIRECRACKER, [join(host.folder, 'dynamic')])).toMatch(/\ndynamic$/);
      await expect(link.run(scripts.INSTALL_FIRECRACKER, ['/bin/true'])).rejects.toThrow('is not Firecracker');
    });
  });

  it('needs no SSH when it is this machine', async () => {
    const cli = `BULKHEAD_HOME=${host.folder}/state BULKHEAD_SSH_CONFIG=/absent ${process.execPath} ${CLI}`;
    const lines = [
      `mkdir ${host.folder}/project && cd ${host.folder}/project`,
      `${cli} host setup local >/dev/null`,
      `${cli} run --tier microvm -- hostname`,
      `${cli} stop >/dev/null`,
    ];
    expect(await remote(lines.join(' && '))).toBe('bulkhead');
  });

  it('names a lack of KVM', async () => {
    const bare = await startStandInHost({ kvm: false });
    const box = await boxOn(bare);
    const [check, run] = await Promise.all([box.cli(['host', 'check', bare.target]), box.run('touch ran')]);
    await bare.stop();
    expect(check.stdout).toMatch(/missing +KVM +builder has no KVM/);
    expect(run).toMatchObject({ exitCode: 125, stderr: expect.stringMatching(/no KVM[^]*nested virtualisation/) });
  });
});

describe('SSH', () => {
  it('shows an unknown host key, and trusts only the one that was accepted', async () => {
    const box = await boxOn(host);
    configure(box, [`UserKnownHostsFile ${box.base}/known_hosts`, 'StrictHostKeyChecking no']);
    const fingerprint =
      (await execa('ssh-keygen', ['-lf', join(host.folder, 'host_key.pub')])).stdout.split(' ')[1] ?? '';
    const setup = (...flags: string[]) => box.cli(['host', 'setup', host.target, ...flags]);
    expect((await setup()).stderr).toContain(`unknown ssh-ed25519 key, ${fingerprint}`);
    expect((await setup('--fingerprint', 'SHA256:other')).stderr).toContain('not the fingerprint that you gave');
    expect(await box.run('true')).toMatchObject({ exitCode: 125, stderr: expect.stringContaining('not known yet') });
    expect((await setup('--fingerprint', fingerprint)).exitCode).toBe(0);
    expect((await box.run('true')).exitCode).toBe(0);
  });

  it('is named when it is missing', async () => {
    const box = await boxOn(host, { env: { PATH: '/absent' } });
    expect((await box.cli(['host', 'check', host.target])).stdout).toContain('There is no `ssh`');
    expect((await box.cli(['host', 'setup', host.target])).stderr).toContain('There is no `ssh`');
  });

  it('stops at a wrong host key, even with another host to try', async () => {
    const box = await boxOn(host, { policy: { microvm: { host: ['changed', host.target] } } });
    writeFileSync(`${box.base}/known_hosts`, `test-host ${await makeKey(`${box.base}/other`)}\n`);
    configure(box, [
      'Host changed',
      `Port ${host.port}`,
      `UserKnownHostsFile ${box.base}/known_hosts`,
      'StrictHostKeyChecking no',
    ]);
    const refused = {
      exitCode: 125,
      stderr: expect.stringContaining('host key of changed is not the one that you trusted'),
    };
    expect(await box.run('true')).toMatchObject(refused);
    expect(await box.cli(['host', 'setup', 'changed'])).toMatchObject(refused);
  });

  it('tells an unknown jump host from an unknown host', async () => {
    const box = await boxOn(host);
    const strict = ['UserKnownHostsFile /dev/null', 'StrictHostKeyChecking yes'];
    configure(box, ['Host behind', `Port ${host.port}`, 'ProxyJump builder', 'Host builder', ...strict]);
    expect((await box.cli(['host', 'setup', 'behind'])).stderr).toContain('jump host on the way to behind');
  });

  it('goes through a jump host, and sends no secret along', async () => {
    const secrets = { TOKEN: { from: 'env:DUMMY_TOKEN', hosts: ['api.example.test'] } };
    const box = await boxOn(host, {
      policy: { secrets, microvm: { host: 'behind' } },
      env: { DUMMY_TOKEN: 'dummy-secret-value', DUMMY_PLAIN: 'dummy-plain-value' },
    });
    configure(box, ['Host behind', `Port ${host.port}`, 'ProxyJump builder', 'SendEnv DUMMY_*', 'SessionType none']);
    expect((await box.run('env | tee ~/env; sync')).stdout).toMatch(/^TOKEN=/m);
    const found = await remote('cat /proc/[0-9]*/environ | grep -aoE "dummy-\\w+-value" | sort -u');
    expect(found).toBe('dummy-plain-value');
  });
});

describe('a workspace', () => {
  it.each([
    [{ mode: 'direct' }, 'no `direct` mode'],
    [{ read: ['/usr/share'] }, '`files.read`'],
  ])('refuses files: %j with a reason', async (files, reason) => {
    const box = await boxOn(host, { policy: { files } });
    expect(await box.run('true')).toMatchObject({ exitCode: 125, stderr: expect.stringContaining(reason) });
  });

  it('stops before the disk is full, says so, and keeps its files', async () => {
    const box = await boxOn(host, { files: { 'kept.txt': 'kept' } });
    const command = box.start([
      'run',
      '--',
      'sh',
      '-c',
      'echo home > ~/note; echo made > made.txt; echo begun; sleep 600',
    ]);
    await once(command.stdout!, 'data');
    await remote('fallocate -l $(($(df --output=avail -k . | tail -1) - 100000))K filler');
    const full = { exitCode: 125, stderr: expect.stringMatching(/disk on builder is full/) };
    expect(await command).toMatchObject(full);
    expect(await box.run('true')).toMatchObject(full);
    await remote('rm filler');
    expect((await box.run('cat ~/note made.txt kept.txt')).stdout).toBe('home\nmade\nkept');
    expect(box.read('made.txt')).toBe('made\n');
  });

  it('is seeded again when its disk is gone, and boots again when its snapshot is damaged', async () => {
    const box = await boxOn(host, { files: { 'kept.txt': 'kept' } });
    await box.run('true');
    await box.cli(['stop']);
    await remote('rm disks/*; truncate -s 3 snapshots/*/state');
    expect((await box.run('cat kept.txt')).stdout).toBe('kept');
    expect(box.read('kept.txt')).toBe('kept');

    expect(await remote('ls disks')).toContain('.img');
    expect((await box.cli(['reset', '--yes'])).exitCode).toBe(0);
    expect(await remote('ls disks')).toBe('');
  });

  it('stays where its copy is, and moves on when that host is down', async () => {
    const relays = await Promise.all([Relay.start(host.port), Relay.start(host.port)]);
    const [first, second] = relays;
    const hosts = relays.map(({ port }) => `builder:${port}`);
    const box = await boxOn(host, { policy: { microvm: { host: hosts } }, files: { 'a.txt': 'one' } });
    const fresh = async (line: string) => (await box.cli(['stop']), box.run(line));
    await box.run('echo first > ~/where');

    first.refusing = true;
    const moved = await fresh('cat a.txt; echo second > ~/where; echo two > a.txt');
    expect(moved).toMatchObject({ stdout: 'one', stderr: expect.stringContaining(`Cannot reach ${hosts[0]}`) });
    first.refusing = false;
    expect((await fresh('cat ~/where')).stdout).toBe('second');

    // The first host's copy is out of date, and must not undo the later edit.
    second.refusing = true;
    expect((await fresh('cat ~/where a.txt')).stdout).toBe('first\ntwo');
    expect(box.read('a.txt')).toBe('two\n');
    first.refusing = true;
    expect((await fresh('true')).stderr).toMatch(/Cannot reach[^]*Cannot reach/);
    for (const relay of relays) relay.close();
  });

  it("converts the policy's image once, and not when the upload is cut", async () => {
    const name = `bulkhead-microvm-test:${process.pid}`;
    const archive = join(host.folder, 'small.tar');
    await writeSmallRoot(archive);
    await execa('docker', ['import', '--change', 'ENV FROM_IMAGE=yes', archive, name]);
    rmSync(archive);
    const relay = await Relay.start(host.port);
    const box = await boxOn(host, { policy: { image: name, microvm: { host: `builder:${relay.port}` } } });
    try {
      relay.cutAfter.up = 500_000;
      expect((await box.run('true')).stderr).toContain('was lost');
      await expect.poll(() => remote('ls -d images/* run/*')).toBe('');

      expect((await box.run('echo $FROM_IMAGE; readlink /bin/sh')).stdout).toBe('yes\nbusybox');
      await box.cli(['stop']);
      relay.cutAfter.up = 500_000;
      expect((await box.run('echo again')).stdout).toBe('again');

      // With no engine here, the host's own does it, and nothing is uploaded.
      await box.cli(['stop']);
      await remote('rm -r images/*');
      configure(box, [`SetEnv DOCKER_HOST=${process.env.DOCKER_HOST}`]);
      box.env.DOCKER_HOST = 'unix:///absent';
      relay.cutAfter.up = 500_000;
      expect((await box.run('echo $FROM_IMAGE')).stdout).toBe('yes');
    } finally {
      await box.dispose();
      relay.close();
      await execa('docker', ['rmi', name]);
    }
  });
});
