import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Authority } from '../../src/network/proxy/tls/authority';
import { BOTH_USERS, createFixture, writeFiles, SLOWDOWN, TIER } from '../support/fixture';
import { gitOverHttp, gitOverSsh } from '../support/git-origin';
import { startNetwork } from '../support/network';

const REAL = 'real-token-0123456789';
const [PUBLISHED, UNPUBLISHED, HOST_SERVICE, OTHER_SERVICE] = [4801, 4802, 4803, 4804];
const RULES = [
  'good.test',
  'good.test:5432',
  'api.test',
  'git.test',
  'git.test:2222',
  'unsigned.test',
  'flaky.test',
  'moved.test',
];
const policy = (allow = RULES) => ({
  network: { allow, sshAgent: true },
  secrets: { TOKEN: { from: 'env:HOST_TOKEN', hosts: ['api.test', 'git.test'] } },
  ports: { publish: [PUBLISHED], host: [HOST_SERVICE] },
});

const PAGES = {
  '/npm/thing': JSON.stringify({
    name: 'thing',
    'dist-tags': { latest: '1.2.3' },
    versions: { '1.2.3': { name: 'thing', version: '1.2.3' } },
  }),
  '/simple/thing/': '<a href="thing-1.2.3-py3-none-any.whl">thing-1.2.3-py3-none-any.whl</a>',
  '/go/good.test/thing/@v/v1.2.3.info': '{"Version":"v1.2.3"}',
  '/go/good.test/thing/@v/v1.2.3.mod': 'module good.test/thing\n',
  '/cargo/config.json': '{"dl":"https://good.test/cargo/dl"}',
  '/cargo/th/in/thing': JSON.stringify({ name: 'thing', vers: '1.2.3', deps: [], features: {}, cksum: '0'.repeat(64) }),
};

const CLIENT_FILES = {
  'Get.java': `class Get { public static void main(String[] a) throws Exception {
    new java.net.URL("https://good.test/").openStream().transferTo(System.out); } }`,
  'strict.py': `import ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
print(urllib.request.urlopen("https://good.test/", context=context).read().decode())`,
  'Cargo.toml':
    '[package]\nname = "app"\nversion = "0.1.0"\n[lib]\npath = "lib.rs"\n[dependencies]\nthing = { version = "1", registry = "mock" }',
  'lib.rs': '',
};

let network, box, shared, api, unsigned, agent, download;

beforeAll(async () => {
  network = await startNetwork();
  shared = await network.origin(['good.test', 'neighbour.test'], ({ url }, response) => {
    if (url === '/download') return (download = response).write('begun\n');
    response.writeHead(200, { 'content-type': 'text/html' }).end(PAGES[url] ?? 'hello');
  });
  api = await network.origin('api.test', ({ url, headers }, response) =>
    url === '/away'
      ? response.writeHead(302, { location: 'https://good.test/loot' }).end()
      : response.end(JSON.stringify(headers)),
  );
  unsigned = await network.origin('unsigned.test', undefined, { signedBy: await Authority.create() });
  await network.tcp('good.test', 5432);
  for (const port of [HOST_SERVICE, OTHER_SERVICE]) {
    await network.listen(
      createHttpServer((_, response) => response.end('from the host')),
      port,
      '127.0.0.1',
    );
  }

  box = await createFixture({
    policy: policy(),
    files: CLIENT_FILES,
    git: true,
    env: { ...network.env, HOST_TOKEN: REAL },
  });
  const socket = (box.env.SSH_AUTH_SOCK = join(box.base, 'agent.sock'));
  agent = execa('ssh-agent', ['-D', '-a', socket], { reject: false });
  await once(agent.stdout, 'data');
  await box.host(
    'git clone -q --bare . ../../repo.git && cd ../.. && ssh-keygen -q -t ed25519 -N "" -f key && ssh-add -q key',
    { reject: true },
  );
  const { address } = await network.origin('git.test', gitOverHttp(box.base, REAL));
  const { server, hostKey } = gitOverSsh(join(box.base, 'repo.git'), readFileSync(join(box.base, 'key.pub')));
  await network.listen(server, 2222, address);
  writeFiles(box.home, { '.ssh/known_hosts': `[git.test]:2222 ${hostKey}\n` });
  await box.host('ssh-keygen -q -H -f ~/.ssh/known_hosts');
});

afterAll(async () => {
  agent?.kill();
  await box?.dispose();
  await network?.close();
});

