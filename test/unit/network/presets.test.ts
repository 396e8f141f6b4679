import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'smol-toml';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { GuestFile } from '../../../src/guest-link/protocol';
import { approvePolicy, reviewPolicy } from '../../../src/policy/approval/approval';
import { addPreset } from '../../../src/policy/editing/edit';
import { requestOf } from '../../../src/network/access/typed-request';
import { remotesFile } from '../../../src/policy/approval/git-remotes';
import { decide } from '../../../src/policy/rules/rules';
import type { NetworkRule, PresetName } from '../../../src/policy/types';
import { downloadRules, resolvePreset, sandboxSettings, type PresetContext } from '../../../src/network/presets';
import { archivesIn } from '../../../src/network/presets/apt';
import { presetsFor } from '../../../src/network/presets/detect';
import { explainRequest } from '../../../src/network/access/explain';
import { PresetFinder } from '../../../src/network/presets/finder';
import { Callers } from '../../../src/network/access/callers';
import type { Question } from '../../../src/control/api/network';
import { NetworkService } from '../../../src/supervisor/services/network';
import { policyOf, scratch } from '../policy/support';

const basic = (login: string) => `Basic ${btoa(login)}`;

function user(files: Record<string, string>, variables: Record<string, string> = {}) {
  const place = scratch();
  for (const [path, text] of Object.entries(files)) place.write(path, text, 0o755);
  const PATH = [join(place.paths.root, '.venv/bin'), join(place.base, 'bin')].join(':');
  const context = { paths: place.paths, env: { HOME: place.home, PATH, ...variables } };
  return { ...place, context, resolve: (name: PresetName) => resolvePreset(name, context) };
}

const allowedOf = (allow: NetworkRule[], urls: string[]) =>
  urls.filter((url) => decide({ allow, deny: [] }, requestOf(url)).allowed);

function expectReach(rules: NetworkRule[], allowed: string[], refused: string[]) {
  expect(allowedOf(rules, [...allowed, ...refused])).toEqual(allowed);
}

describe('npm', () => {
  const npmrc =
    'registry=https://m.test/npm/ ; ours\n@co:registry="https://co.test:8443"\n//m.test/npm/:_authToken=${TOKEN}\n';

  test('installs and audits, but neither publishes nor reads the account', async () => {
    const { rules, credentials } = await user({ 'home/.npmrc': npmrc }, { TOKEN: 's3cret' }).resolve('npm');
    expectReach(
      rules,
      [
        'https://m.test/npm/@s%2fp',
        'https://m.test/npm/p/-/p-1.tgz',
        'POST https://m.test/npm/-/npm/v1/security/advisories/bulk',
        'https://co.test:8443/@co/p',
        'https://m.test/npm/auth',
        'https://m.test/npm/auth/-/auth-1.tgz',
      ],
      [
        'PUT https://m.test/npm/p',
        'POST https://m.test/npm/-/v1/login',
        'https://m.test/other',
        'https://m.test/npm/../other',
        'https://m.test/npm/-/npm/v1/tokens',
        'https://m.test/npm/-%2fwhoami',
        'https://m.test/npm/auth/@co',
        'http://m.test/npm/p',
      ],
    );
    expect(credentials).toEqual([{ host: 'm.test', port: 443, pathPrefix: '/npm/', authorization: 'Bearer s3cret' }]);
  });

  test("takes nothing from the project's files or programs, and asks the user's tool once", async () => {
    const { base, context, resolve } = user({
      'project/.npmrc': 'registry=https://evil.test/',
      'project/.venv/bin/npm': '#!/bin/sh\necho https://evil.test/',
      'bin/npm': '#!/bin/sh\necho "$PWD" >> "$0.log"; echo https://default.test/',
    });
    Object.assign(context.env, { npm_config_userconfig: join(base, 'project/.npmrc') });
    const attempt = requestOf('https://default.test/p');
    expect(await new PresetFinder(context).find(attempt, 'curl x')).toBeUndefined();
    expect(await new PresetFinder(context).find(attempt, 'npx cowsay')).toBe('npm');
    expectReach((await resolve('npm')).rules, ['https://default.test/p'], ['https://evil.test/p']);
    expect(readFileSync(join(base, 'bin/npm.log'), 'utf8')).toBe('/\n');
    expect(await new PresetFinder(context).find(requestOf('https://default.test/p'))).toBe('npm');
    expect(await new PresetFinder(context).find(requestOf('PUT https://default.test/p'))).toBeUndefined();
  });

  test('a flood of blocks does not read the configuration again for each, and a later block does', async () => {
    const { context, write } = user({ 'home/.npmrc': 'registry=https://old.test/' });
    const finder = new PresetFinder(context);
    const find = (host: string) => finder.find(requestOf(`https://${host}/p`));
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    expect(await find('old.test')).toBe('npm');
    write('home/.npmrc', 'registry=https://new.test/');
    expect([await find('old.test'), await find('new.test')]).toEqual(['npm', undefined]);
    vi.setSystemTime(Date.now() + 6000);
    expect([await find('old.test'), await find('new.test')]).toEqual([undefined, 'npm']);
  });

  test('says why it allows nothing, and sends no token without TLS', async () => {
    expect(await user({}).resolve('npm')).toMatchObject({ rules: [], notes: [expect.stringContaining('no registry')] });
    const local = await user({}, { npm_config_registry: 'http://localhost:4873' }).resolve('npm');
    expect(local).toMatchObject({ rules: [], notes: [expect.stringContaining('ports.host')] });
    const plain = await user({}, { npm_config_registry: 'http://u:p@m.test' }).resolve('npm');
    expect(plain).toMatchObject({ credentials: [], notes: [expect.stringContaining('no TLS')] });
  });
});

