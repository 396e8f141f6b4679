import { describe, expect, test } from 'vitest';
import { importPolicy } from '../../../src/policy/import';
import { byReason } from '../../../src/policy/import/remarks';

const place = { root: '/home/u/app', home: '/home/u' };
const fromJson = (settings: object) => importPolicy(JSON.stringify(settings), 'settings.json', place);
const fromToml = (text: string) => importPolicy(text, 'config.toml', place);
const names = (remarks: { setting: string }[]) => remarks.map(({ setting }) => setting);

describe('sandbox-runtime', () => {
  test('carries over what it can, and lists the rest', () => {
    const { source, document, skipped, widened } = fromJson({
      network: {
        allowedDomains: ['GitHub.com', '*.example.org', '*.com', 'pin.test'],
        deniedDomains: ['bad.example.org'],
        allowUnixSockets: ['/var/run/docker.sock'],
        tlsTerminate: { excludeDomains: ['pin.test', 'unlisted.test'] },
      },
      filesystem: {
        denyRead: ['~/.ssh', './secrets/', '~/app/keys', '~/**/*.pem'],
        allowRead: ['~/data'],
        allowWrite: ['.', '/tmp'],
        denyWrite: ['.env'],
      },
      credentials: {
        envVars: [
          { name: 'GH', mode: 'mask', injectHosts: ['github.com'] },
          { name: 'ANY', mode: 'mask' },
        ],
      },
      enableWeakerNestedSandbox: true,
    });
    expect({ source, widened }).toEqual({ source: 'sandbox-runtime', widened: [] });
    expect(document).toEqual({
      version: 1,
      network: {
        allow: ['github.com', '*.example.org', { host: 'pin.test', inspect: false }],
        deny: ['bad.example.org'],
        unlisted: 'block',
      },
      files: { hide: ['secrets', 'keys', '**/*.pem'], hold: ['.env'] },
      secrets: { GH: { from: 'env:GH', hosts: ['github.com'] } },
    });
    expect(names(skipped).sort()).toEqual([
      'credentials.envVars: ANY',
      'enableWeakerNestedSandbox',
      'filesystem.allowRead: ~/data',
      'filesystem.allowWrite: /tmp',
      'filesystem.denyRead: ~/.ssh',
      'network.allowUnixSockets',
      'network.allowedDomains: *.com',
      'network.tlsTerminate.excludeDomains: unlisted.test',
    ]);
  });

  test('a denial is never lost in silence', () => {
    const network = (deniedDomains: string[]) => ({ allowedDomains: ['*.x.test'], deniedDomains });
    expect(fromJson({ network: network(['*']) }).document.network).toEqual({ unlisted: 'block' });
    expect(fromJson({ network: network(['api-*.x.test']) }).document.network?.deny).toEqual(['*.x.test']);
    expect(names(fromJson({ network: network(['x.*']) }).widened)).toEqual(['network.deniedDomains: x.*']);
    const filesystem = { allowRead: ['~/a', '~/b'], denyRead: ['~/a/key', '/etc/x'], allowWrite: ['src'] };
    const { document, widened } = fromJson({ filesystem });
    expect(document.files).toEqual({ read: ['~/b'] });
    expect(names(widened)).toEqual(['filesystem.denyRead: /etc/x', 'filesystem.allowWrite']);
  });

  test('another project that could be written goes under files.write, and caches and denied files do not', () => {
    const allowWrite = ['.', '~/code/lib/', '/srv/data/**', '~/.cache', '/tmp/x', '~', '/', '~/a', '~/b', '~/c/*.log'];
    const { document, skipped } = fromJson({ filesystem: { allowWrite, denyWrite: ['~/a/x'], denyRead: ['~/b/x'] } });
    expect(document.files).toEqual({ write: ['~/code/lib', '/srv/data'] });
    expect(names(skipped).filter((name) => name.includes('allowWrite'))).toHaveLength(7);
  });

  test('a project that could not be written is held whole', () => {
    expect(fromJson({ filesystem: { allowWrite: [] } }).document.files).toEqual({ hold: ['**'] });
  });
});

test('Claude Code', () => {
  const { source, document, skipped, widened } = fromJson({
    model: 'x',
    sandbox: {
      enabled: true,
      excludedCommands: ['docker'],
      network: {
        allowedDomains: ['*.a.test'],
        allow: [
          { domain: 'api.test', access: 'read', path: '/v1/*' },
          { domain: 'odd.test', access: 'sideways' },
        ],
        ask: [{ domain: 'x.a.test' }],
        deny: [{ domain: 'api.test', path: '/v1/admin' }],
        allowLocalPorts: [5432],
      },
    },
    permissions: {
      allow: ['WebFetch(domain:docs.test)', 'Bash(ls:*)'],
      deny: ['WebFetch(domain:bad.test)', 'Read(./.env)'],
    },
  });
  expect(source).toBe('claude-code');
  expect(document).toEqual({
    version: 1,
    network: {
      allow: [
        { host: 'api.test', methods: ['GET', 'HEAD'], paths: ['/v1/*'] },
        '*.a.test',
        { host: 'docs.test', methods: ['GET', 'HEAD'] },
      ],
      deny: [{ host: 'api.test', paths: ['/v1/admin**'] }, 'bad.test'],
    },
    files: { hide: ['.env'] },
    ports: { host: [5432] },
  });
  expect(names(skipped)).toEqual([
    'sandbox.network.allow: odd.test',
    'sandbox.excludedCommands',
    'permissions.allow: Bash(ls:*)',
    'model',
  ]);
  expect(names(widened)).toEqual(['sandbox.network.ask: x.a.test']);
});

