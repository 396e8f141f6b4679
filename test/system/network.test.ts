import { createServer } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { installRuntime } from '../../src/agents/runtime';
import { createFixture, writeFiles } from '../support/fixture';
import { startNetwork } from '../support/network';

const TOKEN = 'registry-token-0123456789';
const HOSTS = ['once', 'session', 'always', 'listed', 'agent', 'typed', 'crowd', 'own'].map((name) => `${name}.test`);
let network, box, origin;
const notices = [];
const held = [];

beforeAll(async () => {
  network = await startNetwork();
  origin = await network.origin(HOSTS, ({ url }, response) =>
    url === '/held' ? held.push(response) : response.end('hello'),
  );
  box = await createFixture({ env: network.env, policy: { network: { unlisted: 'ask', deny: ['denied.test'] } } });
  writeFiles(box.home, {
    '.npmrc': `registry=https://registry.test:4873/\n//registry.test:4873/:_authToken=${TOKEN}\n`,
  });
  await box.client.call('start');
});
beforeEach(() => void (notices.length = 0));
afterAll(async () => {
  await box?.dispose();
  await network?.close();
});

const get = async (...hosts) =>
  (await box.run(hosts.map((host) => `curl -fs https://${host}/ || printf no`).join('; '))).stdout;
const noticesOf = (wanted) => notices.filter(({ type }) => type === wanted).map(({ data }) => data);

test("a command that comes through the shim has its caller's extra authorities", async () => {
  const own = await createFixture({ policy: { network: { allow: ['own.test'] } } });
  const line = `${installRuntime(own.paths.home).bash()} -c 'curl -fs https://own.test/ || printf no'`;
  expect((await own.host(line)).stdout).toBe('no');
  expect((await own.host(line, { env: network.env })).stdout).toBe('hello');
  await own.dispose();
});

describe('with an editor to ask', () => {
  let subscription;
  beforeAll(async () => {
    subscription = await box.client.subscribe((notice) => notices.push(notice), { canAsk: true });
    return () => subscription.close();
  });

  async function answering(answer, work) {
    notices.length = 0;
    const result = work();
    await expect.poll(() => noticesOf('question')).toHaveLength(1);
    await box.client.call('network.answer', { id: noticesOf('question')[0].id, answer });
    return result;
  }

  test('once covers one command, and a no is kept and named', async () => {
    expect(await answering('once', () => get('once.test', 'once.test'))).toBe('hellohello');
    expect(noticesOf('question')).toMatchObject([
      { host: 'once.test', port: 443, command: expect.stringContaining('curl') },
    ]);
    const { stderr } = await answering('deny', () => box.run('curl -s https://once.test/; curl -s https://once.test/'));
    expect([stderr, noticesOf('question').length]).toEqual([expect.stringContaining('the user said no'), 1]);
  });

  test('session lasts until the sandbox stops, and always beyond that', async () => {
    expect(await answering('session', () => get('session.test'))).toBe('hello');
    expect(await answering('always', () => get('always.test'))).toBe('hello');
    expect(await get('session.test', 'always.test')).toBe('hellohello');
    await box.client.call('stop', {});
    expect(await answering('deny', () => get('session.test', 'always.test'))).toBe('nohello');
    // A no ends with the sandbox too.
    expect(await answering('once', () => get('once.test'))).toBe('hello');
  });

  test('a question shows in the terminal, asks again past a narrow answer, and ends with its client', async () => {
    // Only so many questions are put in a minute, for each sandbox.
    await box.client.call('stop', {});
    const site = { host: 'narrow.test', port: 443 };
    const asked = await network.origin(site.host);
    const run = box.run('curl -fs https://narrow.test/; curl -fs -X DELETE https://narrow.test/all');
    await expect.poll(() => noticesOf('question')).toHaveLength(1);
    const question = noticesOf('question')[0].id;
    await box.client.call('network.grant', { ...site, grant: 'once', methods: ['GET'], question });
    await expect.poll(() => noticesOf('question')[1]?.request).toEqual({ method: 'DELETE', path: '/all' });
    expect(await box.client.call('network.deny', { ...site, question })).toEqual({ closedAs: 'once' });
    expect((await run).stderr).toMatch(/Waiting .* reach narrow.test\?[^]*Waiting .* send DELETE \/all to narrow.test/);
    expect(asked.requests.map(({ method }) => method)).toEqual(['GET']);

    notices.length = 0;
    const impatient = box.run('curl -s https://impatient.test/ & until [ -e give-up ]; do sleep 0.1; done; kill $!');
    await expect.poll(() => noticesOf('question')).toHaveLength(1);
    box.write({ 'give-up': '' });
    await impatient;
    await expect.poll(() => box.client.call('network.questions')).toEqual([]);
    // Only a question that ran out of time rests for a while.
    await answering('deny', () => get('impatient.test'));
  });

  test('an agent can ask, and a deny rule is never put to the user', async () => {
    const request = (host) => box.client.call('network.request', { host, port: 443, why: 'to read \x1b[2Jdocs' });
    expect([await request('denied.test'), await get('denied.test'), noticesOf('question')]).toEqual([
      { answer: 'deny' },
      'no',
      [],
    ]);
    expect(await answering('once', () => request('agent.test'))).toEqual({ answer: 'once' });
    expect(noticesOf('question')[0].why).toBe('to read \\x1b[2Jdocs');
    expect(await get('agent.test')).toBe('hello');
    await expect(
      box.client.call('network.answer', { id: noticesOf('question')[0].id, answer: 'always' }),
    ).rejects.toThrow('closed');
  });
});