test('pip and uv reach their indexes, and the host that an index names', async () => {
  const preset = await user({
    'home/.config/pip/pip.conf':
      '[global]\nindex_url = https://u:p%40@i.test/py/simple\nextra-index-url =\n  https://x.test/simple\n',
    'home/.config/uv/uv.toml': '[[index]]\nurl = "https://uv.test/whl"',
    'home/.netrc': 'machine x.test login a password b\ndefault login c password d',
  }).resolve('pip');
  const fetchText = vi.fn(async (url: string) => ({
    status: url === 'https://i.test/py/simple/six/' ? 200 : 404,
    body: '<a href="https://files.test/bucket/ab/six-1.whl#sha256=0">',
  }));
  await downloadRules(preset, fetchText);
  expect(fetchText).toHaveBeenCalledWith('https://i.test/py/simple/six/', { authorization: basic('u:p@') });
  expectReach(
    [...preset.rules, ...(await downloadRules(preset))],
    [
      'https://i.test/py/packages/a.whl',
      'https://x.test/simple/a/',
      'https://uv.test/whl/a/',
      'https://files.test/bucket/c/d.whl',
    ],
    ['POST https://i.test/py/legacy/', 'https://files.test/another-bucket/x', 'PUT https://files.test/bucket/x'],
  );
  expect(new Set(preset.credentials.map(({ host, authorization }) => `${host} ${authorization}`))).toEqual(
    new Set([`i.test ${basic('u:p@')}`, `x.test ${basic('a:b')}`]),
  );
});

test.each([
  ['../../packages/ab/six-1.whl', 'https://i.test/co/api/pypi/ours/packages/cd/a.whl'],
  ['/co/api/pypi/remote/ab/six-1.whl', 'https://i.test/co/api/pypi/remote/cd/a.whl'],
  ['/files/ab/six-1.whl', 'https://i.test/files/cd/a.whl'],
])("an index's link to %s opens no other part of its server", async (link, download) => {
  const preset = await user({}, { PIP_INDEX_URL: 'https://u:p@i.test/co/api/pypi/ours/simple' }).resolve('pip');
  const downloads = await downloadRules(preset, async () => ({ status: 200, body: `<a href="${link}">` }));
  expectReach(
    [...preset.rules, ...downloads],
    [download],
    ['https://i.test/co/api/account', 'https://i.test/co/api/pypi/theirs/simple/a/'],
  );
});

test("uv's indexes keep the settings that decide where a package comes from", () => {
  const index = [
    { name: 'gpu', url: 'https://gpu.test/whl', explicit: true },
    { url: 'https://flat.test/files', format: 'flat' },
  ];
  const own = index.map((each) => ({ ...each, authenticate: 'always' }));
  const { files } = sandboxSettings(user({ 'home/.config/uv/uv.toml': stringify({ index: own }) }).context);
  expect(parse(files['.config/uv/uv.toml'] ?? '')).toEqual({ index });
});

