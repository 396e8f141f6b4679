import { readdirSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { Claims } from '../../src/tiers/kubernetes/claims';
import { ON_CLUSTER, type Fixture } from './fixture';

function procFile(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'utf8').replaceAll('\0', ' ');
  } catch {
    return '';
  }
}

const hostPids = (): number[] => readdirSync('/proc').map(Number).filter(Boolean);

/** Command lines of the host's processes that mention `text`. */
export function hostProcesses(text: string): string[] {
  return hostPids()
    .map((pid) => procFile(pid, 'cmdline'))
    .filter((line) => line.includes(text));
}

/** The host's process for this fixture's guest, found by descent from its own supervisor or container. */
export async function guestPid(box: Fixture): Promise<number> {
  const [container] = await containersOf(box);
  if (container)
    return Number(
      (await execa('docker', ['inspect', '--format', '{{.State.Pid}}', container], { env: box.env })).stdout,
    );
  const { supervisor } = await box.client.call('status');
  const descends = (pid: number): boolean =>
    pid === supervisor.pid || (pid > 1 && descends(Number(/^PPid:\s*(\d+)/m.exec(procFile(pid, 'status'))?.[1])));
  const guest = hostPids().find((pid) => procFile(pid, 'cmdline') === '/.bulkhead/guest serve ' && descends(pid));
  if (!guest) throw new Error('No guest is running.');
  return guest;
}

/** How many processes inside are `sleep SECONDS`. Tests tell their sleepers apart by that number. */
export async function sleepers(box: Fixture, seconds: number): Promise<number> {
  const { stdout, exitCode } = await box.run(`cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' '`);
  if (exitCode !== 0) throw new Error('The sandbox did not list its processes.');
  return stdout.split(`sleep ${seconds} `).length - 1;
}

/** The workspace's pods or claims that exist and are not being deleted. */
export async function onCluster({ paths, env }: Pick<Fixture, 'paths' | 'env'>, kind: string): Promise<string[]> {
  const found = new Claims(paths).all.map(async ({ name, namespace }) => {
    const args = ['get', '--raw', `/api/v1/namespaces/${namespace}/${kind}/${name}`];
    const { stdout, stderr, failed } = await execa('kubectl', args, { env, reject: false });
    if (failed && !stderr.includes('NotFound')) throw new Error(stderr);
    return failed || stdout.includes('deletionTimestamp') ? [] : [name];
  });
  return (await Promise.all(found)).flat();
}

export async function containersOf(box: Fixture): Promise<string[]> {
  if (ON_CLUSTER) return onCluster(box, 'pods');
  const filter = `label=dev.bulkhead.workspace=${box.root}`;
  return (await execa('docker', ['ps', '--all', '--quiet', '--filter', filter], { env: box.env, lines: true })).stdout;
}

/** Settles once a subprocess has printed `text`. */
export function printed(child: { stdout: NodeJS.ReadableStream | null }, text: string): Promise<void> {
  let seen = '';
  return new Promise((resolve, reject) => {
    child.stdout?.on('data', (chunk) => (seen += chunk).includes(text) && resolve());
    child.stdout?.on('end', () => reject(new Error(`It ended without printing "${text}": ${seen}`)));
  });
}
