import { randomBytes } from 'node:crypto';
import { asBulkheadError, BulkheadError } from '../../base/errors';
import type { Environment } from '../../base/paths';
import { GuestClient } from '../../guest-link/client';
import { CORE, VERSION } from '../../guest-link/protocol';
import { TRAITS } from '../traits';
import { assertFit, inspectHost, jailerObstacle, needsOf, type HostFacts, type Prepared } from './facts';
import { setupCommand, stepFailed } from './faults';
import type { HostWork } from './images';
import { Link } from './link';
import { consoleFaults, makeDisk, occupyMachine, removeDisk, restoreMachine, stopMachine } from './machine';
import { planMachine } from './plan';
import { prepareHost, type Sources } from './prepare';

export { trustHostKey, unknownHostKey, type HostKey } from './host-key';

export interface HostCheck {
  name: string;
  state: 'ok' | 'warning' | 'missing';
  /** It may hold the host's own words. */
  detail: string;
  fix?: string;
}

export interface HostReport {
  target: string;
  ready: boolean;
  checks: HostCheck[];
}

export interface SetupOptions extends Sources {
  env: Environment;
  progress(text: string): void;
  signal?: AbortSignal;
}

/** Names whatever is missing. It changes nothing on the host, but for leaving the helper there. */
export async function checkHost(target: string, env: Environment): Promise<HostReport> {
  try {
    return reportOn(target, await Link.with(target, { env }, inspectHost));
  } catch (error) {
    const { message, fix } = asBulkheadError(error);
    return { target, ready: false, checks: [{ name: 'Connection', state: 'missing', detail: message, fix }] };
  }
}

/** Makes what is missing, and proves it with a microVM. */
export async function setupHost(target: string, options: SetupOptions): Promise<HostReport> {
  const { env, progress, signal } = options;
  progress(`Connecting to ${target}`);
  try {
    return await Link.with(target, options, async (link) => {
      const facts = await inspectHost(link);
      assertFit(target, facts);
      const work = { link, facts, env, progress };
      const kernel = await tryMachine(work, await prepareHost(work, options));
      const report = reportOn(target, await inspectHost(link));
      report.checks.push({ name: 'Trial', state: 'ok', detail: `a microVM started, with kernel ${kernel}` });
      return report;
    });
  } catch (error) {
    if (!signal?.aborted) throw error;
    throw new BulkheadError('The set-up was cancelled.', 'Run it again to go on from where it was.', 'cancelled');
  }
}

/** Also leaves the snapshot that a policy without limits starts from. Returns the guest's kernel release. */
async function tryMachine(work: HostWork, prepared: Prepared): Promise<string> {
  const { link, facts } = work;
  const disk = `trial-${randomBytes(6).toString('hex')}`;
  const identity = { uid: 1000, gid: 1000, name: 'trial', home: '/home/trial' };
  const workspace = '/trial';
  await makeDisk(link, disk);
  try {
    await restoreMachine(work, planMachine(prepared, {}, facts, link.helper.build), disk);
  } finally {
    // The running microVM has a link of its own to the file.
    await removeDisk(link, disk);
  }
  work.progress(`Trying a microVM on ${link.target}`);
  const guest = new GuestClient((await occupyMachine(link, { identity, workspace, limits: {} }, () => {})).stream);
  const answer = await guest
    .call(CORE.setup, { version: VERSION, traits: TRAITS.microvm.guest, workspace, home: identity.home })
    .catch(() => undefined);
  guest.close();
  const { console } = await stopMachine(link);
  if (answer) return answer.kernel;
  throw stepFailed(
    link.target,
    'run a sandbox in a microVM',
    consoleFaults(console),
    'Try another `--kernel` or `--root`.',
  );
}

function reportOn(target: string, facts: HostFacts): HostReport {
  const { firecracker, kernel, root } = facts.prepared;
  const part = (name: string, detail: string | undefined): HostCheck =>
    detail
      ? { name, state: 'ok', detail }
      : { name, state: 'missing', detail: 'not set up', fix: `Run \`${setupCommand(target)}\`.` };
  const checks: HostCheck[] = [
    { name: 'Connection', state: 'ok', detail: `Linux ${facts.kernel}; Bulkhead's folder is ${facts.home}` },
    ...needsOf(target, facts).map(({ name, detail, fault }): HostCheck =>
      fault ? { name, state: 'missing', detail: fault.message, fix: fault.fix } : { name, state: 'ok', detail },
    ),
    part('Firecracker', firecracker?.version),
    part('Guest kernel', kernel?.name),
    part('Root image', root?.name),
  ];
  if (firecracker) {
    const obstacle = jailerObstacle(facts, firecracker);
    checks.push({
      name: 'Jailer',
      state: obstacle ? 'warning' : 'ok',
      detail: obstacle ? `not used: ${obstacle}` : 'used',
    });
  }
  return { target, ready: checks.every(({ state }) => state !== 'missing'), checks };
}
