import { randomBytes } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { BulkheadError } from '../../base/errors';
import { loggingFaults } from '../../guest-link/listeners';
import {
  HELPER,
  initReport,
  VSOCK_PORT,
  type Ending,
  type InitReport,
  type InitSettings,
  type Outcome,
} from '../../guest-link/protocol/microvm';
import { hasFolder } from './facts';
import { setupCommand, stepFailed } from './faults';
import type { HostWork } from './images';
import type { Link } from './link';
import { DISK_BYTES, initSettings, snapshotRequest, startRequest, type Machine, type Occupant } from './plan';
import * as scripts from './scripts';

const MAX_REPORT_BYTES = 1024;
const GREETING_TIMEOUT_MS = 120_000;

export interface Running {
  stream: Duplex;
  /** Whether the guest's kernel has the control groups that init sets limits with. */
  canLimit: boolean;
}

export function diskPath(disk: string): string {
  return `disks/${disk}.img`;
}

export async function makeDisk(link: Link, disk: string): Promise<void> {
  await link.run(scripts.MAKE_DISK, [diskPath(disk), String(DISK_BYTES)]);
}

export async function removeDisk(link: Link, disk: string): Promise<void> {
  await link.run(scripts.REMOVE, [diskPath(disk), `${diskPath(disk)}.pid`]);
}

/** Restores the machine's snapshot with a workspace's disk, and first takes that snapshot if the host has none. */
export async function restoreMachine(work: HostWork, machine: Machine, disk: string): Promise<void> {
  const { link, facts } = work;
  const restore = (): Promise<Outcome> => link.call(HELPER.start, startRequest(machine, diskPath(disk)));
  if (hasFolder(facts, machine.snapshot)) {
    if (!(await restore()).error) return;
    // It is only a cache, and may be damaged.
    await link.run(scripts.REMOVE, [machine.snapshot]);
  }
  work.progress(`Booting a first microVM on ${link.target}, to start later ones from`);
  const booted = await link.call(HELPER.snapshot, snapshotRequest(machine));
  if (booted.error) throw didNotStart(link, booted);
  await link.run(scripts.CLEAR_CACHES);
  const restored = await restore();
  if (restored.error) throw didNotStart(link, restored);
}

/** Tells a restored init who and when it is, and opens the guest's stream. */
export async function occupyMachine(link: Link, occupant: Occupant, memoryKill: () => void): Promise<Running> {
  if (!link.alive) throw await link.lost();
  const control = link.vsock(VSOCK_PORT.control);
  const stream = link.vsock(VSOCK_PORT.stream);
  const timer = setTimeout(() => control.destroy(), GREETING_TIMEOUT_MS);
  const canLimit = await new Promise<boolean | undefined>((resolve) => {
    control.on('close', () => resolve(undefined));
    const hear = (report: InitReport): void => (report.limit ? memoryKill() : resolve(report.canLimit));
    readReports(control, loggingFaults("a report of the microVM's init", hear));
  });
  clearTimeout(timer);
  if (canLimit === undefined)
    throw didNotStart(link, { error: 'its init did not answer', ...(await stopMachine(link)) });
  // Sent only now that init is listening, so that the clock is off by no more than the link's delay.
  const fresh = { entropy: randomBytes(64).toString('base64'), nowMs: Date.now() };
  control.write(`${JSON.stringify({ ...initSettings(occupant), ...fresh } satisfies InitSettings)}\n`);
  return { stream, canLimit };
}

/** Returns once the guest has written out its disk, or has had its time to. */
export function stopMachine(link: Link): Promise<Ending> {
  return link.call(HELPER.stop, {});
}

/** Anything but short lines of the expected form closes the connection, and init then ends the sandbox. */
function readReports(control: Duplex, listener: (report: InitReport) => void): void {
  let partial = '';
  control.on('data', (chunk: Buffer) => {
    const lines = (partial + chunk.toString()).split('\n');
    partial = lines.pop() ?? '';
    try {
      if (partial.length > MAX_REPORT_BYTES) throw new RangeError('an overlong report');
      for (const line of lines) listener(initReport.parse(JSON.parse(line)));
    } catch {
      control.destroy();
    }
  });
}

/** The lines of a console that say what went wrong, without Firecracker's own log of its routine. */
export function consoleFaults(output: string): string {
  return output
    .split(/[\r\n]+/)
    .filter((line) => /bulkhead guest:|panic|error|fail/i.test(line))
    .slice(0, 2)
    .join('\n');
}

function didNotStart({ target }: Link, { error, console }: Outcome): BulkheadError {
  const fix = `Check that KVM works there, and that the guest kernel suits Firecracker; \`${setupCommand(target)} --kernel PATH\` takes another.`;
  return stepFailed(target, 'start a microVM', `${error}\n${consoleFaults(console)}`, fix);
}
