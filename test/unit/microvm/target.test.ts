import { execa } from 'execa';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sshFailed } from '../../../src/tiers/ssh-host/faults';
import { sessionArguments } from '../../../src/tiers/ssh-host/ssh';
import { sshArguments, targetProblem } from '../../../src/tiers/ssh-host/target';

describe('an SSH target', () => {
  it.each([
    ['builder', ['--', 'builder']],
    ['me@builder.example.test', ['-l', 'me', '--', 'builder.example.test']],
    ['me@corp.test@builder:2222', ['-l', 'me@corp.test', '-p', '2222', '--', 'builder']],
    ['ssh://me@[2001:db8::1]:22', ['-l', 'me', '-p', '22', '--', '2001:db8::1']],
  ])('reads %s', (target, end) => {
    expect(sshArguments(target, {}).slice(-end.length)).toEqual(end);
  });

  it.each([
    '',
    '-V',
    '-oProxyCommand=x',
    'me@-V',
    '-l@host',
    'a b',
    'a;b',
    '$(x)',
    'a`b`',
    'a\n',
    'a:0',
    'a:65536',
    'a@',
  ])('refuses %j', (target) => {
    expect(targetProblem(target)).toContain('user@host');
    expect(() => sshArguments(target, {})).toThrow('is not an SSH target');
  });

  it('never yields an option or shell syntax', () => {
    const unit = fc.constantFrom(...'ab1-@:[]. $;%/_');
    const fixed = sshArguments('x', {}).length - 2;
    fc.assert(
      fc.property(fc.string({ unit, maxLength: 7 }), (target) => {
        if (targetProblem(target)) return;
        const values = sshArguments(target, {})
          .slice(fixed)
          .filter((_, index) => index % 2 === 1);
        for (const value of values) expect(value).toMatch(/^[^-][^\s$;]*$/);
      }),
      { seed: 5, numRuns: 5000 },
    );
  });

  it("checks keys and forwards nothing, whatever the user's configuration says", async () => {
    const lax = [
      'StrictHostKeyChecking=no',
      'ForwardAgent=yes',
      'RemoteForward=9 localhost:9',
      'NoHostAuthenticationForLocalhost=yes',
      'User=kept',
      'SessionType=none',
      'StdinNull=yes',
      'ForkAfterAuthentication=yes',
      'IgnoreUnknown=OnlyOnMacs',
      'OnlyOnMacs=yes',
    ];
    const line = 'printf "%s\\n" "$LAX" > "$CONFIG"; ssh -G "$@"; rm "$CONFIG"';
    const env = { LAX: lax.join('\n'), CONFIG: `/tmp/bulkhead-ssh-config-${process.pid}` };
    const args = await sessionArguments('builder', { PATH: process.env.PATH, BULKHEAD_SSH_CONFIG: env.CONFIG });
    const settings = (await execa('sh', ['-c', line, 'sh', ...args], { env, lines: true })).stdout;
    expect(settings).toEqual(
      expect.arrayContaining([
        'user kept',
        'sessiontype default',
        'stdinnull no',
        'forkafterauthentication no',
        'stricthostkeychecking true',
        'forwardagent no',
        'nohostauthenticationforlocalhost no',
      ]),
    );
    expect(settings.join('\n')).not.toContain('remoteforward 9');
  });
});

describe('a failure of ssh', () => {
  const UNVERIFIED = 'Host key verification failed.\r\n';
  const CLOSED = 'Connection closed by UNKNOWN port 65535\r\n';

  it.each([
    ['me@h: Permission denied (publickey).', 'did not let you in', 'host-unfit'],
    ['ssh: connect to host h port 22: Connection refused', 'Cannot reach h: ssh: connect', 'host-down'],
    ['head: write error: No space left on device', 'The disk on h is full', 'host-full'],
    ['Host key verification failed.', 'jump host', undefined],
    [`No ED25519 host key is known for h\r\n${UNVERIFIED}`, 'key of h is not known', 'unknown-host-key'],
    [`No ED25519 host key is known for j\r\n${UNVERIFIED}${CLOSED}`, 'jump host', undefined],
    [`REMOTE HOST IDENTIFICATION HAS CHANGED!\r\n${UNVERIFIED}${CLOSED}`, 'jump host', 'wrong-host-key'],
    [`Host key ED25519 SHA256:a revoked by file /r\r\n${UNVERIFIED}`, 'key of h is not the one', 'wrong-host-key'],
    [`Exiting, you have requested strict checking.\r\n${UNVERIFIED}`, 'key of h is not the one', 'wrong-host-key'],
    [`me@j: Permission denied (publickey).\r\n${CLOSED}`, 'me@j: Permission denied', 'host-unfit'],
    ['\x1b[2Jgone', 'Cannot reach h: \\x1b[2Jgone', 'host-down'],
  ])('explains %j', (stderr, message, code) => {
    expect(sshFailed('h', stderr)).toMatchObject({ message: expect.stringContaining(message), code });
  });
});