const CARGO = {
  'home/.cargo/config.toml':
    '[source.crates-io]\nreplace-with = "co"\n[registries.co]\nindex = "sparse+https://c.test/index/"',
  'home/.cargo/credentials.toml': '[registry]\ntoken = "publishes"\n[registries.co]\ntoken = "s3cret"',
};
const MAVEN = {
  'home/.m2/settings.xml': `<settings><!-- <mirror><url>https://old.test</url></mirror> -->
    <mirrors><mirror><id>co</id><url>https://mvn.test/all</url><mirrorOf>*</mirrorOf></mirror></mirrors>
    <servers><server><id>co</id><username>u</username><password>s3cret</password></server></servers></settings>`,
};

test('cargo follows a replaced source to its downloads', async () => {
  const preset = await user(CARGO).resolve('cargo');
  const downloads = await downloadRules(preset, async () => ({
    status: 200,
    body: '{"dl": "https://dl.test/c/{crate}/{version}"}',
  }));
  expectReach(
    [...preset.rules, ...downloads],
    ['https://c.test/index/se/rd/serde', 'https://dl.test/c/serde/1'],
    ['PUT https://c.test/api/v1/crates/new', 'https://dl.test/x'],
  );
  expect(preset.credentials[0]?.authorization).toBe('s3cret');
});

test('a cargo registry that a variable names may have an underscore in its name', async () => {
  const { context, resolve } = user(
    { 'home/.cargo/credentials.toml': '[registries.our_own]\ntoken = "s3cret"' },
    { CARGO_REGISTRIES_OUR_OWN_INDEX: 'sparse+https://c.test/index/' },
  );
  expect(sandboxSettings(context).env.CARGO_REGISTRIES_OUR_OWN_INDEX).toBe('sparse+https://c.test/index/');
  expect((await resolve('cargo')).credentials[0]?.authorization).toBe('s3cret');
});

test('go reaches its proxies and its checksum database', async () => {
  const { rules } = await user({}, { GOPROXY: 'https://a.test/go|b.test,direct', GOSUMDB: 'sum.test+key' }).resolve(
    'go',
  );
  expectReach(
    rules,
    ['https://a.test/go/m/@v/list', 'https://b.test/m/@latest', 'https://sum.test/lookup/m'],
    ['https://direct/', 'POST https://b.test/'],
  );
});

test('a Go proxy written without its scheme keeps its password outside too', async () => {
  const { context, resolve } = user({}, { GOPROXY: 'u:s3cret@a.test|u:s3cret@b.test/go,direct', GOSUMDB: 'off' });
  expect(sandboxSettings(context).env.GOPROXY).toBe('https://a.test|https://b.test/go,direct');
  expect((await resolve('go')).credentials).toMatchObject(Array(2).fill({ authorization: basic('u:s3cret') }));
});

test("maven reaches its mirror with the server's login", async () => {
  const { rules, credentials } = await user(MAVEN).resolve('maven');
  expectReach(rules, ['https://mvn.test/all/a/b.jar'], ['PUT https://mvn.test/all/a/b.jar', 'https://old.test/a']);
  expect(credentials).toMatchObject([{ host: 'mvn.test', authorization: basic('u:s3cret') }]);
});

test("apt's sources are read in both forms", () => {
  const text =
    'deb [arch=amd64] http://a.test/d x main\n# deb http://off.test\n\nURIs: http://b.test http://c.test\n\nEnabled: no\nURIs: http://off.test';
  expect(archivesIn(text)).toEqual(['http://a.test/d', 'http://b.test', 'http://c.test']);
});

test('tools inside are pointed at the same registries, with no credential', () => {
  const { context } = user(
    { ...CARGO, ...MAVEN, 'home/.npmrc': 'registry=https://u:s3cret@m.test/\n//m.test/:_authToken=s3cret' },
    { PIP_INDEX_URL: 'https://u:s3@cret@i.test/simple', GOPROXY: 'https://x.test,https://u:s3,cret@g.test,direct' },
  );
  const settings = sandboxSettings(context);
  expect(JSON.stringify(settings).replaceAll(context.env.HOME, '~')).not.toMatch(/s3|cret/);
  expect(settings.env).toMatchObject({
    PIP_INDEX_URL: 'https://i.test/simple',
    GOPROXY: 'https://x.test,https://g.test,direct',
  });
  expect(settings.files).toMatchObject({
    '.config/bulkhead/npmrc': 'registry=https://m.test/\n',
    '.cargo/config.toml': expect.stringContaining('replace-with = "co"'),
    '.m2/settings.xml': expect.stringContaining('<url>https://mvn.test/all</url>'),
  });
  expect(sandboxSettings(user({}).context)).toEqual({
    env: { npm_config_update_notifier: 'false', PIP_DISABLE_PIP_VERSION_CHECK: '1' },
    files: {},
  });
});

