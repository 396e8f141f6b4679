import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { BUSYBOX_TAR } from '../support/busybox';
import { createFixture, writeFiles } from '../support/fixture';

// The engine pulls from outside any closed network, so this registry listens on the machine's own loopback.
const LOGIN = Buffer.from('user:dummy-password').toString('base64');
const digestOf = (bytes: Buffer) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
const described = (mediaType: string, bytes: Buffer) => ({ mediaType, size: bytes.length, digest: digestOf(bytes) });

let registry;
let address: string;
let onStalled = () => {};

beforeAll(async () => {
  const tar = Buffer.from(
    (await execa('sh', ['-c', BUSYBOX_TAR], { encoding: 'buffer', stripFinalNewline: false })).stdout,
  );
  const layer = gzipSync(tar);
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  const settings = {
    architecture,
    os: 'linux',
    config: { Env: [`RUN=${randomUUID()}`] },
    rootfs: { type: 'layers', diff_ids: [digestOf(tar)] },
  };
  const config = Buffer.from(JSON.stringify(settings));
  const mediaType = 'application/vnd.docker.distribution.manifest.v2+json';
  const manifest = Buffer.from(
    JSON.stringify({
      schemaVersion: 2,
      mediaType,
      config: described('application/vnd.docker.container.image.v1+json', config),
      layers: [described('application/vnd.docker.image.rootfs.diff.tar.gzip', layer)],
    }),
  );
  const bodies = {
    '/v2/': Buffer.from('{}'),
    ...Object.fromEntries(['latest', digestOf(manifest)].map((name) => [`/v2/tiny/manifests/${name}`, manifest])),
    ...Object.fromEntries([config, layer].map((blob) => [`/v2/tiny/blobs/${digestOf(blob)}`, blob])),
  };
  registry = createServer(({ url, headers }, answer) => {
    const body = bodies[url];
    if (url.startsWith('/v2/stalled/')) onStalled();
    else if (headers.authorization !== `Basic ${LOGIN}`)
      answer.writeHead(401, { 'www-authenticate': 'Basic realm="test"' }).end();
    else if (!body) answer.writeHead(404).end();
    else
      answer
        .writeHead(200, {
          'content-type': mediaType,
          'content-length': body.length,
          'docker-content-digest': digestOf(body),
        })
        .end(body);
  });
  await once(registry.listen(0, '127.0.0.1'), 'listening');
  address = `127.0.0.1:${registry.address().port}`;
});

afterAll(() => void registry.close().closeAllConnections());

test('a missing image is pulled with progress and the user’s login, and one that cannot be had runs nothing', async () => {
  const box = await createFixture({ policy: { tier: 'container', image: `${address}/absent` } });
  writeFiles(box.home, { '.docker/config.json': JSON.stringify({ auths: { [address]: { auth: LOGIN } } }) });
  expect(await box.run('echo ran')).toMatchObject({
    exitCode: 125,
    stdout: '',
    stderr: expect.stringMatching(/absent is not here, and pulling it failed[^]*docker pull[^]*No other tier works/),
  });
  box.setPolicy({ tier: 'container', image: `${address}/tiny` });
  expect(await box.run('echo ran')).toMatchObject({
    stdout: 'ran',
    stderr: expect.stringContaining(`Pulling ${address}/tiny`),
  });
});

test('a stop ends a pull that hangs, and the next command runs', async () => {
  const box = await createFixture({ policy: { tier: 'container', image: `${address}/stalled` } });
  writeFiles(box.home, { '.docker/config.json': JSON.stringify({ auths: { [address]: { auth: LOGIN } } }) });
  const stalled = new Promise((resolve) => (onStalled = resolve));
  const command = box.run('echo ran');
  await stalled;
  await box.cli(['stop'], { reject: true });
  expect(await command).toMatchObject({ exitCode: 125, stdout: '', stderr: expect.stringContaining('was stopped') });
  box.setPolicy({ tier: 'container' });
  expect((await box.run('echo ran')).stdout).toBe('ran');
});
