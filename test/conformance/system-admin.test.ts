import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ARCHIVE_HOST, debianArchive, HAS_DEBIAN, importDebianOfArchive } from '../support/debian';
import { createFixture, ON_CLUSTER, SLOWDOWN, TIER, type Fixture } from '../support/fixture';
import { startNetwork } from '../support/network';
import { openTerminal } from '../support/terminal';

const LONG = { timeout: 600_000 * SLOWDOWN };
const IS_KEPT = TIER !== 'gvisor';

test.runIf(TIER === 'process' || ON_CLUSTER).each([{ admin: true }, { setup: ['true'] }])(
  'the process tier or a cluster refuses %o, and names both ways on',
  async (system) => {
    const box = await createFixture({ policy: { system } });
    const { exitCode, stderr } = await box.run('touch ran');
    expect(exitCode).toBe(125);
    expect(stderr).toMatch(
      ON_CLUSTER ? /in the `image`.*or remove `kubernetes`/ : /Install what you need on your computer.*or change tier/,
    );
    expect(existsSync(join(box.root, 'ran'))).toBe(false);
    await box.dispose();
  },
);

describe.runIf(TIER !== 'process' && !ON_CLUSTER && HAS_DEBIAN)('system.admin', LONG, () => {
  let box: Fixture, network: Awaited<ReturnType<typeof startNetwork>>, policy: object, other;

  beforeAll(async () => {
    network = await startNetwork();
    await network.origin(ARCHIVE_HOST, await debianArchive());
    other = await network.origin('other.test');
    policy = { image: await importDebianOfArchive(), network: { presets: ['apt'], unlisted: 'block' } };
    box = await createFixture({ env: network.env, policy, files: { 'notes.txt': 'mine\n' } });
  }, LONG.timeout);

  afterAll(async () => {
    await box.cli(['reset', '--yes']);
    await box.dispose();
    await network.close();
  }, LONG.timeout);

  test('is off by default, and the hint names the command that turns it on', async () => {
    const { stderr } = await box.run('apt-get install -y sl');
    expect(stderr).toContain('`bulkhead allow --admin`');
    expect((await box.cli(['allow', '--admin'])).exitCode).toBe(0);
    expect((await box.run('id -u; sudo id -u')).stdout).toBe(`${process.getuid?.()}\n0`);
  });

  test("a Debian package comes through the gateway from the image's own source, runs, and raises no alert", async () => {
    const install = await box.run('sudo apt-get update && sudo apt-get install -y sl');
    expect(install.exitCode, `${install.stdout}${install.stderr}`).toBe(0);
    expect(install.stderr).not.toContain('bulkhead:');
    const { stdout } = await box.run('TERM=xterm COLUMNS=10 LINES=20 /usr/games/sl -l');
    expect(stdout).toContain('(O)');
    expect(box.events().filter(({ severity }) => severity === 'serious' || severity === 'warning')).toEqual([]);
  });

  test.runIf(process.getuid?.() !== 0)('without sudo, the system stays closed, and the hint says so', async () => {
    expect((await box.run('apt-get remove -y sl')).stderr).toContain('Put `sudo` in front');
    expect((await box.run('grep CapPrm /proc/self/status')).stdout).toMatch(/\s0+$/);
  });

  test('sudo passes input, output, the status, the folder and variables, and changes user', async () => {
    const line = `cd /tmp; echo in | A=1 sudo -n B=2 sh -c 'cat; pwd; echo $A$B; exit 7'; echo $?
      sudo -u nobody id -un; sudo su nobody -s /bin/sh -c 'id -un'; sudo -s echo 'a  b'; sudo missing; echo $?`;
    const { stdout, stderr } = await box.run(line);
    expect(stdout).toBe('in\n/tmp\n12\n7\nnobody\nnobody\na  b\n1');
    expect(stderr).toContain('sudo: missing: not found');
  });

  test('in a terminal it can ask and be interrupted, and the shell goes on', async () => {
    const terminal = await openTerminal(box, ['shell']);
    onTestFinished(async () => void (await terminal.close()));
    await terminal.shows(/[$#] *\n/);
    await terminal.enter(`sudo sh -c 'echo "name"?; read n </dev/tty; echo "hello $n"; sleep 600'; echo "then $?"`);
    await terminal.shows('name?');
    await terminal.enter('ada');
    await terminal.shows('hello ada');
    await terminal.press('C-c');
    await terminal.shows('then 130');
    await terminal.enter('echo "still $((1 + 1))"');
    await terminal.shows('still 2');
  });

  test("root's processes end with their command", async () => {
    const running = box.start(['run', '--', 'sudo', 'sh', '-c', 'trap "" TERM; echo $$; exec sleep 600']);
    const pid = await new Promise((resolve) => running.stdout.once('data', (text) => resolve(String(text).trim())));
    running.kill('SIGKILL');
    await running;
    await expect.poll(async () => (await box.run(`test -e /proc/${String(pid)}`)).exitCode).toBe(1);
  });

  test("what root writes passes the gate as the user's, and nothing of root's is left outside", async () => {
    const line = `mkdir -m 700 made; echo root > made/file; cp /bin/true made/tool; chmod 6755 made/tool
      cp -p made/tool ${box.home}/tool; chmod 600 made/file; mkdir .vscode; echo {} > .vscode/tasks.json`;
    expect((await box.cli(['run', '--', 'sudo', 'sh', '-ec', line])).exitCode).toBe(0);
    expect(box.read('made/file')).toBe('root\n');
    expect(statSync(join(box.root, 'made/tool')).mode & 0o7100).toBe(0o100);
    expect(existsSync(join(box.root, '.vscode/tasks.json'))).toBe(false);
    const wrong = ['(', '!', '-uid', String(process.getuid?.()), '-o', '-type', 'f', '-perm', '/6000', ')'];
    expect((await execa('find', [box.base, ...wrong])).stdout).toBe('');
    box.write({ 'made/file': 'edited\n' });
    expect((await box.run('sudo cat made/file')).stdout).toBe('edited');
  });

  test('a source that root adds is not followed, even after a restart', async () => {
    const add = `echo 'deb [trusted=yes] https://other.test/debian /' | sudo tee /etc/apt/sources.list.d/other.list`;
    await box.run(add);
    // The next start must bring a guest of its own.
    await box.run(`sudo sh -c 'rm /.bulkhead/guest && cp /bin/false /.bulkhead/guest'`);
    await box.cli(['stop']);
    expect((await box.run('touch /run/bulkhead/a /tmp/a')).exitCode).toBe(0);
    expect((await box.run(`${add}; sudo apt-get update`)).stderr).toContain('other.test is not on the allow list');
    expect(other.connections).toBe(0);
  });

  test('status says whether installs outlast a stop, and they do just that, even under other settings', async () => {
    expect((await box.cli(['status'])).stdout).toContain(IS_KEPT ? 'is kept until' : 'is gone when the sandbox stops');
    const isThere = async () => (await box.run('test -e /usr/games/sl')).exitCode;
    expect(await isThere()).toBe(IS_KEPT ? 0 : 1);
    box.setPolicy({ ...policy, limits: { processes: 500 } });
    expect(await isThere()).toBe(IS_KEPT ? 0 : 1);
  });

  test.runIf(IS_KEPT)('a killed supervisor loses no install', async () => {
    await box.run('sudo touch /usr/late && sync');
    process.kill((await box.client.call('status')).supervisor.pid, 'SIGKILL');
    await expect.poll(() => box.client.isRunning()).toBe(false);
    expect((await box.run('ls /usr/late')).stdout).toBe('/usr/late');
  });

  test.runIf(TIER !== 'microvm')("a volume that Podman would have given to root is the user's again", async () => {
    await box.run('sudo chown 0:0 . ~', { reject: true });
    await box.cli(['stop'], { reject: true });
    expect((await box.run('stat -c %u . ~')).stdout).toBe(`${process.getuid()}\n${process.getuid()}`);
  });

  test('no folder of the computer is mounted for root', async () => {
    expect((await box.cli(['allow', '--share', 'made'])).exitCode).not.toBe(0);
    box.setPolicy({ ...policy, files: { mode: 'direct' } });
    expect((await box.run('true')).stderr).toContain('root in the sandbox must not reach');
    box.setPolicy(policy);
  });

  test('reset clears what was installed', async () => {
    await box.run('sudo touch /usr/made');
    expect((await box.cli(['reset', '--yes'])).exitCode).toBe(0);
    expect((await box.run('cat notes.txt; ls /usr/made /usr/games/sl')).stdout).toBe('mine');
  });
});
