import { execa } from 'execa';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { TRAITS } from '../../src/tiers/traits';
import { busyboxLayer, canRunEngine, importEngineImage, programsLayer } from '../support/docker/images';
import { mockRegistry } from '../support/docker/registry';
import { REAPER, withTestcontainers } from '../support/docker/testcontainers';
import { BOTH_USERS, createFixture, SLOWDOWN, TIER, writeFiles } from '../support/fixture';
import { startNetwork } from '../support/network';

const PASSWORD = 'dummy-registry-password';
const KEY = 'dummy-key-of-the-site';
const { kernel } = TRAITS[TIER];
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

/** Prints where the port was published, and the database's answers over that port and from within. */
const SUITE = `const { GenericContainer, Wait } = require('testcontainers');
  new GenericContainer('images.test/redis')
    .withName('throwaway')
    .withExposedPorts(6379)
    .withCopyContentToContainer([{ content: 'copied', target: '/seed' }])
    .withWaitStrategy(Wait.forAll([Wait.forLogMessage('Ready to accept'), Wait.forListeningPorts()]))
    .withStartupTimeout(${LONG.timeout})
    .start()
    .then(async (db) => {
      const socket = require('net').connect(db.getMappedPort(6379), db.getHost());
      socket.write('set key value\\r\\n');
      const [answer] = await require('events').once(socket, 'data');
      const { output } = await db.exec(['sh', '-c', 'redis-cli get key; cat /seed']);
      console.log(db.getHost(), String(answer).trim(), output);
      process.exit();
    });`;