/** Runs a line, and also gives the events that it caused. */
async function run(line) {
  const result = await box.run(line);
  const all = box.events();
  const last = all.findLast(({ code }) => code === 'command-started').commandId;
  const events = all.filter(({ commandId, kind }) => commandId === last && kind !== 'command');
  return { ...result, events, blocked: events.filter(({ verdict }) => verdict === 'blocked').map(({ code }) => code) };
}
const reached = (host) => shared.requests.some((request) => request.host === host);

describe('with no set-up', () => {
  async function works([program, line, expected], { skip }) {
    const { stdout, stderr, exitCode } = await box.run(line);
    if (exitCode === 127 && !(await box.has(program, { optional: program === 'cargo' }))) skip();
    expect(stdout, stderr).toContain(expected);
  }

  // Ports below 1024 take a capability. Rust and pyenv are installed for one account, so the other may have none.
  test.for([
    ['curl', 'curl -fsS --noproxy "*" https://good.test/ http://good.test/', 'hellohello'],
    ['python3', 'python3 strict.py', 'hello'],
    [
      'cargo',
      'CARGO_REGISTRIES_MOCK_INDEX=sparse+https://good.test/cargo/ cargo generate-lockfile && cat Cargo.lock',
      '1.2.3',
    ],
  ])('%s: %s', BOTH_USERS, works);

  test.for([
    ['curl', 'curl -fsS https://good.test/ http://good.test/', 'hellohello'],
    ['wget', 'wget -qO- https://good.test/', 'hello'],
    ['git', 'git ls-remote https://git.test/repo.git', 'refs/heads/main'],
    ['node', `node -e 'fetch("https://good.test/").then((r) => r.text()).then(console.log)'`, 'hello'],
    [
      'npm',
      'echo cafile=/etc/ssl/certs/ca-certificates.crt > /tmp/npmrc && npm view --userconfig /tmp/npmrc --no-update-notifier --registry https://good.test/npm/ thing version',
      '1.2.3',
    ],
    ['pip3', 'pip3 --disable-pip-version-check index versions -i https://good.test/simple/ thing', '1.2.3'],
    ['go', 'GOPROXY=https://good.test/go GONOSUMDB=good.test go list -m good.test/thing@v1.2.3', 'v1.2.3'],
    ['javac', 'java -XX:TieredStopAtLevel=1 Get.java', 'hello'],
    ['socat', 'echo raw | socat -t 30 - TCP:good.test:5432', 'raw'],
  ])('%s: %s', works);
});