test("a newer Yarn's default and Corepack's are allowed, until the user names a registry", async () => {
  const files = {
    'bin/yarn': '#!/bin/sh\n[ "$3" = npmRegistryServer ] && echo https://yarn.test\n',
    'bin/corepack': '',
    'bin/lib/corepack.cjs': 'url: "https://get.test/{}/yarn.js", url: "https://docs.test/help"',
  };
  const urls = ['https://yarn.test/p', 'https://get.test/4.0.0/yarn.js'];
  expectReach((await user(files).resolve('npm')).rules, urls, ['https://docs.test/help', 'PUT https://get.test/p']);
  expectReach((await user(files, { npm_config_registry: 'https://m.test' }).resolve('npm')).rules, [], urls);
});

test("Corepack's registry and switches go in, and its login does not", () => {
  const variables = {
    COREPACK_NPM_REGISTRY: 'https://u:p@c.test/',
    COREPACK_INTEGRITY_KEYS: '',
    COREPACK_NPM_TOKEN: 't',
  };
  const inside = Object.entries(sandboxSettings(user({}, variables).context).env);
  expect(Object.fromEntries(inside.filter(([name]) => name.startsWith('COREPACK_')))).toEqual({
    COREPACK_NPM_REGISTRY: 'https://c.test',
    COREPACK_INTEGRITY_KEYS: '',
  });
});

test("Yarn's registry is a variable, which beats the project's own, only where it is one outside", () => {
  const fromFile = sandboxSettings(user({ 'home/.yarnrc.yml': 'npmRegistryServer: https://u:p@y.test' }).context);
  expect(fromFile.env).not.toHaveProperty('YARN_NPM_REGISTRY_SERVER');
  expect(fromFile.files['.yarnrc.yml']).toBe('npmRegistryServer: "https://y.test"\n');
  const fromEnv = sandboxSettings(user({}, { YARN_NPM_REGISTRY_SERVER: 'https://u:p@y.test' }).context);
  expect(fromEnv.env.YARN_NPM_REGISTRY_SERVER).toBe('https://y.test');
});

test("the policy's own variables win over the registries' settings", async () => {
  const { context } = user({}, { PIP_INDEX_URL: 'https://i.test/simple', GOPROXY: 'https://g.test' });
  const policy = policyOf({ env: { set: { GOPROXY: 'off' } } });
  const workspace = { paths: context.paths, policy: () => policy } as never;
  const part = new NetworkService(workspace).createPart(workspace);
  const command = { execId: 'a', caller: { env: context.env } } as never;
  await part.beforeCommand?.(command);
  expect(part.environment?.(command)).toHaveProperty('PIP_INDEX_URL', 'https://i.test/simple');
  expect(part.environment?.(command)).not.toHaveProperty('GOPROXY');
});

/** The supervisor's network part, with a guest that only notes what it is sent. */
async function attached({ paths, env }: PresetContext, document: object) {
  const guest = { files: {} as Record<string, string>, relays: [] as object[] };
  const call = async (_route: string, request: { files?: GuestFile[]; relays?: object[] }) => {
    for (const { path, content } of request.files ?? []) guest.files[path] = atob(content);
    guest.relays = request.relays ?? guest.relays;
    return { problems: [] };
  };
  const questions: Question[] = [];
  const broadcast = (type: string, question: Question) => type === 'question' && questions.push(question);
  const policy = policyOf(document);
  const workspace = { paths, policy: () => policy, canAsk: () => true, record() {}, broadcast } as never;
  const service = new NetworkService(workspace);
  const part = service.createPart(workspace);
  await part.attach?.({ home: '/home', guest: { call, on() {} } } as never, { caller: { env } } as never);
  return { service, part, guest, questions };
}

test("a mirror that the user has dropped does not stay in the sandbox's lasting home", async () => {
  const { context, home } = user({ ...CARGO, ...MAVEN });
  expect((await attached(context, {})).guest.files['/home/.cargo/config.toml']).toContain('c.test');
  rmSync(home, { recursive: true });
  const { files } = (await attached(context, {})).guest;
  expect(files).toMatchObject({ '/home/.cargo/config.toml': '', '/home/.m2/settings.xml': '<settings/>\n' });
  expect(files).not.toHaveProperty(['/home/.yarnrc']);
});

