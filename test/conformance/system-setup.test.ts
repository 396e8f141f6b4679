import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { owner } from '../../src/tiers/docker/volumes';
import { ARCHIVE_HOST, debianArchive, HAS_DEBIAN, importDebianOfArchive } from '../support/debian';
import { createFixture, ON_CLUSTER, SLOWDOWN, TIER, type Fixture } from '../support/fixture';
import { startNetwork } from '../support/network';

const LONG = { timeout: 600_000 * SLOWDOWN };
const STAMP = 'date +%s%N > /etc/stamp';
const SETUP = ['apt-get update', 'apt-get install -y sl', `sh prepare.sh && ${STAMP}`];
const PREPARE = 'mkdir -m 777 /own; chown nobody /own; rm /etc/debian_version; ln /usr/games/sl /own/linked\n';

describe.runIf(TIER !== 'process' && !ON_CLUSTER && HAS_DEBIAN)('system.setup', LONG, () => {
  let box: Fixture, network: Awaited<ReturnType<typeof startNetwork>>, archive, other, image, stamp, worktree;
  const setSystem = (system: object) =>
    box.setPolicy({ image, network: { presets: ['apt'], unlisted: 'block' }, system });
  const stampIn = async (cwd = box.root) => (await box.run('cat /etc/stamp', { cwd })).stdout;

  beforeAll(async () => {
    network = await startNetwork();
    archive = await network.origin(ARCHIVE_HOST, await debianArchive());
    other = await network.origin('other.test');
    image = await importDebianOfArchive();
    box = await createFixture({ env: network.env, git: true, files: { 'prepare.sh': PREPARE } });
    worktree = join(box.home, 'second');
    await box.host(`git worktree add -q ${worktree}`, { reject: true });
  }, LONG.timeout);

  afterAll(async () => {
    for (const cwd of [worktree, box.root]) {
      await box.cli(['reset', '--yes'], { cwd });
      await box.cli(['stop'], { cwd });
    }
    await box.dispose();
    await network.close();
  }, LONG.timeout);

  test('a line is behind the gateway, and one that fails stops the start and shows its output', async () => {
    setSystem({ setup: ['/usr/lib/apt/apt-helper download-file http://other.test/a /tmp/a', 'touch later'] });
    const { exitCode, stderr } = await box.run('touch ran');
    expect(exitCode).toBe(125);
    expect(stderr).toContain('Line 1 of `system.setup` ended with status 100');
    expect(stderr).toMatch(/403 +Blocked by Bulkhead/);
    expect(other.connections).toBe(0);
    expect(['ran', 'later'].filter((name) => existsSync(join(box.root, name)))).toEqual([]);
  });

  test('what the lines made is there, with owners, links and deletions, and root is not', async () => {
    setSystem({ setup: SETUP });
    const line =
      'stat -c "%U" /own; stat -c %h /own/linked; test -e /etc/debian_version; echo $?; touch /own/a; sudo id';
    const { stdout, stderr } = await box.run(line);
    expect(stdout, stderr).toBe('nobody\n2\n1');
    expect(stderr).toContain('Running `system.setup`');
    expect(stderr).toContain('Read-only file system');
    expect(stderr).toContain('`system.admin` is off');
    expect((await box.run('TERM=xterm COLUMNS=10 LINES=20 /usr/games/sl -l')).stdout).toContain('(O)');
    expect((stamp = await stampIn())).toMatch(/^\d+$/);
  });

  test("it is not repeated after a stop, with `system.admin`, or in the repository's worktree", async () => {
    const requests = archive.requests.length;
    await box.cli(['stop']);
    expect(await stampIn()).toBe(stamp);
    expect(await stampIn(worktree)).toBe(stamp);
    setSystem({ setup: SETUP, admin: true });
    expect((await box.run('cat /etc/stamp; echo changed | sudo tee /etc/stamp')).stdout).toBe(`${stamp}\nchanged`);
    expect(await stampIn(worktree)).toBe(stamp);
    expect(archive.requests).toHaveLength(requests);
  });

  test('it outlasts a reset of the workspace that made it, while another one uses it', async () => {
    await box.cli(['reset', '--yes']);
    expect(await stampIn()).toBe(stamp);
  });

  test('changed lines start from the image again', async () => {
    setSystem({ setup: [STAMP] });
    const { stdout } = await box.run('cat /etc/stamp; ls /usr/games');
    expect(stdout).toMatch(/^\d+$/);
    expect(stdout).not.toBe(stamp);
    stamp = stdout;
  });

  test('it is made again for another image, and after the last reset', async () => {
    image = 'bulkhead-test-debian:1';
    setSystem({ setup: [STAMP] });
    const stamps = [stamp, await stampIn()];
    await box.cli(['reset', '--yes']);
    stamps.push(await stampIn());
    expect(new Set(stamps.filter(Boolean)).size).toBe(3);
  });

  test.runIf(TIER !== 'microvm')('a reset of every workspace frees all that the engine kept', async () => {
    const kept = async () => {
      const line = 'docker ps -a --format {{.Names}}; docker images --format {{.Tag}}; docker volume ls -q';
      return (await execa('sh', ['-ec', line])).stdout.split('\n').filter((name) => name.includes(owner(box.paths)));
    };
    expect(await kept()).not.toEqual([]);
    await box.cli(['reset', '--yes']);
    expect(await kept()).toEqual([]);
  });
});