describe('the allow list', () => {
  test('a denied name explains itself once, makes one alert, and is never looked up', async () => {
    const { stdout, stderr, events } = await run(
      'curl -s "http://denied.test/[1-98]" https://denied.test/; curl -s --noproxy "*" https://denied.test/',
    );
    expect(stdout.match(/bulkhead allow denied.test/g)).toHaveLength(99);
    expect(stderr.match(/denied.test is not on the allow list[^]*?bulkhead allow denied.test/g)).toHaveLength(1);
    expect(events[0]).toMatchObject({
      kind: 'network',
      verdict: 'blocked',
      host: 'denied.test',
      process: expect.stringMatching(/^curl /),
    });
    const alerts = await box.client.call('alerts.list');
    expect(alerts.filter(({ what }) => what.includes('denied.test'))).toMatchObject([{ count: 100 }]);
    expect(network.queries).not.toContain('denied.test');
  });

  test('spellings of a name come to one, or are refused', async () => {
    const { stdout, events } = await run(
      'for h in GOOD.test. good.test.neighbour.test 0xcb.0.113.100; do curl -fs https://$h/ || echo " no"; done',
    );
    expect(stdout).toBe('hello no\n no');
    expect(events.map(({ code, host }) => [code, host])).toEqual([
      ['allowed', 'good.test'],
      ['unlisted', 'good.test.neighbour.test'],
      ['bare-address', shared.address],
    ]);
  });

  test('a forged answer, a bare address and a neighbour on the same address gain nothing', async () => {
    const { stdout, blocked } = await run(`c() { curl -fsk -m ${20 * SLOWDOWN} "$@" || echo no; }
      c --noproxy "*" --resolve good.test:443:${shared.address} https://good.test/
      c --noproxy "*" --connect-to neighbour.test:443:good.test:443 https://neighbour.test/
      c --connect-to neighbour.test:443:good.test:443 https://neighbour.test/
      c https://good.test/ --next -fs -H "Host: neighbour.test" https://good.test/`);
    expect(stdout).toBe('no\nno\nno\nhellono');
    expect(blocked.filter((code) => code === 'name-mismatch')).toHaveLength(3);
    expect(reached('neighbour.test')).toBe(false);
  });

  test('another port, other bytes on 443, a name for loopback and a bad certificate are refused', async () => {
    network.records.set('moved.test', ['127.0.0.1']);
    const { stdout, blocked } = await run(
      'for u in https://good.test:8443 http://good.test:443 http://moved.test https://unsigned.test; do curl -fsp $u || echo no; done',
    );
    expect(stdout).toBe('no\nno\nno\nno');
    expect([blocked, unsigned.requests]).toEqual([
      ['port-not-allowed', 'not-tls', 'host-address', 'bad-certificate'],
      [],
    ]);
  });

  test('a reset from the origin reaches the client as a failure, and the next request works', async () => {
    await network.tcp('flaky.test', 443, (socket) => socket.resetAndDestroy());
    await network.tcp('flaky.test', 80, (socket) =>
      socket.once('data', () => socket.end('HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n')),
    );
    const { stdout, stderr } = await run(
      'for u in https://flaky.test http://flaky.test https://good.test; do curl -fs $u || echo no; done',
    );
    expect(stdout, stderr).toBe('no\nno\nhello');
  });

  test('a download ends when its rule is removed, and the printed command brings the host back', async () => {
    const curl = box.start(['run', '--', 'curl', '-sN', 'https://good.test/download']);
    await once(curl.stdout, 'data');
    box.setPolicy(policy(RULES.slice(1)));
    const [{ exitCode, stderr }] = await Promise.all([curl, once(download, 'close')]);
    expect([exitCode === 0, stderr]).toEqual([false, expect.stringContaining('rule that allowed good.test has ended')]);
    await box.cli(['allow', 'good.test']);
    expect((await box.run('curl -fsS https://good.test/')).stdout).toBe('hello');
  });

  test('a company proxy is chained after the check, and its password stays outside', async () => {
    const asked = [];
    const proxy = createHttpServer().on('connect', ({ url, headers }, socket) => {
      asked.push([url, atob(headers['proxy-authorization'].slice('Basic '.length))]);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connect(443, shared.address).on('error', () => {})).pipe(socket);
    });
    await network.listen(proxy, 3128, '10.99.0.8');
    const env = { HTTPS_PROXY: 'http://me:proxy-password@10.99.0.8:3128' };
    const { stdout } = await box.run('curl -s https://good.test/ https://neighbour.test/; env', { env });
    expect([stdout.startsWith('hello'), stdout.includes('proxy-password')]).toEqual([true, false]);
    expect(asked).toEqual([['good.test:443', 'me:proxy-password']]);
  });
});