test('without the key, Docker gets a hint that names it, and no alert', async () => {
  const box = await createFixture();
  const { stderr } = await box.run('docker ps');
  expect(stderr).toContain('`system.docker`');
  expect(String(stderr).includes('bulkhead allow --docker')).toBe(kernel !== 'shared');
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

describe.runIf(canRunEngine())('an engine inside', BOTH_USERS, () => {
  const registry = mockRegistry(`me:${PASSWORD}`);
  let network, box, site, unlisted, queue;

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
    const suite = await withTestcontainers(SUITE);
    if (!image || !redis || !curl || !suite) return;
    const busybox = await busyboxLayer();
    registry.add('redis', [busybox, redis], { Cmd: ['redis-server', '--protected-mode', 'no', '--save', ''] });
    registry.add('curl', [busybox, curl]);
    registry.add('reaper', [busybox, curl], REAPER);
    network = await startNetwork();
    await network.origin(registry.names, registry.handle);
    site = await network.origin('site.test');
    queue = await network.tcp('queue.test', 5672, (socket) => socket.end('queued'));
    unlisted = await network.origin('unlisted.test');
    box = await createFixture({
      policy: {
        image,
        system: { docker: true },
        network: {
          presets: ['docker'],
          allow: ['site.test', 'site.test:80'],
          deny: [{ host: 'site.test', paths: ['/admin/**'] }],
        },
        secrets: { KEY: { from: 'env:HOST_KEY', hosts: ['site.test'] } },
      },
      files: { ...PROJECT, 'suite.cjs': suite },
      env: { ...network.env, HOST_KEY: KEY },
    });
    const auths = { 'images.test': { auth: btoa(`me:${PASSWORD}`) } };
    writeFiles(box.home, { '.docker/config.json': JSON.stringify({ auths }) });
  }, LONG.timeout);

  beforeEach(({ skip }) => skip(!box, 'run scripts/setup.sh test, for Compose, Redis and Testcontainers'));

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
      for try in $(seq ${60 * SLOWDOWN}); do wget -Y off -qO- http://localhost/cgi-bin/visit && break; sleep 1; done
      wget -Y off -qO- http://localhost/cgi-bin/visit`);
      expect(answers).toBe('hello from site.test\n1\nhello from site.test\n2');
      expect((await box.client.call('ports.list', {})).map(({ port }) => port)).toEqual([80]);
    },
  );

  test('BuildKit makes a whole image while other containers run', LONG, async () => {
    const line = 'docker run --rm $(DOCKER_BUILDKIT=1 docker build -q --no-cache app) cat /greeting';
    expect(await works(line)).toBe('hello from site.test');
  });

  test(
    "what a container or a build's step left running ends with it, and health checks leave nothing",
    LONG,
    async () => {
      await works(`docker run --rm images.test/redis sh -c 'sleep 86400 & true'
      printf 'FROM images.test/redis\\nRUN sleep 86400 & true' | DOCKER_BUILDKIT=1 docker build -q -`);
      await expect.poll(() => works('ps -o args | grep -c "^sleep 86400" || true')).toBe('0');
      expect(await works('docker exec shop-db-1 ps -o ppid,stat')).not.toMatch(/^ *1 Z/m);
    },
  );

  test('a container sees an edit that the user makes while it runs', LONG, async () => {
    box.write({ 'site/index.html': 'edited' });
    expect(await works('wget -Y off -qO- http://localhost/')).toBe('edited');
  });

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
    expect((await box.client.call('network.blocked', {})).map(({ host }) => host)).toEqual(['unlisted.test']);
  });

  test('the same rules judge a container on the network of the sandbox: paths, ports and secrets', LONG, async () => {
    expect((await box.cli(['allow', 'queue.test:5672'])).exitCode).toBe(0);
    for (const mode of ['bridge', 'host']) {
      const inside = await works(`docker run --rm --network ${mode} -e KEY images.test/curl sh -c '
        curl -s -o /dev/null -w "%{http_code} " https://site.test/admin/users
        curl -s -o /dev/null -w "%{http_code} " -H "Authorization: Bearer $KEY" https://site.test/
        curl -s telnet://queue.test:5672
        curl -s -m ${3 * SLOWDOWN} http://${site.address}/ || echo " no route $KEY"'`);
      expect([inside, inside.includes(KEY)]).toEqual([expect.stringMatching(/^403 200 queued no route \S+$/), false]);
      expect(site.requests.at(-1).headers.authorization).toBe(`Bearer ${KEY}`);
    }
    expect([queue.connections, site.requests.filter(({ url }) => url !== '/')]).toEqual([2, []]);
  });

  test('Testcontainers starts a database and reaches it, and its reaper has the socket', LONG, async () => {
    const answers = await works('RYUK_CONTAINER_IMAGE=images.test/reaper node suite.cjs');
    expect(answers).toBe('localhost +OK value\ncopied');
    await expect.poll(() => works('docker ps -aqf name=throwaway'), { interval: 2000 }).toBe('');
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
    const secrets = [KEY, PASSWORD, btoa(`me:${PASSWORD}`), ...registry.tokens.keys()];
    const inside = await works('env; cat ~/.docker/* /run/bulkhead/engine/log /run/bulkhead/engine/*.json || true');
    expect([registry.tokens.size > 0, secrets.filter((secret) => inside.includes(secret))]).toEqual([true, []]);
    const { stdout } = await execa('sh', ['-ec', 'docker ps -a; docker images; docker network ls']);
    expect(stdout).not.toMatch(/images\.test|shop[-_]/);
    const raised = box
      .events()
      .filter(({ severity, host, code }) => severity && host !== 'unlisted.test' && code !== 'denied');
    expect(raised).toEqual([]);
  });

  test.runIf(kernel === 'own')('a microVM pauses a container, and holds it to its limits', LONG, async () => {
    await works('docker pause shop-db-1; docker unpause shop-db-1');
    expect(await works('docker run --rm -m 64m images.test/redis cat /sys/fs/cgroup/memory.max')).toBe(`${64 << 20}`);
  });

  test("the engine's death ends its containers, and then it starts again, or says what to do", LONG, async () => {
    // The sandbox's own processes are what a container with `--pid host` sees.
    await box.run(`docker run --pid host images.test/curl sh -c 'kill -9 $(pidof dockerd); sleep 86400'`);
    await expect.poll(() => works('pidof redis-server httpd || echo none')).toBe('none');
    const says = kernel === 'gvisor' ? '`bulkhead stop`' : 'shop-db-1';
    const listing = async () => {
      const { stdout, stderr } = await box.run('docker ps -a');
      return `${stdout}${stderr}`;
    };
    await expect.poll(listing, { interval: 2000 }).toContain(says);
  });

  test('after a stop the engine starts again, with the images that status said it would keep', LONG, async () => {
    const isKept = (await box.cli(['status'])).stdout.includes('volumes last until');
    await box.cli(['stop']);
    expect([isKept, (await works('docker images -q shop-app')) !== '']).toEqual([kernel === 'own', kernel === 'own']);
    expect(await works('docker run --rm images.test/curl curl -fsS https://site.test/')).toBe('hello from site.test');
  });
});
