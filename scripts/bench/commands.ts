import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { installRuntime } from '../../src/agents/runtime';
import type { TierName } from '../../src/policy/types';
import { importBusybox } from '../../test/support/busybox';
import { guestPid } from '../../test/support/processes';
import {
  CLI,
  compare,
  createRepository,
  dockerRun,
  IDLE_MS,
  launch,
  NO_OP,
  residentMb,
  throughApi,
  underSrt,
  writeFiles,
  type Bench,
  type Fixture,
} from './kit';

/** The least that any client written for Node must do. */
const CONNECT = `require('node:net').connect(process.argv[2], () => process.exit());`;

/** A no-op command and `git status` in a running sandbox, beside their peers. */
export async function measure(bench: Bench): Promise<void> {
  const box = await createRepository(bench.size(20_000, 500));
  const image = await importBusybox();
  for (const tier of bench.tiers) {
    box.setPolicy({ tier });
    const { stdout: container } = await execa('docker', [
      ...dockerRun(tier).slice(1),
      '--detach',
      image,
      'sleep',
      '3600',
    ]);
    await measureWarm(bench, box, tier, container).finally(() => execa('docker', ['rm', '--force', container]));
    await measureStatus(bench, box, tier);
    await box.cli(['stop']);
  }
}

/** Each round follows an edit, as an agent's `git status` does. */
async function measureStatus(bench: Bench, box: Fixture, tier: TierName): Promise<void> {
  const [status, srt] = [['git', 'status'], underSrt(box)];
  const times = await compare(
    {
      bulkhead: () => launch(box, [process.execPath, CLI, 'run', ...status]),
      srt: () => launch(box, [...srt, ...status]),
    },
    bench.size(11, 2),
    () => throughApi(box, ['sh', '-c', 'echo >> src/p0/m0/file0.js']),
  );
  const [beside, atMost] = [{ name: 'srt', value: times.srt }, tier === 'gvisor' ? 0.5 : undefined];
  bench.report({ name: `${tier}: git status`, value: times.bulkhead, unit: 'ms', beside, atMost });
}

async function measureWarm(bench: Bench, box: Fixture, tier: TierName, container: string): Promise<void> {
  const { supervisor } = await box.client.call('start');
  await sleep(IDLE_MS);
  bench.report({ name: `${tier}: idle supervisor`, value: residentMb(supervisor.pid), unit: 'MB', atMost: 120 });
  // Under gVisor the guest is no process of the host's.
  const guest = tier === 'gvisor' ? await guestResidentInside(box) : residentMb(await guestPid(box));
  bench.report({ name: `${tier}: idle guest`, value: guest, unit: 'MB', atMost: 15 });

  const shim = installRuntime(box.paths.home).bash();
  const srt = underSrt(box);
  writeFiles(box.home, { 'connect.js': CONNECT });
  const times = await compare(
    {
      CLI: () => launch(box, NO_OP),
      'node -e 0': () => launch(box, [process.execPath, '-e', '0']),
      'only connecting': () => launch(box, [process.execPath, join(box.home, 'connect.js'), box.paths.socket]),
      shim: () => launch(box, [shim, '-c', 'true']),
      API: () => throughApi(box, ['true']),
      'docker exec': () => launch(box, ['docker', 'exec', container, 'true']),
      srt: () => launch(box, [...srt, 'true']),
    },
    bench.size(31, 2),
  );
  const targets = [
    ['CLI', 'srt', 0.2],
    ['CLI', 'node -e 0', 1.5],
    ['shim', 'srt', 0.2],
    ['shim', 'node -e 0', 1.5],
    ['API', 'docker exec', 0.15],
    ['only connecting', 'node -e 0', undefined],
  ] as const;
  for (const [route, peer, atMost] of targets) {
    const beside = { name: peer, value: times[peer] };
    bench.report({ name: `${tier}: warm no-op, ${route}`, value: times[route], unit: 'ms', beside, atMost });
  }
}

async function guestResidentInside(box: Fixture): Promise<number> {
  return Number(/^VmRSS:\s*(\d+)/m.exec(await throughApi(box, ['cat', '/proc/1/status']))?.[1]) / 1024;
}
