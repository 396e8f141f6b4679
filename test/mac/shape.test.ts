// The Mac's shape: an engine that does not see the user's files, a named image, volumes, and none of the user's tools.
import { existsSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { otherNode } from '../../scripts/lib/project';
import { MAC_IMAGES } from '../support/platforms/mac-images';
import { CLI, createFixture } from '../support/fixture';
import { startNetwork } from '../support/network';
import { containersOf } from '../support/processes';

const PORT = 4811;
const docker = async (...args: string[]) => (await execa('docker', args)).stdout;

let box, network, volumes: string[];
const inside = async (line: string) => (await box.run(line, { reject: true })).stdout;

beforeAll(async () => {
  network = await startNetwork();
  await network.origin(['good.test', 'other.test']);
  box = await createFixture({
    // A Mac has no bubblewrap, and its user has chosen no tier.
    policy: { tier: undefined, network: { allow: ['good.test'] }, ports: { publish: [PORT] } },
    env: network.env,
    files: {
      'notes.txt': 'mine\n',
      'package.json': '{}',
      'node_modules/built-for-a-mac/index.js': '',
      '.env': 'API_KEY=dummy-8f3a1c77d2e94b60\n',
      '../hooks/check': 'echo checked',
    },
  });
  await box.cli(['allow', '--read', '../hooks'], { reject: true });
});

afterAll(() => network.close());

test("the first command runs in the image, on volumes, in an engine that cannot see the user's files", async () => {
  const architecture = await docker('info', '--format', '{{.Architecture}}');
  expect(await inside('echo $BULKHEAD_TIER $(uname -m) $(command -v node) $(cat notes.txt)')).toBe(
    `container ${architecture} mine`,
  );
  const [container] = await containersOf(box);
  const mounts = JSON.parse(await docker('inspect', '--format', '{{json .Mounts}}', container));
  expect(mounts.map(({ Type }) => Type)).toEqual(['volume', 'volume']);
  volumes = mounts.map(({ Name }) => Name);
  await expect(
    docker('create', '--mount', `type=bind,source=${box.root},target=/project`, MAC_IMAGES.small, 'true'),
  ).rejects.toThrow('does not exist');
});

test("edits cross both ways as the user's, and secrets, packages and configuration do not", async () => {
  box.write({ 'notes.txt': 'saved\n' });
  const seen = await inside('cat notes.txt .env; ls node_modules; sh ~/hooks/check; echo made | tee made.txt > .envrc');
  expect(seen).toMatch(/^saved\nAPI_KEY=(?!dummy-8f3a)\S+\nchecked$/);
  expect(statSync(join(box.root, 'made.txt')).uid).toBe(process.getuid());
  expect(existsSync(join(box.root, '.envrc'))).toBe(false);
  await box.cli(['undo'], { reject: true });
  expect(existsSync(join(box.root, 'made.txt'))).toBe(false);
});

test('a listed site answers, another does not, and a server inside is published', async () => {
  const line = `httpd -p ${PORT}; for site in good other; do wget -qO- http://$site.test/ || echo ', and no'; done`;
  expect(await inside(line)).toBe('hello from good.test\n, and no');
  const page = () => fetch(`http://127.0.0.1:${PORT}/notes.txt`).then((response) => response.text());
  await expect.poll(page).toBe('saved\n');
});

test('a refused call, a bare address and a read of a decoy key each raise their alert', async () => {
  const before = box.events().length;
  await box.run('unshare -U true; nc 203.0.113.9 4444; cat ~/.ssh/id_rsa');
  const alerts = box.events().filter(({ severity }, index) => severity && index >= before);
  expect(alerts.map(({ code }) => code).sort()).toEqual(['bare-connection', 'decoy-read', 'namespace-call']);
});

test.for([22, 24])(
  'on Node %i, as VS Code has it, a new supervisor finds the home as it was left',
  async (major, { skip }) => {
    if (!existsSync(otherNode(major))) {
      console.warn(`SKIPPED: Node ${major}, which comes from conda-forge.`);
      skip();
    }
    await inside(`echo kept-${major} > ~/cache`);
    await box.cli(['stop'], { reject: true });
    const line = 'cat ~/cache | tee from-cache.txt; wget -qO- http://good.test/';
    // This Node looks for OpenSSL's settings where it was installed, which the lane's user may not enter.
    const options = { cwd: box.root, env: { ...box.env, OPENSSL_CONF: '/dev/null' }, extendEnv: false };
    const { stdout, stderr } = await execa(otherNode(major), [CLI, 'run', 'sh', '-c', line], options);
    expect([stdout, box.read('from-cache.txt')]).toEqual([`kept-${major}\nhello from good.test`, `kept-${major}\n`]);
    expect(stderr).not.toMatch(/Warning/);
    const { supervisor } = await box.client.call('status');
    expect(readlinkSync(`/proc/${supervisor.pid}/exe`)).toBe(realpathSync(otherNode(major)));
  },
);

test('a reset frees the volumes, and leaves the project', async () => {
  await box.cli(['reset', '--yes'], { reject: true });
  expect((await docker('volume', 'ls', '--quiet')).split('\n').filter((name) => volumes.includes(name))).toEqual([]);
  expect(box.read('notes.txt')).toBe('saved\n');
});
