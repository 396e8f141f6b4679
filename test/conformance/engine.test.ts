import { execa } from 'execa';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { TRAITS } from '../../src/tiers/traits';
import { busyboxLayer, importEngineImage, programsLayer } from '../support/docker/images';
import { mockRegistry } from '../support/docker/registry';
import { BOTH_USERS, createFixture, ON_CLUSTER, SLOWDOWN, TIER, writeFiles } from '../support/fixture';
import { hostKind } from '../support/microvm/hosts';
import { startNetwork } from '../support/network';

const PASSWORD = 'dummy-registry-password';
const { kernel } = TRAITS[TIER];
/** The stand-in for Firecracker has this machine's kernel, where no test may run an engine as root. */
const hasOwnKernel = (kernel === 'gvisor' && !ON_CLUSTER) || (kernel === 'own' && hostKind() !== 'stand-in');
const LONG = { timeout: 600_000 * SLOWDOWN };

const PROJECT = {
  'compose.yaml': `name: shop
services:
  db:
    image: images.test/redis
    user: "999"
    healthcheck: { test: [CMD, redis-cli, ping], interval: ${2 * SLOWDOWN ** 2}s, timeout: 10m, retries: 99 }
  app:
    image: shop-app
    ports: ["80:80"]
    volumes: ["./site:/site"]
    depends_on: { db: { condition: service_healthy } }
`,
  'app/Dockerfile': `FROM images.test/redis
RUN wget -qO /greeting http://site.test/
CMD ["httpd", "-f", "-h", "/site"]
`,
  'site/visit.sh': '#!/bin/sh\nprintf "Content-Type: text/plain\\n\\n"; cat /greeting; redis-cli -h db incr visits\n',
};

test('without the key, Docker gets a hint that names it, and no alert', async () => {
  const box = await createFixture();
  const { stderr } = await box.run('docker ps');
  expect(stderr).toContain('`system.docker`');
  expect(String(stderr).includes('`ports.host`')).toBe(kernel === 'shared');
  expect(box.events().filter(({ severity }) => severity === 'serious')).toEqual([]);
  await box.dispose();
});

test.runIf(kernel === 'shared')('a shared kernel is refused, and nothing runs', async () => {
  const box = await createFixture({ policy: { system: { docker: true } } });
  const { exitCode, stdout, stderr } = await box.run('echo ran');
  expect([exitCode, stdout]).toEqual([125, '']);
  expect(stderr).toContain('`ports.host`');
  await box.dispose();
});

