import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';

/** A host that tests reach through a real sshd. */
export interface TestHost {
  /** A name in the SSH configuration that `env` points to. */
  target: string;
  port: number;
  /** Holds the keys and the client's `config` and `known_hosts`. */
  folder: string;
  env: Record<string, string>;
  /** The flags that `host setup` needs there. */
  setupFlags: string[];
  stop(): Promise<void>;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

export async function makeKey(path: string): Promise<string> {
  await execa('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', '', '-f', path]);
  return readFileSync(`${path}.pub`, 'utf8').trim();
}

/** Makes the keys and both sides' configuration. The server finds this folder's files at `serverFolder`. */
export async function writeSshFiles(folder: string, port: number, serverFolder: string, serverLines: string[]) {
  mkdirSync(folder, { recursive: true });
  const [hostKey] = await Promise.all([makeKey(join(folder, 'host_key')), makeKey(join(folder, 'client_key'))]);
  writeFileSync(join(folder, 'known_hosts'), `test-host ${hostKey}\n`);
  const client = [
    'Host builder',
    `  Port ${port}`,
    'Host *',
    '  HostName 127.0.0.1',
    '  HostKeyAlias test-host',
    '  User root',
    `  IdentityFile ${folder}/client_key`,
    '  IdentitiesOnly yes',
    '  IdentityAgent none',
    `  UserKnownHostsFile ${folder}/known_hosts`,
    '  GlobalKnownHostsFile /dev/null',
    // The default exchange takes seconds on an emulated processor.
    '  KexAlgorithms curve25519-sha256',
  ];
  const server = [
    `HostKey ${serverFolder}/host_key`,
    `AuthorizedKeysFile ${serverFolder}/client_key.pub`,
    'AuthenticationMethods publickey',
    'PermitUserRC no',
    'StrictModes no',
    'PidFile none',
    'MaxStartups 100',
    ...serverLines,
  ];
  writeFileSync(join(folder, 'config'), `${client.join('\n')}\n`);
  writeFileSync(join(folder, 'sshd_config'), `${server.join('\n')}\n`);
  return { target: 'builder', port, folder, env: { BULKHEAD_SSH_CONFIG: join(folder, 'config') } };
}

/** Runs a shell line on the host. */
export function onHost(host: Pick<TestHost, 'folder' | 'target'>, line: string) {
  const args = ['-F', join(host.folder, 'config'), '-o', 'BatchMode=yes', '-o', 'ConnectTimeout=20', host.target, line];
  return execa('ssh', args, { reject: false, stdin: 'ignore' });
}

/** Waits until the host lets us in, and fails with the server's own words if that ends first. */
export async function awaitSshd(host: Pick<TestHost, 'folder' | 'target'>, server: Promise<{ all?: unknown }>) {
  let lastWords: string | undefined;
  void server.then(({ all }) => (lastWords = String(all)));
  const deadline = Date.now() + 900_000;
  for (let tried = await onHost(host, 'true'); tried.failed; tried = await onHost(host, 'true')) {
    if (lastWords !== undefined || Date.now() > deadline || tried.stderr.includes('Permission denied')) {
      throw new Error(`the test host did not come up: ${tried.stderr}\n${lastWords?.slice(0, 4000) ?? ''}`);
    }
    await sleep(100);
  }
}
