import { createHash } from 'node:crypto';
import { chmodSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { defaultPolicy } from '../../../src/policy/layers/merge';
import { looksLikeGvisor } from '../../../src/tiers/confirm';
import { findEndpoint } from '../../../src/tiers/docker/endpoint';
import { isLocal } from '../../../src/tiers/docker/engine';
import { chooseImage } from '../../../src/tiers/docker/image';
import { acceptedRuntimes, containerOptions, enforceableLimits, identityInside } from '../../../src/tiers/docker/plan';
import { assertPodmanCanMount } from '../../../src/tiers/docker/podman';
import { seccompProfile } from '../../../src/tiers/docker/seccomp';
import { withSubmounts } from '../../../src/tiers/docker/submounts';
import { guestProgram } from '../../../src/tiers/guest-program';
import { accountFiles } from '../../../src/tiers/identity';
import { unenforcedLimits } from '../../../src/tiers/limits';
import { planHostImage } from '../../../src/tiers/local/host-image';
import { readPaths } from '../../../src/tiers/local/layout';
import { cgroupSettings, systemdScope } from '../../../src/tiers/bubblewrap/cgroups';
import { bubblewrapCommand, explainRefusal } from '../../../src/tiers/bubblewrap/plan';
import { createFixture, writeFiles } from '../../support/fixture';

const identity = { uid: 501, gid: 20, name: 'dev', home: '/Users/dev' };
const desktop = {
  Name: 'docker-desktop',
  OperatingSystem: 'Docker Desktop',
  Architecture: 'aarch64',
  KernelVersion: '6.10.14-linuxkit',
  NCPU: 4,
  DefaultRuntime: 'runc',
};
const options = (tier, limits = {}, info = desktop, mounts = []) =>
  containerOptions({
    tier,
    info,
    owner: 'o',
    workspace: '/w',
    identity,
    mounts,
    seccomp: JSON.stringify(seccompProfile()),
    limits,
    image: { tag: 't', env: {}, volumes: ['/data'] },
  });

describe('Docker', () => {
  test('a file system that is mounted below a read-only bind is made read-only too', async () => {
    const { base } = await createFixture();
    writeFiles(base, { 'data/my disk/a': '', 'data/disc/a': '', 'data/home/a': '', 'database/a': '' });
    symlinkSync(`${base}/data`, `${base}/link`);
    const binds = [
      { source: `${base}/link`, target: '/shown', writable: false },
      { source: `${base}/database`, target: '/shown/home', writable: true },
    ];
    const mountInfo = ['data rw', 'data/my\\040disk rw', 'data/disc ro', 'data/home rw', 'data/gone rw', 'database rw']
      .map((row) => `30 1 0:40 / ${base}/${row},relatime - tmpfs tmpfs rw\n`)
      .join('');
    expect(withSubmounts(binds, mountInfo)).toEqual([
      ...binds,
      { source: `${base}/data/my disk`, target: '/shown/my disk', writable: false },
    ]);
  });

  test('a container has no network, no capabilities, no new privileges, no log and a read-only root', () => {
    expect(options('container')).toMatchObject({
      User: '501:20',
      HostConfig: {
        NetworkMode: 'none',
        CapDrop: ['ALL'],
        ReadonlyRootfs: true,
        LogConfig: { Type: 'none' },
        Runtime: 'runc',
      },
    });
    const { SecurityOpt, Tmpfs } = options('container').HostConfig;
    expect(SecurityOpt).toEqual(
      expect.arrayContaining(['no-new-privileges', expect.stringMatching(/^seccomp=.*SCMP_ACT_ERRNO/)]),
    );
    expect(Object.keys(Tmpfs)).toContain('/data');
  });

  test('each tier names its runtime, whatever the engine’s default is', () => {
    expect(options('container', {}, { ...desktop, DefaultRuntime: 'runsc' }).HostConfig.Runtime).toBe('runc');
    expect(options('gvisor').HostConfig.Runtime).toBe('runsc');
  });

  test('Sysbox may stand in for runc on Docker Desktop alone, and never for gVisor', () => {
    expect(acceptedRuntimes('container', desktop)).toEqual(['runc', 'sysbox-runc']);
    expect(acceptedRuntimes('gvisor', desktop)).toEqual(['runsc']);
    expect(acceptedRuntimes('container', { ...desktop, OperatingSystem: 'Debian' })).toEqual(['runc']);
  });

  test.each([
    ['Linux version 4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016', true],
    ['Linux version 4.19.0-gvisor #1 SMP Sun Jan 10 15:06:54 PST 2016', true],
    ['Linux version 6.10.14-linuxkit #1 SMP Tue Apr 15 16:00:54 UTC 2025', false],
  ])('whether "%s" is gVisor’s banner: %s', (kernelBanner, expected) => {
    expect(looksLikeGvisor({ kernelBanner })).toBe(expected);
  });

  test('limits become the engine’s, with no swap, and what it cannot enforce is named', () => {
    const limits = { memoryBytes: 2 ** 30, cpus: 16, processes: 100 };
    expect(options('container', limits).HostConfig).toMatchObject({
      Memory: 2 ** 30,
      MemorySwap: 2 ** 30,
      NanoCpus: 4e9,
      PidsLimit: 120,
    });
    const kept = enforceableLimits('container', { ...desktop, CpuCfsQuota: false }, limits);
    expect(options('container', kept).HostConfig).toMatchObject({ Memory: 2 ** 30, NanoCpus: undefined });
    expect(unenforcedLimits(limits, kept, 'why.')).toEqual(['The CPU limit is not enforced: why.']);
  });

  test.each([
    ['1', 'systemd', {}],
    ['2', 'cgroupfs', {}],
    ['2', 'systemd', { cpus: 1 }],
  ])('without root, cgroups of version %s from %s keep the limits %o', (CgroupVersion, CgroupDriver, kept) => {
    const info = { Rootless: true, CpuCfsQuota: true, CgroupVersion, CgroupDriver };
    expect(enforceableLimits('container', info, { cpus: 1 })).toEqual(kept);
  });

  test('an engine’s remapping of ids is switched off for this machine’s files, and stays on for volumes', () => {
    const info = { ...desktop, SecurityOptions: ['name=userns'] };
    const modes = ['bind', 'volume'].map((Type) => options('container', {}, info, [{ Type }]).HostConfig.UsernsMode);
    expect(modes).toEqual(['host', undefined]);
  });

  test('Podman is given no path that it would read as more options', () => {
    const mount = (target) => () => assertPodmanCanMount([{ source: '/blank', target }]);
    expect(mount('/p/a b=c:d')).not.toThrow();
    for (const path of ['/p/a,b', '/p/a"b', '/p/a\nb']) expect(mount(path)).toThrow('Podman cannot mount');
  });

  test('the seccomp profile leaves the architecture to the engine, and has the calls that arm64 uses instead', () => {
    const profile = seccompProfile();
    expect(Object.keys(profile)).toEqual(['defaultAction', 'defaultErrnoRet', 'syscalls']);
    const allowed = profile.syscalls.filter(({ action }) => action === 'SCMP_ACT_ALLOW').flatMap(({ names }) => names);
    const generic = 'clone dup3 epoll_pwait faccessat getdents64 newfstatat openat pipe2 ppoll pselect6 renameat';
    expect(allowed).toEqual(expect.arrayContaining(generic.split(' ')));
  });

  test.each([
    ['aarch64', 'arm64'],
    ['arm64', 'arm64'],
    ['x86_64', 'x64'],
    ['amd64', 'x64'],
  ])('an engine on %s gets the %s guest', async (architecture, guest) => {
    // The error for a guest that was not built names its file too.
    const named = await Promise.resolve(architecture).then(guestProgram).catch(String);
    expect(named).toContain(`guest/linux-${guest}`);
  });

  test('only an engine on this kernel and host, behind a socket, shares this machine’s files', () => {
    const plain = { ...desktop, OperatingSystem: 'Debian' };
    const linux = { platform: 'linux', kernel: desktop.KernelVersion, name: desktop.Name };
    expect(isLocal('unix:///s', plain, linux)).toBe(true);
    expect(isLocal('unix:///s', desktop, linux)).toBe(false);
    expect(isLocal('unix:///s', plain, { ...linux, name: 'dev-container' })).toBe(false);
    expect(isLocal('ssh://far', plain, linux)).toBe(false);
    expect(isLocal('unix:///s', plain, { ...linux, platform: 'darwin' })).toBe(false);
  });

  test('under a rootless engine, the user is root inside', () => {
    expect(identityInside(identity, { SecurityOptions: ['name=rootless'] }, true)).toMatchObject({ uid: 0, gid: 0 });
    expect(identityInside(identity, { Rootless: true }, true)).toMatchObject({ uid: 0, gid: 0 });
    expect(identityInside(identity, desktop, false)).toEqual(identity);
  });

  test('away from the host’s tools, the image is the policy’s, the dev container’s, or fits the project', async () => {
    const box = await createFixture({ files: { 'go.mod': '' } });
    const choose = (local, image?) => chooseImage({ paths: box.paths, policy: { ...defaultPolicy(), image } }, local);
    expect([choose(true), choose(false), choose(true, 'named')]).toEqual(['host', 'golang:1', 'named']);
    box.write({ '.devcontainer/devcontainer.json': '// comment\n{ "image": "team/tools:3", }' });
    expect(choose(false)).toBe('team/tools:3');
  });

  test('the engine is DOCKER_HOST, else DOCKER_CONTEXT, else the current context', async () => {
    const { home } = await createFixture();
    const context = (name) => [
      `.docker/contexts/meta/${createHash('sha256').update(name).digest('hex')}/meta.json`,
      JSON.stringify({ Endpoints: { docker: { Host: `ssh://${name}` } } }),
    ];
    expect(findEndpoint({ HOME: home }).address).toBe('unix:///var/run/docker.sock');
    writeFiles(home, {
      '.docker/config.json': '{"currentContext":"one"}',
      ...Object.fromEntries(['one', 'two'].map(context)),
    });
    expect(findEndpoint({ HOME: home }).address).toBe('ssh://one');
    expect(findEndpoint({ HOME: home, DOCKER_CONTEXT: 'two' }).address).toBe('ssh://two');
    expect(findEndpoint({ HOME: home, DOCKER_CONTEXT: 'two', DOCKER_HOST: 'far:2375' }).address).toBe('tcp://far:2375');
    expect(() => findEndpoint({ HOME: home, DOCKER_CONTEXT: 'gone' })).toThrow('no context named "gone"');
  });

  test('the user’s account comes before an image’s account with the same id', () => {
    const { passwd } = accountFiles(identity, {
      passwd: 'root:x:0:0::/root:/bin/sh\nnode:x:501:501::/home/node:/bin/sh\n',
    });
    expect(passwd).toBe(
      'dev:x:501:20::/Users/dev:/bin/sh\nroot:x:0:0::/root:/bin/sh\nnode:x:501:501::/home/node:/bin/sh\n',
    );
  });
});

describe('bubblewrap', () => {
  test.each([true, false])(
    'the network is unshared exactly once (nested: %s), and the root is an allow-list',
    (nested) => {
      const layout = { binds: [{ source: '/usr', target: '/usr', writable: false }], links: {} };
      const procGuards = { readOnly: [], masked: [] };
      const words = bubblewrapCommand({
        bubblewrap: 'bwrap',
        guest: 'g',
        identity,
        layout,
        nested,
        procGuards,
        guestArguments: ['serve'],
      });
      expect(words.filter((word) => word === '--unshare-net')).toHaveLength(1);
      const sandbox = words.slice(words.lastIndexOf('bwrap')).join(' ');
      expect(sandbox).toMatch(
        /--cap-drop ALL --new-session --die-with-parent .*--ro-bind \/usr \/usr .*--remount-ro \/ /,
      );
      expect(sandbox).not.toMatch(/bind \/ |--cap-add/);
    },
  );

  test('a switched-off user namespace names its setting, even where AppArmor restricts them too', () => {
    const sysctl = (name) => (name === 'user.max_user_namespaces' ? '0' : '1');
    expect(explainRefusal('bwrap: Creating new namespace failed', 'bwrap', sysctl).fix).toContain(
      'user.max_user_namespaces=',
    );
  });

  test('a build that refuses to be setuid is told so', () => {
    const { fix } = explainRefusal('bwrap: setuid use of bubblewrap is not supported', '/usr/bin/bwrap', () => '1');
    expect(fix).toContain('chmod u-s /usr/bin/bwrap');
  });

  test.each([
    ['nothing', ['--expand-environment=no', 'OOMPolicy=continue']],
    ['expand', ['OOMPolicy=continue']],
    ['OOMPolicy', []],
  ])('a systemd that refuses %s gets %o, and only what took effect counts', async (refused, extras) => {
    const { base } = await createFixture();
    writeFiles(base, { 'systemd-run': `#!/bin/sh\ncase "$*" in *${refused}*) exit 1;; esac; echo pids.max:32` });
    chmodSync(`${base}/systemd-run`, 0o755);
    const { prefix, enforced } = await systemdScope({ cpus: 1, processes: 10 }, { PATH: base });
    expect(prefix).toContain('TasksMax=32');
    expect(prefix.filter((word) => /^(--expand|OOM)/.test(word))).toEqual(extras);
    expect([...enforced]).toEqual(['pids']);
  });

  test('both cgroup versions get the same limits', () => {
    expect(cgroupSettings({ memoryBytes: 1024, cpus: 1.5 }, true)).toEqual({
      memory: { 'memory.max': '1024', 'memory.swap.max': '0' },
      cpu: { 'cpu.max': '150000 100000' },
    });
    expect(cgroupSettings({ cpus: 1.5 }, false)).toEqual({ cpu: { 'cpu.cfs_quota_us': '150000' } });
  });
});

describe('what is shown of the host', () => {
  test('no PATH shows the home folder, the project, Bulkhead’s state or the whole of /etc', async () => {
    const { home, root, base, paths } = await createFixture({ files: { 'bin/tool': '' } });
    writeFiles(home, { '.ssh/id_ed25519': '', '.cargo/credentials.toml': '', '.cargo/bin/notes': '' });
    const PATH = ['/', '/etc', base, home, `${root}/bin`, paths.home, `${home}/.cargo/bin`].join(':');
    const shown = planHostImage({ HOME: home, PATH }, paths).paths;
    expect(shown).toContain('/usr');
    expect(shown.filter((path) => path.startsWith(base) || ['/', '/etc', '/etc/shadow'].includes(path))).toEqual([]);
  });

  test.each([
    ['link', 'home'],
    ['home', 'link'],
    ['other', 'home'],
  ])('with HOME at %s, programs in %s/.local/bin show nothing that lies beside them', async (named, searched) => {
    const { home, base, paths } = await createFixture();
    symlinkSync(home, `${base}/link`);
    writeFiles(home, { '.local/bin/tool': '', '.local/share/keyrings/login': '' });
    chmodSync(`${home}/.local/bin/tool`, 0o755);
    const bin = `${base}/${searched}/.local/bin`;
    const shown = planHostImage({ HOME: `${base}/${named}`, PATH: bin }, paths).paths;
    expect(shown.filter((path) => path.startsWith(base))).toEqual([bin]);
  });

  test('state in a folder that is shown whole is refused, unless the private home covers it', async () => {
    const { root, home, base, paths } = await createFixture();
    const plan = (HOME, state) => () => planHostImage({ HOME }, workspacePaths(root, state));
    symlinkSync('/usr/share', `${base}/link`);
    expect(plan(home, '/usr/local/var/bulkhead')).toThrow('would show');
    expect(plan(home, `${base}/link/bulkhead`)).toThrow('would show');
    expect(plan(`${base}/link/dev`, paths.home)).toThrow('would show');
    expect(plan('/usr/home/dev', '/usr/home/dev/.local/state/bulkhead')).not.toThrow();
  });

  test('files.read may not overlap the state by another of its names', async () => {
    const { home, root, base } = await createFixture();
    writeFiles(home, { '.local/state/bulkhead/policy.jsonc': '' });
    symlinkSync(home, `${base}/link`);
    const request = {
      paths: workspacePaths(root, `${base}/link/.local/state/bulkhead`),
      policy: { files: { read: [`${home}/.local`] } },
    };
    expect(() => readPaths(request, { home: `${base}/link` })).toThrow("overlaps Bulkhead's own state");
  });

  test('files.read may not overlap the state, the project or the whole home', async () => {
    const { home, root, base, paths } = await createFixture();
    writeFiles(home, { 'data/file': '' });
    const read = (path) =>
      readPaths({ paths, log() {}, policy: { files: { ...defaultPolicy().files, read: [path] } } }, { home });
    expect(read(`${home}/data`)).toEqual([`${home}/data`]);
    expect(read(`${home}/missing`)).toEqual([]);
    for (const path of ['/', base, home, root, paths.home]) expect(() => read(path)).toThrow('overlaps');
  });
});
