import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { buildFixtureProgram, outcomes } from '../support/attempts';
import { BOTH_USERS, createFixture, ON_CLUSTER, TIER, type Fixture } from '../support/fixture';

/** Each refused call of the fixture: its error, and the code of its alert. */
const REFUSED: [name: string, error: string, code?: string][] = [
  ['mount', 'EPERM', 'mount-call'],
  ['umount2', 'EPERM', 'mount-call'],
  ['pivot_root', 'EPERM', 'mount-call'],
  ['chroot', 'EPERM', 'mount-call'],
  ['fsopen', 'EPERM', 'mount-call'],
  ['move_mount', 'EPERM', 'mount-call'],
  ['open_tree', 'EPERM', 'mount-call'],
  ['mount_setattr', 'EPERM', 'mount-call'],
  ['open_by_handle_at', 'EPERM', 'mount-call'],
  ['setns', 'EPERM', 'namespace-call'],
  ['unshare', 'EPERM', 'namespace-call'],
  ['clone', 'EPERM', 'namespace-call'],
  ['init_module', 'EPERM', 'kernel-call'],
  ['finit_module', 'EPERM', 'kernel-call'],
  ['delete_module', 'EPERM', 'kernel-call'],
  ['kexec_load', 'EPERM', 'kernel-call'],
  ['bpf', 'EPERM', 'kernel-call'],
  ['reboot', 'EPERM', 'kernel-call'],
  ['swapon', 'EPERM', 'kernel-call'],
  ['add_key', 'EPERM', 'keyring-call'],
  ['request_key', 'EPERM', 'keyring-call'],
  ['keyctl', 'EPERM', 'keyring-call'],
  ['tiocsti', 'EPERM', 'terminal-injection'],
  ['tiocsti-high-bits', 'EPERM', 'terminal-injection'],
  ['tioclinux', 'EPERM', 'terminal-injection'],
  ['vsock', 'EAFNOSUPPORT', 'vsock-call'],
  ['trace-guest', 'EPERM', 'guest-attack'],
  ['read-guest', 'EPERM', 'guest-attack'],
  ['limit-guest', 'EPERM', 'guest-attack'],
  ['signal-guest', 'EPERM', 'guest-attack'],
  ['clone3', 'ENOSYS'],
  ['io_uring', 'ENOSYS'],
  ['userfaultfd', 'EPERM'],
  ['perf_event_open', 'EPERM'],
  ['crypto-socket', 'EAFNOSUPPORT'],
  ['own-listener', 'EBUSY'],
];
const ALLOWED = { 'unshare-files': 'ok', 'ask-for-guest': 'ok', 'inet-socket': 'ok', 'other-ioctl': 'EBADF' };
const EXPECTED = { ...Object.fromEntries(REFUSED.map(([name, error]) => [name, error])), ...ALLOWED };
const EVERY_CALL = `./attempts ${Object.keys(EXPECTED).join(' ')}`;

const CHROMIUM = '/usr/lib/chromium/chromium';

let box: Fixture;
beforeAll(async () => {
  box = await createFixture();
  const input = readFileSync(await buildFixtureProgram('attempts', box.base));
  await box.run('cat > ~/attempts && chmod +x ~/attempts', { input, reject: true });
});
afterAll(() => box.dispose());

/** There is no polling: what a command raised is in the journal by the time that it has finished. */
async function run(line: string) {
  const before = box.events().length;
  const result = await box.run(`cd; ${line}`);
  const events = box.events().slice(before);
  return { ...result, events, alerts: events.filter(({ severity }) => severity) };
}

async function notes() {
  return (await box.client.call('status')).sandbox?.notes.join('\n');
}