test("Claude Code's other settings are listed, a lost deny or ask rule is a warning, and a reason is given once", () => {
  const allow = Array.from({ length: 100 }, (_, index) => `Bash(tool${index}:*)`);
  const { skipped, widened } = fromJson({
    env: { KEY: 'dummy' },
    hooks: {},
    permissions: {
      allow,
      deny: ['Bash(curl:*)', 'WebFetch'],
      ask: ['Read(./a)'],
      additionalDirectories: ['../b'],
      defaultMode: 'plan',
    },
  });
  expect(byReason(skipped).map(({ settings }) => (settings.length > 1 ? settings.length : settings[0]))).toEqual([
    100,
    'permissions.additionalDirectories',
    'permissions.defaultMode',
    'env',
    'hooks',
  ]);
  expect(names(widened)).toEqual([
    'permissions.deny: Bash(curl:*)',
    'permissions.deny: WebFetch',
    'permissions.ask: Read(./a)',
  ]);
  expect(JSON.stringify(skipped)).not.toContain('dummy');
});

test("VS Code's network stays closed unless the file opens it", () => {
  const text = `\ufeff{ // settings\r\n "editor.tabSize": 2,
    "chat.agent.sandbox.network": { "allowedDomains": ["a.test"] }, "chat.agent.deniedNetworkDomains": ["b.test"],
    "chat.agent.sandbox.fileSystem.userConfiguredPaths": { "readonlyPaths": ["/data", "docs"], "deniedPaths": ["keys"], }, }`;
  const { source, document, skipped } = importPolicy(text, 'settings.json', place);
  expect(source).toBe('vscode');
  expect(document).toEqual({
    version: 1,
    network: { allow: ['a.test'], deny: ['b.test'] },
    files: { hide: ['keys'], hold: ['docs'], read: ['/data'] },
  });
  expect(names(skipped)).toEqual(['chat.agent.sandbox.network.allowNetwork']);
});

describe('Codex', () => {
  const profile = `
    [permissions.dev]
    extends = ":workspace"
    filesystem = { ":workspace_roots" = { "**/*.env" = "deny", "docs" = "read" }, "/opt/sdk" = "read" }
    network = { enabled = true, mode = "limited", domains = { "**.a.test" = "allow", "x.a.test" = "deny", "*" = "allow" } }`;

  test('a profile keeps its limited mode, and ** includes the name itself', () => {
    const methods = ['GET', 'HEAD', 'OPTIONS'];
    const { document, skipped } = fromToml(`default_permissions = "dev"${profile}`);
    expect(document).toEqual({
      version: 1,
      network: {
        allow: [
          { host: 'a.test', methods },
          { host: '*.a.test', methods },
        ],
        deny: ['x.a.test'],
        unlisted: 'read',
      },
      files: { hide: ['**/*.env'], hold: ['docs'], read: ['/opt/sdk'] },
    });
    expect(names(skipped)).toEqual(['permissions.dev.network.domains: *']);
  });

  test('sandbox_mode overrides profiles, and a network that is off stays off', () => {
    const closed = { version: 1, network: { unlisted: 'block' }, files: { hold: ['**'] } };
    expect(fromToml(`sandbox_mode = "read-only"${profile}`).document).toEqual(closed);
    expect(fromToml(profile.replace('true', 'false')).document.network?.allow).toBeUndefined();
    expect(names(fromToml('[sandbox_workspace_write]\nnetwork_access = true').skipped)).toEqual([
      'sandbox_workspace_write.network_access',
    ]);
  });
});

test.each([
  ['a.json', '{"name": "x"}', 'no sandbox settings'],
  ['a.json', '{"network": {}, "network": {}}', 'a.json:1:17: Duplicate key'],
  ['a.toml', 'default_permissions = "Dev"\n[permissions.dev]', 'a profile "Dev" that it does not have'],
  ['a.toml', 'a = 1\na = 2', 'a.toml:2:1'],
  ['a.toml', `a = ${'['.repeat(50_000)}`, 'nested'],
  ['a.toml', `[${'a.'.repeat(50_000)}a]`, 'nested too deep'],
])('unusable input %# is refused with its cause', (file, text, message) => {
  expect(() => importPolicy(text, file)).toThrow(message);
});
