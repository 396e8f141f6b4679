import { BulkheadError } from '../../base/errors';
import type { Environment } from '../../base/paths';
import { printable } from '../../base/text';

/** The target that means this machine, reached without SSH. */
export const LOCAL = 'local';

// No part can start with a dash, and none holds a character that a shell in a ProxyCommand would act on.
const TARGET =
  /^(?:(?<user>\w[\w.@+-]*)@)?(?:(?<name>\w[\w.+-]*)|\[(?<address>[\da-f:.]+(?:%\w+)?)\])(?::(?<port>\d{1,5}))?$/i;

const FORMS = 'Write "user@host", "user@host:port", a name from your SSH configuration, or "local".';

/** These come before the user's configuration, and the first value of an option wins. */
const FIXED_OPTIONS = [
  'BatchMode=yes',
  'NoHostAuthenticationForLocalhost=no',
  'ForwardAgent=no',
  'ForwardX11=no',
  'ClearAllForwardings=yes',
  'Tunnel=no',
  'RequestTTY=no',
  'RemoteCommand=none',
  'PermitLocalCommand=no',
  // A master that this process started would end other sessions with the sandbox. One that exists is still used.
  'ControlMaster=no',
  'ConnectTimeout=20',
  // Ends an ssh whose supervisor was killed while the link was silent.
  'ServerAliveInterval=60',
  // A quiet configuration would hide why a connection failed.
  'LogLevel=ERROR',
];

/** A host that is configured for tunnels alone has these the other way. OpenSSH knows them from 8.7 on. */
export const SESSION_OPTIONS = ['SessionType=default', 'StdinNull=no', 'ForkAfterAuthentication=no'];

function partsOf(target: string): Partial<Record<'user' | 'name' | 'address' | 'port', string>> | undefined {
  const parts = target.length <= 255 ? TARGET.exec(target.replace(/^ssh:\/\//, ''))?.groups : undefined;
  const port = Number(parts?.port ?? 22);
  return port >= 1 && port <= 65535 ? parts : undefined;
}

/** What is wrong with a target, if anything. */
export function targetProblem(target: string): string | undefined {
  return partsOf(target) ? undefined : FORMS;
}

/** The arguments of `ssh`, up to the remote command. `first` overrides the fixed options. */
export function sshArguments(target: string, env: Environment, first: string[] = []): string[] {
  const parts = partsOf(target);
  if (!parts) throw new BulkheadError(`"${printable(target, 80)}" is not an SSH target.`, FORMS);
  return [
    env.BULKHEAD_SSH_CONFIG ? ['-F', env.BULKHEAD_SSH_CONFIG] : [],
    [...first, 'StrictHostKeyChecking=yes', ...FIXED_OPTIONS].flatMap((option) => ['-o', option]),
    // Kerberos tickets are not delegated either.
    ['-k'],
    parts.user ? ['-l', parts.user] : [],
    parts.port ? ['-p', parts.port] : [],
    ['--', parts.name ?? parts.address ?? ''],
  ].flat();
}
