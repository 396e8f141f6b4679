import { GuestClient } from '../../src/guest-link/client';
import { CORE, VERSION } from '../../src/guest-link/protocol';
import { identityOf } from '../../src/tiers/identity';
import { TRAITS } from '../../src/tiers/traits';
import { inspectHost, type Prepared } from '../../src/tiers/ssh-host/facts';
import { Link } from '../../src/tiers/ssh-host/link';
import { makeDisk, occupyMachine, restoreMachine, stopMachine } from '../../src/tiers/ssh-host/machine';
import { planMachine } from '../../src/tiers/ssh-host/plan';
import { hostKind, startPreparedHost } from '../../test/support/microvm/hosts';
import { Relay } from '../../test/support/microvm/relay';
import { onHost, type TestHost } from '../../test/support/microvm/ssh';
import { compare, createFixture, elapsed, median, type Bench } from './kit';

const ROUND_TRIP_MS = 50;
/** One vCPU and 128 MB, as in Firecracker's own specification. */
const SMALL = { cpus: 1, memoryBytes: 128 * 1024 * 1024 };
const PUBLISHED = "Firecracker's published figure";

/** Resident kilobytes of Firecracker, but for the guest's memory, which is a mapping of the snapshot. */
const VMM_MEMORY = `awk '/^[0-9a-f]+-/ { guest = $6 ~ /memory$/ } /^Rss:/ && !guest { sum += $2 } END { print sum }' /proc/$(pgrep -nx firecracker)/smaps`;

export async function measure(bench: Bench): Promise<void> {
  const host = await startPreparedHost();
  try {
    await measureRoundTrips(bench, host);
    if (hostKind() === 'stand-in') console.warn('SKIPPED: start time, memory and starts a second need FIRECRACKER.');
    else await measureStarts(bench, host);
  } finally {
    await host.stop();
  }
}

function mark(name: string): string {
  return { kvm: name, emulated: `${name} (EMULATED: not a speed)`, 'stand-in': `${name} (stand-in)` }[hostKind()];
}

async function measureRoundTrips(bench: Bench, host: TestHost): Promise<void> {
  const relay = await Relay.start(host.port);
  const box = await createFixture({
    policy: { tier: 'microvm', microvm: { host: `${host.target}:${relay.port}` } },
    env: host.env,
  });
  const noOp = (): Promise<unknown> => box.cli(['run', '--', 'true'], { reject: true });
  const turns: number[] = [];
  const far = async (): Promise<void> => {
    const before = relay.turns;
    await noOp();
    turns.push(relay.turns - before);
  };
  const times = await compare({ near: noOp, far }, bench.size(21, 3), (name) => {
    relay.delayMs = name === 'far' ? ROUND_TRIP_MS / 2 : 0;
  });
  const name = `Warm no-op over a ${ROUND_TRIP_MS} ms link`;
  bench.report({ name: mark(`${name}, counted`), value: median(turns), unit: 'round trips', atMost: 3 });
  bench.report({ name: mark(name), value: times.far, unit: 'ms', beside: { name: 'no delay', value: times.near } });
  await box.dispose();
  relay.close();
}

async function measureStarts(bench: Bench, host: TestHost): Promise<void> {
  const env = { ...process.env, ...host.env };
  const occupant = { identity: identityOf(env), workspace: '/project', limits: SMALL };
  let disks = 0;

  /** Connects and makes a disk, which leaves only the start itself to be timed. */
  async function standBy(): Promise<{ start(): Promise<void>; end(): Promise<void> }> {
    const link = await Link.open(host.target, { env });
    const facts = await inspectHost(link);
    const machine = planMachine(facts.prepared as Prepared, SMALL, facts, link.helper.build);
    const disk = `bench-${disks++}`;
    await makeDisk(link, disk);
    return {
      async start() {
        await restoreMachine({ link, facts, env, progress() {} }, machine, disk);
        const guest = new GuestClient((await occupyMachine(link, occupant, () => {})).stream);
        await guest.call(CORE.setup, {
          version: VERSION,
          traits: TRAITS.microvm.guest,
          workspace: '/project',
          home: occupant.identity.home,
        });
      },
      end: () => stopMachine(link).then(() => link.close()),
    };
  }

  const times: number[] = [];
  let kilobytes = 0;
  for (let round = 0; round <= bench.size(9, 1); round++) {
    const machine = await standBy();
    times.push(await elapsed(machine.start));
    kilobytes = Number((await onHost(host, VMM_MEMORY)).stdout);
    await machine.end();
  }
  const [first = NaN, ...later] = times;
  bench.report({ name: mark('First start: boot, snapshot and restore'), value: first, unit: 'ms' });
  bench.report({
    name: mark('Start from the snapshot, until the guest answers'),
    value: median(later),
    unit: 'ms',
    beside: { name: PUBLISHED, value: 125 },
  });
  bench.report({
    name: mark("Firecracker's own memory"),
    value: kilobytes / 1024,
    unit: 'MB',
    beside: { name: PUBLISHED, value: 5 },
  });

  const batch = [];
  for (let count = bench.size(hostKind() === 'kvm' ? 32 : 4, 2); count > 0; count--) batch.push(await standBy());
  const begun = performance.now();
  await Promise.all(batch.map((machine) => machine.start()));
  const rate = batch.length / ((performance.now() - begun) / 1000);
  bench.report({
    name: mark(`Starts, ${batch.length} at once`),
    value: rate,
    unit: 'a second',
    beside: { name: PUBLISHED, value: 150 },
  });
  await Promise.all(batch.map((machine) => machine.end()));
}