test('with nobody to ask, a host is blocked and listed, and allowing it works at once', async () => {
  expect(await get('listed.test', 'listed.test')).toBe('nono');
  const listed = async () => (await box.client.call('network.blocked')).filter(({ host }) => host === 'listed.test');
  expect(await listed()).toMatchObject([{ port: 443, count: 2, allowable: true }]);
  await box.client.call('network.allow', { host: 'listed.test', port: 443, grant: 'once' });
  expect([await listed(), await get('listed.test'), await get('listed.test')]).toEqual([[], 'hello', 'no']);
});

test("a block's first hint allows that request and no other", async () => {
  await network.origin('hinted.test');
  const status = async (flags) => (await box.run(`curl -s -o /dev/null -w '%{http_code}' ${flags}`)).stdout;
  const { stderr } = await box.run('curl -s -X PUT http://hinted.test/v1/item');
  await box.cli(/bulkhead (allow .*)/.exec(stderr)[1].split(' '), { reject: true });
  const tries = ['PUT http://hinted.test/v1/item', 'DELETE http://hinted.test/v1/item', 'PUT http://hinted.test/v1/b'];
  expect(await Promise.all(tries.map((each) => status(`-X ${each}`)))).toEqual(['200', '403', '403']);
});

test('`bulkhead allow` opens a TCP port in the running sandbox, and refuses what no rule can allow', async () => {
  await network.tcp('typed.test', 6379);
  const ping = async () => (await box.run('echo ping | socat -t 30 - TCP:typed.test:6379')).stdout;
  expect(await ping()).toBe('');
  await box.cli(['allow', 'TYPED.test:6379']);
  expect(await ping()).toBe('ping');
  for (const args of [
    ['denied.test'],
    ['203.0.113.9'],
    ['https://typed.test/page'],
    ['*.com'],
    ['--preset', 'nmp'],
    [],
  ]) {
    expect((await box.cli(['allow', ...args])).exitCode, args.join(' ')).toBe(125);
  }
  await box.cli(['allow', '--session', '*.wild.test']);
  await network.origin('a.wild.test');
  expect(await get('a.wild.test')).toBe('hello from a.wild.test');
});

test("a host that is not inspected shows its own certificate, which the sandbox's tools trust", async () => {
  box.setPolicy({ network: { allow: [{ host: 'own.test', inspect: false }] } });
  const { stdout } = await box.run('curl -fsS -w "%{certs}" https://own.test/');
  expect(stdout).toMatch(/^hello[^]*DNS:once.test/);
});

test('a first blocked install prints its preset, which brings the token for reads and refuses a publish', async () => {
  const seen = [];
  const manifest = {
    name: 'thing',
    'dist-tags': { latest: '1.2.3' },
    versions: { '1.2.3': { name: 'thing', version: '1.2.3' } },
  };
  const registry = createHttpsServer(
    await network.authority.issue('registry.test'),
    ({ method, headers }, response) => {
      seen.push(`${method} ${headers.authorization}`);
      response.end(JSON.stringify(manifest));
    },
  );
  network.records.set('registry.test', ['10.99.0.20']);
  await network.listen(registry, 4873, '10.99.0.20');
  const npm = (line) =>
    box.run(`cd /tmp && npm --no-update-notifier ${line}`, {
      env: { npm_config_registry: undefined, NPM_CONFIG_REGISTRY: undefined },
    });

  const blocked = await npm('view thing version');
  const printed = /bulkhead (allow --preset \S+)/.exec(blocked.stderr)?.[1];
  expect(printed, blocked.stderr).toBe('allow --preset npm');
  await box.cli(printed.split(' '));
  expect((await npm('view thing version')).stdout).toBe('1.2.3');

  await box.run(`mkdir /tmp/mine && echo '{"name":"thing","version":"2.0.0"}' > /tmp/mine/package.json`);
  const publish = await npm('publish ./mine --//registry.test:4873/:_authToken=theirs');
  expect([publish.exitCode, publish.stderr]).toEqual([
    1,
    expect.stringContaining('PUT /thing on registry.test is outside the npm preset'),
  ]);
  expect(new Set(seen)).toEqual(new Set([`GET Bearer ${TOKEN}`]));
  expect((await box.run(`env; cat ~/.npmrc`)).stdout).not.toContain(TOKEN);
});

