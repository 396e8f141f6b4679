import { createHash } from 'node:crypto';
import { appendFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { BulkheadError } from '../../base/errors';
import type { Environment } from '../../base/paths';
import { readFileIfPresent } from '../../base/state-file';
import { printable } from '../../base/text';
import { noSsh, sshFailed, UNKNOWN_HOST_KEY } from './faults';
import { endWithSsh, sessionArguments, sshOptions } from './ssh';
import { LOCAL, sshArguments } from './target';

export interface HostKey {
  target: string;
  type: string;
  /** As `ssh-keygen -l` prints it. */
  fingerprint: string;
  /** The line for known_hosts, and the file that it would go in. */
  line: string;
  file: string;
}

/** With no way to sign in, `ssh` stops once it has seen the key. */
const KEY_ONLY = ['PreferredAuthentications=none', 'ControlPath=none'];

/** The key that a host offers, unless the user trusts it already. Throws if it has changed, or the host is down. */
export async function unknownHostKey(target: string, env: Environment): Promise<HostKey | undefined> {
  if (target === LOCAL) return undefined;
  const ssh = (args: string[]): Promise<{ stdout: string; stderr: string; failed: boolean; code?: string }> => {
    const child = execa('ssh', args, { ...sshOptions(env), stdin: 'ignore', timeout: 60_000 });
    endWithSsh(child);
    return child;
  };
  const first = await ssh([...(await sessionArguments(target, env, KEY_ONLY)), 'true']);
  if (first.code === 'ENOENT') throw noSsh();
  if (!first.failed || /Permission denied \(/.test(first.stderr)) return undefined;
  const fault = sshFailed(target, first.stderr);
  if (fault.code !== UNKNOWN_HOST_KEY) throw fault;

  // ssh-keyscan knows nothing of aliases and jump hosts, so ssh itself writes the key to a file of ours.
  const folder = mkdtempSync(join(tmpdir(), 'bulkhead-key-'));
  try {
    const seen = join(folder, 'known_hosts');
    const learn = ['StrictHostKeyChecking=accept-new', `UserKnownHostsFile="${seen}"`, 'CheckHostIP=no', ...KEY_ONLY];
    const { stderr } = await ssh([...(await sessionArguments(target, env, learn)), 'true']);
    const line = readFileIfPresent(seen)?.toString().split('\n')[0] ?? '';
    const [, type, key] = line.split(' ');
    if (!type || !key) throw sshFailed(target, stderr);
    const digest = createHash('sha256').update(Buffer.from(key, 'base64')).digest('base64').replace(/=+$/, '');
    const file = knownHostsFile(target, (await ssh(['-G', ...sshArguments(target, env)])).stdout);
    return { target, type: printable(type), fingerprint: `SHA256:${digest}`, line, file };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function knownHostsFile(target: string, configuration: string): string {
  // The paths are joined by spaces, and may hold spaces.
  const file = /^userknownhostsfile (.*?)(?: [/~].*)?$/m.exec(configuration)?.[1] ?? 'none';
  if (file === 'none' || file === '/dev/null') {
    throw new BulkheadError(
      `Your SSH configuration keeps no host keys for ${target}, and Bulkhead always checks them.`,
      'Take out its UserKnownHostsFile line.',
    );
  }
  return file.replace(/^~(?=\/)/, () => userInfo().homedir);
}

/** Saves exactly the key that was shown. */
export async function trustHostKey({ file, line }: HostKey): Promise<void> {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const unfinished = /[^\n]$/.test(readFileIfPresent(file)?.toString() ?? '');
  appendFileSync(file, `${unfinished ? '\n' : ''}${line}\n`, { mode: 0o600 });
}