describe('secrets', () => {
  test('the real value reaches its own verified host, and nothing else', async () => {
    const { stdout, blocked } = await run(`c() { t=$1; shift; curl -s -H "Authorization: Bearer $t" "$@"; }
      c $TOKEN -d x https://api.test/; c theirs https://api.test/; c $TOKEN http://api.test/
      c $TOKEN --location-trusted https://api.test/away; env; cat /proc/*/cmdline`);
    expect(blocked).toEqual(['foreign-credential', 'placeholder-misuse', 'placeholder-misuse']);
    expect(api.requests.map(({ tls, headers }) => [tls, headers.authorization])).toEqual(
      Array(2).fill([true, `Bearer ${REAL}`]),
    );
    expect(stdout).toContain(`"authorization":"Bearer ${'*'.repeat(REAL.length)}"`);
    expect(stdout + JSON.stringify(shared.requests)).not.toContain(REAL);
    expect((await box.host(`grep -rl ${REAL} "$BULKHEAD_HOME"`)).stdout).toBe('');
  });

  test("a process that outlives its command keeps that command's secret and company proxy", async () => {
    const { address, requests } = await network.origin('late.test');
    const asked = [];
    const proxy = createHttpServer().on('connect', ({ url }, socket) => {
      asked.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(connect(443, address).on('error', () => {})).pipe(socket);
    });
    await network.listen(proxy, 3129, '10.99.0.8');
    const secrets = { TOKEN: { from: 'env:HOST_TOKEN', hosts: ['late.test'] } };
    box.setPolicy({ ...policy([...RULES, 'late.test']), secrets });
    onTestFinished(() => box.setPolicy(policy()));

    // It connects while another caller's command is the only one that runs, with the guest's proxy and without.
    const send = (flags) => `curl -sS ${flags} -H "Authorization: Bearer $TOKEN" https://late.test/`;
    const late = `read go < /tmp/go; { ${send('')}; ${send('--noproxy "*"')}; } > /tmp/answers 2>&1`;
    const env = { HOST_TOKEN: 'the-first-callers-token', HTTPS_PROXY: 'http://10.99.0.8:3129' };
    await box.run(`mkfifo /tmp/go /tmp/answers; (${late}) >/dev/null 2>&1 &`, { env });
    const { stdout } = await box.run('echo > /tmp/go; cat /tmp/answers');

    expect(stdout).toBe('hello from late.test\nhello from late.test');
    expect(requests.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill(`Bearer ${env.HOST_TOKEN}`));
    expect(new Set(asked)).toEqual(new Set(['late.test:443']));
  });

  test('git pushes over HTTPS', async () => {
    const { stderr } = await box.run('git push https://git.test/repo.git main:pushed');
    expect((await box.host('git -C ../../repo.git branch')).stdout, stderr).toContain('pushed');
  });

  test(
    'git fetches over SSH and signs with the key outside; the agent cannot be changed, nor another port used',
    BOTH_USERS,
    async ({ skip }) => {
      if (!(await box.has('ssh'))) skip();
      const { stdout, stderr, events, blocked } = await run(`git ls-remote ssh://git@git.test:2222/repo.git main
      git -c gpg.format=ssh -c user.signingkey="key::$(ssh-add -L)" commit-tree -S -m signed HEAD^{tree} | xargs git cat-file -p
      ssh-add -D; git ls-remote git@git.test:repo.git`);
      expect(stdout, stderr).toMatch(/refs\/heads\/main[^]*SSH SIGNATURE/);
      expect(events.filter(({ code }) => code === 'ssh-agent-used').map(({ reason }) => reason)).toEqual([
        expect.stringMatching(/a login as git with the key SHA256:/),
        expect.stringMatching(/a "git" signature/),
      ]);
      expect(new Set(blocked)).toEqual(new Set(['ssh-agent-refused', 'port-not-allowed']));
      expect((await box.host('ssh-add -l')).stdout).toContain('ED25519');
    },
  );
});

describe('ports', () => {
  const get = (address, port) =>
    fetch(`http://${address}:${port}/`).then(
      (answer) => answer.text(),
      () => 'refused',
    );

  test('a server inside serves the next command, and the host on loopback only', async () => {
    const serve = `for (const port of [${PUBLISHED}, ${UNPUBLISHED}]) http.createServer((_, r) => r.end("inside")).listen(port)`;
    await box.run(`node -e '${serve}' >/dev/null 2>&1 &`);
    await expect
      .poll(() => box.client.call('ports.list'))
      .toEqual([
        { port: PUBLISHED, hostPort: PUBLISHED, process: expect.stringMatching(/^node /) },
        { port: UNPUBLISHED, process: expect.stringMatching(/^node /) },
      ]);
    const byEitherName = `curl -s localhost:${UNPUBLISHED} $(uname -n):${UNPUBLISHED}`;
    expect((await box.run(byEitherName)).stdout).toBe('insideinside');
    expect([
      await get('127.0.0.1', PUBLISHED),
      await get('203.0.113.7', PUBLISHED),
      await get('127.0.0.1', UNPUBLISHED),
    ]).toEqual(['inside', 'refused', 'refused']);
    await box.client.call('ports.publish', { port: UNPUBLISHED });
    expect(await get('127.0.0.1', UNPUBLISHED)).toBe('inside');
  });

  test("of the host's services, only the granted one is reached", async () => {
    const { stdout } = await box.run(
      `for p in ${HOST_SERVICE} ${OTHER_SERVICE}; do curl -s localhost:$p || echo ", and no"; done`,
    );
    expect(stdout).toBe('from the host, and no');
  });

  // By default gVisor's connections are not watched.
  test.skipIf(TIER === 'gvisor')('a command that fails for want of a service is told how to allow it', async () => {
    const call = `curl -s localhost:${HOST_SERVICE}; curl -s localhost:${OTHER_SERVICE}`;
    expect((await box.run(call)).stderr).toMatch(RegExp(`listens on localhost:${OTHER_SERVICE}\\. .*--host-port`));
    expect(await box.run(`${call}; true`)).toMatchObject({ stdout: 'from the host', stderr: '' });
    expect((await box.run(`curl -s localhost:${HOST_SERVICE}; false`)).stderr).toBe('');
  });
});