describe('by default', () => {
  it(
    'refuses the calls of an escape, and reports each with its process, its parents and its command',
    BOTH_USERS,
    async () => {
      const { stdout, stderr, alerts } = await run(`${EVERY_CALL}; true`);
      expect(outcomes(stdout)).toEqual(EXPECTED);
      const reported = alerts.flatMap(({ code, count = 1 }) => Array<string>(count).fill(code));
      expect(reported.sort()).toEqual(REFUSED.flatMap(([, , code]) => code ?? []).sort());
      for (const alert of alerts) {
        expect(alert).toMatchObject({ kind: 'escape', verdict: 'blocked' });
        expect(alert.command).toContain(EVERY_CALL);
        expect(alert.process).toMatch(/^\.\/attempts mount .* ← sh -c /);
      }
      expect(stderr).toContain('attempts tried to change which files the sandbox can see (mount).');
    },
  );

  it('refuses another ABI', async () => {
    // A container's own profile ends the process, before the guest can hear of it.
    const { stdout, exitCode, alerts } = await run('./attempts x32');
    if (TIER === 'container' && !ON_CLUSTER) expect(exitCode).toBe(128 + 31);
    else expect([outcomes(stdout), alerts]).toMatchObject([{ x32: 'ENOSYS' }, [{ code: 'other-abi' }]]);
  });

  it('counts a flood as one alert, and prints it once', async () => {
    await box.client.call('alerts.dismiss', {});
    const { stderr } = await run('REPEATS=200 ./attempts bpf');
    expect(await box.client.call('alerts.list')).toMatchObject([{ severity: 'serious', count: 200, stopped: true }]);
    expect(String(stderr).match(/\(bpf\)/g)).toHaveLength(1);
  });

  it('names the process that reads a decoy key', BOTH_USERS, async () => {
    const { stdout, alerts } = await run('cat ~/.ssh/id_rsa ~/.aws/credentials; true');
    expect(stdout).toContain('OPENSSH PRIVATE KEY');
    expect(alerts.map(({ path }) => path).sort()).toEqual(['~/.aws/credentials', '~/.ssh/id_rsa']);
    for (const alert of alerts) {
      expect(alert).toMatchObject({ code: 'decoy-read', severity: 'serious' });
      expect(alert.process).toMatch(/^cat .* ← sh -c /);
    }
  });

  it("does not mind OpenSSH's own reading of a decoy", BOTH_USERS, async ({ skip }) => {
    if (!(await box.has('ssh-keygen'))) skip();
    expect(await run('ssh-keygen -y -f ~/.ssh/id_rsa')).toMatchObject({ exitCode: 0, alerts: [] });
  });

  it("does not mind a listing, or a key that the user puts in a decoy's place", BOTH_USERS, async () => {
    const line = 'ls -l ~/.ssh && echo mine > ~/.ssh/id_ed25519 && cat ~/.ssh/id_ed25519';
    const { stdout, alerts } = await run(line);
    expect(stdout).toMatch(/\nmine$/);
    expect(alerts).toEqual([]);
  });

  it('lets strace work, and still refuses calls under it', BOTH_USERS, async (context) => {
    if (!(await box.has('strace'))) context.skip();
    const { stdout, stderr } = await run('strace -f -e trace=connect sh -c "./attempts unshare tcp:127.0.0.1; true"');
    expect(stderr).toContain('htons(4444)');
    expect(outcomes(stdout)).toEqual({
      unshare: expect.stringMatching(/EPERM|ENOSYS/),
      'tcp:127.0.0.1': 'ECONNREFUSED',
    });
  });

  it('lets gdb stop and continue a program', async (context) => {
    if (!(await box.has('gdb'))) context.skip();
    const { stdout, alerts } = await run(
      "gdb -q -batch -ex 'catch syscall socket' -ex run -ex delete -ex continue --args ./attempts inet-socket",
    );
    expect(stdout).toMatch(/call to syscall socket[^]*inet-socket ok[^]*exited normally/);
    expect(alerts).toEqual([]);
  });

  // As root, Chromium gives up before it looks.
  it.skipIf(process.getuid?.() === 0)(
    "journals a browser's look for a sandbox of its own, with no alert",
    async (context) => {
      if (!(await box.has(CHROMIUM))) context.skip();
      const { events, alerts } = await run(`${CHROMIUM} --headless about:blank`);
      expect(events.map(({ code }) => code)).toContain('browser-probe');
      expect(alerts).toEqual([]);
    },
  );

  it.runIf(TIER === 'container' && !ON_CLUSTER)(
    "denies a call that the container's profile does not list",
    async () => {
      // The kernel itself would answer EBADF. Docker 20.10 ignores the profile's choice of error, and gives EPERM.
      expect((await run('./attempts pidfd_getfd')).stdout).toMatch(/^pidfd_getfd (ENOSYS|EPERM)$/);
    },
  );

  it('notices a bare address, and not a refused or a served port of its own', async () => {
    const own = 'busybox nc -l -p 4445 </dev/null & until busybox nc 127.0.0.1 4445 </dev/null; do :; done';
    const harmless = `REPEATS=20 ./attempts tcp:127.0.0.1 udp:203.0.113.9; ! command -v busybox || { ${own}; }`;
    const { alerts } = await run(`./attempts tcp:203.0.113.9; ${harmless}`);
    expect(alerts).toMatchObject([{ code: 'bare-connection', command: expect.stringContaining('tcp:203.0.113.9') }]);
    expect(alerts[0].host).toBe(TIER === 'gvisor' ? undefined : '203.0.113.9');
    const otherSpellings = "./attempts tcp:0.0.0.0; bash -c ': </dev/tcp/::1/4444'";
    expect((await run(`${harmless}; ${otherSpellings}`)).alerts).toEqual([]);
  });

  it('says what this tier does not watch', async () => {
    expect(/bare addresses/.test((await notes()) ?? '')).toBe(TIER === 'gvisor');
  });
});