test("a preset's warning stays in the status from one command to the next, and goes with its cause", async () => {
  const own = await createFixture({ policy: { network: { presets: ['npm'] } } });
  const env = { npm_config_registry: 'http://127.0.0.1:4873/', NPM_CONFIG_REGISTRY: undefined };
  const notes = async () => (await own.client.call('status')).sandbox.notes.join('\n');
  await own.run('true', { env });
  await expect.poll(notes).toContain('The npm preset leaves out 127.0.0.1:4873');
  for (const more of [{}, { UNRELATED: 'variable' }]) {
    await own.run('true', { env: { ...env, ...more } });
    expect(await notes()).toContain('The npm preset leaves out 127.0.0.1:4873');
  }
  await own.run('true', { env: { ...env, npm_config_registry: 'https://registry.test/' } });
  await expect.poll(notes).not.toContain('127.0.0.1:4873');
  await own.dispose();
});

test('hundreds of waiting connections starve neither commands nor other requests, and each has its own command', async () => {
  await box.cli(['allow', 'crowd.test']);
  const crowd = box.start([
    'run',
    '--',
    'curl',
    '-s',
    '--noproxy',
    '*',
    '-Z',
    '--parallel-immediate',
    '--parallel-max',
    '300',
    'http://crowd.test/held#[1-300]',
  ]);
  await expect.poll(() => held.length).toBe(300);
  expect((await box.run('curl -s --noproxy "*" https://crowd.test/ # second')).stdout).toBe('hello');
  for (const response of held.splice(0)) response.end('.');
  expect((await crowd).stdout).toBe('.'.repeat(300));
  const allowed = box.events().filter(({ host, code }) => host === 'crowd.test' && code === 'allowed');
  expect(allowed.find(({ port }) => port === 443).command).toContain('# second');
  expect(origin.requests.filter(({ url }) => url === '/held')).toHaveLength(300);
});

test('a server is announced, moves aside from a taken port, and is closed with the sandbox', async () => {
  await network.listen(createServer(), 4810, '127.0.0.1');
  const subscription = await box.client.subscribe((notice) => notices.push(notice));
  await box.run(`node -e 'http.createServer((q, r) => q.pipe(r)).listen(4810, "127.0.0.9")' >/dev/null 2>&1 &`);
  await expect.poll(() => noticesOf('listeners').at(-1)).toMatchObject([{ port: 4810 }]);
  subscription.close();

  const { stdout: address } = await box.cli(['ports', 'publish', '4810']);
  expect((await box.cli(['ports'])).stdout).toMatch(new RegExp(`^4810 +${address} +node `));
  const body = 'x'.repeat(5_000_000);
  expect((await (await fetch(`http://${address}/`, { method: 'POST', body })).text()) === body).toBe(true);
  await box.client.call('stop', {});
  await expect(fetch(`http://${address}/`)).rejects.toThrow();
});

test("allowing another host does not answer an agent's request for one that is read-only", async () => {
  const allow = [{ host: 'read-only.test', methods: ['GET'] }];
  const { client } = await createFixture({ policy: { network: { unlisted: 'ask', allow } } });
  await client.call('start');
  const subscription = await client.subscribe((notice) => notices.push(notice), { canAsk: true });
  const asked = client.call('network.request', { host: 'read-only.test', port: 443, why: 'to publish' });
  await expect.poll(() => noticesOf('question')).toHaveLength(1);
  await client.call('network.allow', { host: 'another.test', port: 443, grant: 'session' });
  await client.call('network.answer', { id: noticesOf('question')[0].id, answer: 'deny' });
  expect(await asked).toEqual({ answer: 'deny' });
  subscription.close();
});
