import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createFixture, TIER } from '../support/fixture';
import { startNetwork } from '../support/network';

const [URL_KEY, LOGIN_KEY, FILE_KEY] = ['url', 'login', 'file'].map((name) => `dummy-${name}-Key-0123456789`);
const secrets = {
  URL_KEY: { from: 'env:HOST_URL_KEY', hosts: ['maps.test'], in: ['query', 'path'] },
  FILE_KEY: { from: 'dotenv:FILE_KEY', hosts: ['maps.test'], in: ['query'] },
  LOGIN_KEY: { from: 'env:HOST_LOGIN_KEY', hosts: ['shop.test'], otherCredentials: 'allow' },
};
const policy = (unlisted) => ({ network: { unlisted, deny: ['denied.test'] }, secrets });
const TRY = 'c() { curl -fs -o /dev/null "$@" && echo yes || echo no; }';

let network, box, web, inner, maps, shop;

beforeAll(async () => {
  network = await startNetwork();
  web = await network.origin(['any.test', 'denied.test']);
  inner = await network.origin('inner.test', undefined, { address: '10.99.0.9' });
  maps = await network.origin('maps.test', ({ url }, response) => response.end(`${url}\n`));
  shop = await network.origin('shop.test', ({ url }, response) =>
    response.end(url === '/login' ? 'session-1' : 'cart'),
  );
  box = await createFixture({
    policy: policy('read'),
    files: { '.env': `FILE_KEY=${FILE_KEY}\n` },
    env: { ...network.env, HOST_URL_KEY: URL_KEY, HOST_LOGIN_KEY: LOGIN_KEY },
  });
});

afterAll(async () => {
  await box?.dispose();
  await network?.close();
});

const status = async () => (await box.cli(['status'])).stdout;

test('"read" opens public sites for reading, with the proxy and without, and status says that data can leave', async () => {
  expect(await status()).toMatch(/stopped[^]*"read".*data can leave/);
  const { stdout } = await box.run(`${TRY}; for way in '' '--noproxy .test'; do
    c $way https://any.test/; c $way -d x https://any.test/; c $way https://denied.test/; c $way https://inner.test/
  done | xargs`);
  expect(stdout).toBe('yes no no no yes no no no');
  expect([web.requests.map(({ method, host }) => `${method} ${host}`), inner.connections]).toEqual([
    ['GET any.test', 'GET any.test'],
    0,
  ]);
  expect(box.events()).toContainEqual(expect.objectContaining({ verdict: 'allowed', host: 'any.test', method: 'GET' }));
  expect(await status()).toMatch(/running[^]*"read".*data can leave/);
});

test('"allow" takes any request, and still no denied or private site', async () => {
  box.setPolicy(policy('allow'));
  const { stdout } = await box.run(`${TRY}; for site in any denied inner; do c -d x https://$site.test/; done | xargs`);
  expect([stdout, inner.connections]).toEqual(['yes no no', 0]);
});

test('keys reach a URL, a session token is let through, and no real value is found inside', async () => {
  box.setPolicy(policy('allow'));
  const { stdout } = await box.run(`. ./.env
    curl -sS "https://maps.test/bot$URL_KEY/a?key=$URL_KEY" "https://maps.test/?key=$FILE_KEY" | tee /tmp/answers
    token=$(curl -sS -u "me:$LOGIN_KEY" -d x https://shop.test/login)
    curl -sS -H "Authorization: Bearer $token" https://shop.test/cart
    env; cat /proc/*/environ /proc/*/cmdline 2>/dev/null; grep -rsh Key-0123 . ~ /tmp /run/bulkhead`);
  expect(maps.requests.map(({ url }) => url)).toEqual([`/bot${URL_KEY}/a?key=${URL_KEY}`, `/?key=${FILE_KEY}`]);
  expect(shop.requests.map(({ headers }) => headers.authorization)).toEqual([
    `Basic ${btoa(`me:${LOGIN_KEY}`)}`,
    'Bearer session-1',
  ]);
  expect(stdout).toMatch(/^\/bot\*+\/a\?key=\*+\n\/\?key=\*+\ncart/);
  for (const value of [URL_KEY, LOGIN_KEY, FILE_KEY])
    expect(stdout + JSON.stringify(box.events())).not.toContain(value);
});

test('closing the web holds from the next command', async () => {
  box.setPolicy(policy('block'));
  expect((await box.run(`${TRY}; c https://any.test/`)).stdout).toBe('no');
  expect(await status()).not.toContain('network.unlisted');
});

test.runIf(TIER === 'process')('axios is left with the proxy where nothing else reaches the gateway', async () => {
  const line = 'echo "$no_proxy"; curl -s https://any.test/';
  box.setPolicy(policy('read'));
  expect((await box.run(line)).stdout).toMatch(/,\*:0\nhello/);

  // A bubblewrap that starts no second one within it, as under Ubuntu's profile.
  const [real, bin] = [(await box.host('command -v bwrap')).stdout, join(box.base, 'bin')];
  mkdirSync(bin);
  writeFileSync(join(bin, 'bwrap'), `#!/bin/sh\ncase "$*" in *${bin}/bwrap*) exit 1 ;; esac\nexec ${real} "$@"`, {
    mode: 0o755,
  });
  await box.cli(['stop']);
  const { stdout, stderr } = await box.run(line, { env: { PATH: `${bin}:${box.env.PATH}` } });
  expect(stdout, stderr).toMatch(/127\.0\.0\.0\/8\nhello/);
});