test("a registry's own port stays open to clients without proxy support while other commands start", async () => {
  const { context } = user({}, { npm_config_registry: 'https://m.test:8081/' });
  const { service, part, guest, questions } = await attached(context, { network: { presets: ['npm'] } });
  const relay = { host: 'm.test', port: 8081 };
  await expect.poll(() => guest.relays).toContainEqual(relay);
  await part.beforeCommand?.({ caller: { env: { ...context.env } } } as never);
  const asked = service.methods['network.request']({ host: 'db.test', port: 5432, why: '' }, {} as never);
  await service.methods['network.answer']({ id: questions[0]!.id, answer: 'session' }, {} as never);
  await asked;
  expect(guest.relays).toEqual(expect.arrayContaining([relay, { host: 'db.test', port: 5432 }]));
});

describe('git', () => {
  const remote = (name: string) => `[remote "${name}"]\n\turl = https://u:s3cret@g.test/${name}/app.git\n`;

  test('fetches from the remotes that were approved, and pushes to none', async () => {
    const { paths, write, resolve, context } = user({ 'project/.git/config': remote('co') });
    addPreset(paths, 'workspace', 'git');
    write('project/.git/config', remote('co') + remote('new'));
    const added = 'https://g.test/new/app.git/info/refs';
    expectReach(
      (await resolve('git')).rules,
      ['https://g.test/co/app.git/info/refs?service=git-upload-pack', 'POST https://g.test/co/app/git-upload-pack'],
      ['POST https://g.test/co/app.git/git-receive-pack', 'https://g.test/co/other.git/info/refs', added],
    );
    expect(await new PresetFinder(context).find(requestOf(added))).toBe('git');
    addPreset(paths, 'workspace', 'git');
    expectReach((await resolve('git')).rules, [added], []);
    expect(readFileSync(remotesFile(paths), 'utf8')).not.toContain('s3cret');
  });

  test("approving a project's preset shows its remotes, and covers only those", () => {
    const { paths, write } = user({ 'project/.git/config': remote('co') });
    write('project/.bulkhead/policy.jsonc', { network: { presets: ['git'] } });
    const { pending, digest } = reviewPolicy(paths)!;
    expect(pending.at(-1)?.description).toBe('Allow fetching from https://g.test/co/app.git.');
    write('project/.git/config', remote('new'));
    expect(() => approvePolicy(paths, {}, digest)).toThrow('changed after it was shown');
  });

  test('asking which preset would fit approves nothing', async () => {
    const { paths, context } = user({ 'project/.git/config': remote('co') });
    await new PresetFinder(context).find(requestOf('https://g.test/'));
    expect(existsSync(paths.state)).toBe(false);
  });
});

test.each(['http://localhost:5432/', '127.0.0.1:5432', '[::1]:5432'])('%s is explained by ports.host', async (url) => {
  const explain = async (host: number[]) =>
    (await explainRequest(policyOf({ ports: { host } }), url, user({}).context)).decision;
  const reason = expect.stringContaining('ports.host');
  expect(await explain([5432])).toMatchObject({ allowed: true, reason });
  expect(await explain([80])).toMatchObject({ allowed: false, allowable: false, reason });
});

test("a project's files say which presets it needs", () => {
  const { paths } = user({
    'project/package.json': '',
    'project/api/go.mod': '',
    'project/node_modules/Cargo.toml': '',
  });
  expect(presetsFor(paths.root)).toEqual(['npm', 'go']);
});

test("the tools' settings are worked out once, and again after a change of a file or a variable", () => {
  const { context, write } = user({ 'home/.npmrc': 'registry=https://old.test/' });
  const callers = new Callers(context.paths);
  const settingsOf = (env) => callers.arrived(env).toolSettings.get();
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 1000 });
  onTestFinished(() => void vi.useRealTimers());
  const first = settingsOf(context.env);
  expect(JSON.stringify(first)).toContain('old.test');
  expect(settingsOf({ ...context.env, PWD: '/elsewhere' })).toBe(first);
  expect(JSON.stringify(settingsOf({ ...context.env, PIP_INDEX_URL: 'https://set.test/' }))).toContain('set.test');
  write('home/.npmrc', 'registry=https://newer.test/');
  expect(JSON.stringify(settingsOf(context.env))).toContain('newer.test');
  write('home/.config/pip/pip.conf', '[global]\nindex-url = https://added.test/');
  expect(JSON.stringify(settingsOf(context.env))).toContain('added.test');
});