describe.runIf(hasOwnKernel)('an engine inside', BOTH_USERS, () => {
  const registry = mockRegistry(`me:${PASSWORD}`);
  let network, box, unlisted;

  const works = async (line: string) => {
    const { exitCode, stdout, stderr } = await box.run(`set -e; ${line}`);
    expect(exitCode, `${stdout}\n${stderr}`).toBe(0);
    return stdout;
  };

  beforeAll(async () => {
    const image = await importEngineImage();
    // Debian's redis-server is a link to this program, which goes by the name that it is called.
    const redis = await programsLayer({ 'redis-server': 'redis-check-rdb', 'redis-cli': 'redis-cli' });
    const curl = await programsLayer({ curl: 'curl' });
    if (!image || !redis || !curl) return;
    const busybox = await busyboxLayer();
    registry.add('redis', [busybox, redis], { Cmd: ['redis-server', '--protected-mode', 'no', '--save', ''] });
    registry.add('curl', [busybox, curl]);
    network = await startNetwork();
    await network.origin(registry.names, registry.handle);
    await network.origin('site.test');
    unlisted = await network.origin('unlisted.test');
    box = await createFixture({
      policy: {
        image,
        system: { docker: true },
        network: { presets: ['docker'], allow: ['site.test', 'site.test:80'] },
      },
      files: PROJECT,
      env: network.env,
    });
    const auths = { 'images.test': { auth: btoa(`me:${PASSWORD}`) } };
    writeFiles(box.home, { '.docker/config.json': JSON.stringify({ auths }) });
  }, LONG.timeout);

  beforeEach(({ skip }) => skip(!box, 'run scripts/setup.sh test, for Compose and Redis'));

  afterAll(async () => {
    await box?.cli(['reset', '--yes']);
    await box?.dispose();
    await network?.close();
  }, LONG.timeout);

  test('starts at first use, and builds on a pulled image, through the gateway', LONG, async () => {
    expect(await works('pidof dockerd || echo none')).toBe('none');
    await works('docker build -q -t shop-app app');
    expect(await works('docker image inspect -f {{.Config.Env}} shop-app')).not.toContain('bulkhead');
  });

  test(
    'runs an app and its database with Compose: by name, on a published port, from project files',
    LONG,
    async () => {
      const answers = await works(`mkdir site/cgi-bin; cp site/visit.sh site/cgi-bin/visit; chmod +x site/cgi-bin/visit
      docker compose up -d
      until wget -qO- http://localhost/cgi-bin/visit; do sleep 1; done
      wget -qO- http://localhost/cgi-bin/visit`);
      expect(answers).toBe('hello from site.test\n1\nhello from site.test\n2');
      expect((await box.client.call('ports.list', {})).map(({ port }) => port)).toEqual([80]);
    },
  );

  test("`docker exec` is in the container, as its user, with the command's input and status", LONG, async () => {
    const { stdout, exitCode } = await box.run(
      `echo typed | docker exec -i shop-db-1 sh -c 'cat; id -u; cat /proc/1/comm; nslookup absent >/dev/null || exit 7'`,
    );
    expect([stdout, exitCode]).toEqual(['typed\n999\nredis-server', 7]);
  });

  test('a container trusts the gateway, and its request to an unlisted site is blocked and listed', LONG, async () => {
    const { stdout, stderr } = await box.run(
      'docker run --rm -u 1234 images.test/curl curl -fsS https://site.test/ https://unlisted.test/',
    );
    expect([stdout, unlisted.connections], stderr).toEqual(['hello from site.test', 0]);
    expect(stderr).toContain('bulkhead allow unlisted.test');
    expect(box.events()).toContainEqual(expect.objectContaining({ verdict: 'blocked', host: 'unlisted.test' }));
  });

  test("what a container's root writes arrives as the user's, and is never set-id", LONG, async () => {
    await works(`docker exec shop-app-1 sh -c '
      mkdir -m 700 /site/out; echo made > /site/out/tool; chmod 6700 /site/out/tool'`);
    expect(box.read('site/out/tool')).toBe('made\n');
    expect((await box.host(`find ${box.base} ! -user $(id -u) -o -type f -perm /6000`)).stdout).toBe('');
  });

  test.runIf(kernel === 'gvisor')('says what gVisor cannot do, when it is tried', LONG, async () => {
    expect((await box.run('docker pause shop-db-1')).stderr).toContain('gVisor cannot pause a container');
    const limited = await box.run('docker run --rm -m 64m images.test/redis true');
    expect([limited.exitCode, limited.stderr]).toEqual([0, expect.stringContaining('its own limits')]);
    expect((await box.cli(['status'])).stdout).toContain('are gone when it stops');
  });

  test("the login stays outside, the host's engine saw nothing, and no alert was raised", LONG, async () => {
    const secrets = [PASSWORD, btoa(`me:${PASSWORD}`), ...registry.tokens.keys()];
    const inside = await works('env; cat ~/.docker/* /run/bulkhead/engine/log /run/bulkhead/engine/*.json || true');
    expect([registry.tokens.size > 0, secrets.filter((secret) => inside.includes(secret))]).toEqual([true, []]);
    const { stdout } = await execa('sh', ['-ec', 'docker ps -a; docker images; docker network ls']);
    expect(stdout).not.toMatch(/images\.test|shop[-_]/);
    const raised = box.events().filter(({ severity, host }) => severity && host !== 'unlisted.test');
    expect(raised).toEqual([]);
  });
});