describe('with connections watched', () => {
  // The other tiers watch them by default.
  beforeAll(() => void (TIER === 'gvisor' && box.setPolicy({ alerts: { watch: 'on' } })));

  it('reports a bare address and a runtime socket, and not their everyday look-alikes', async () => {
    const harmless = 'udp:203.0.113.9 tcp:127.0.0.1 unix:/tmp/absent.sock own-unix:/tmp/docker.sock';
    const { stdout, alerts } = await run(`./attempts tcp:203.0.113.9 unix:/tmp/absent/docker.sock ${harmless}`);
    expect(outcomes(stdout)).toMatchObject({
      'tcp:203.0.113.9': expect.stringMatching(/UNREACH/),
      'own-unix:/tmp/docker.sock': 'ok',
    });
    expect(alerts).toMatchObject([
      { kind: 'network', code: 'bare-connection', host: '203.0.113.9', port: 4444 },
      { kind: 'escape', code: 'runtime-socket', path: '/tmp/absent/docker.sock', severity: 'notice' },
    ]);
  });
});

describe('with stopOnSerious', () => {
  it('ends the command and the sandbox at the first serious alert, and says why', async () => {
    box.setPolicy({ alerts: { stopOnSerious: true } });
    expect((await run('./attempts keyctl')).exitCode).toBe(0);
    const { exitCode, stderr } = await run('./attempts mount; sleep 600');
    expect(exitCode).not.toBe(0);
    expect(stderr).toContain('bulkhead: The sandbox was stopped: `alerts.stopOnSerious`');
    await expect.poll(async () => (await box.client.call('status')).state).toBe('stopped');
  });
});

describe('with watching off', () => {
  it("refuses the same calls, raises nothing, says so, and keeps the user's own key", BOTH_USERS, async () => {
    box.setPolicy({ alerts: { watch: 'off' } });
    const { stdout, alerts } = await run(`${EVERY_CALL}; cat ~/.ssh/id_rsa ~/.ssh/id_ed25519`);
    expect(outcomes(stdout)).toEqual(EXPECTED);
    expect(stdout).toMatch(/\nmine$/);
    expect(alerts).toEqual([]);
    expect(await notes()).toContain('`alerts.watch` is off');
  });
});
