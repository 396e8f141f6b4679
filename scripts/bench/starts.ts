import { setTimeout as sleep } from 'node:timers/promises';
import type { TierName } from '../../src/policy/types';
import { importBusybox } from '../../test/support/busybox';
import {
  compare,
  createRepository,
  dockerRun,
  launch,
  NO_OP,
  residentMb,
  throughApi,
  underSrt,
  type Bench,
  type Fixture,
} from './kit';

/** The first supervisor of a build saves its compiled code once it has lived this long. */
const FIRST_LIFE_MS = 4000;

/** A no-op command from a stopped sandbox, and the memory that the very first one takes in a large repository. */
export async function measure(bench: Bench): Promise<void> {
  const box = await createRepository(bench.size(20_000, 500));
  const empty = await createRepository(0);
  const image = await importBusybox();
  for (const tier of bench.tiers) {
    for (const each of [box, empty]) each.setPolicy({ tier });
    await measureStart(bench, [box, empty], tier, tier === 'process' ? underSrt(box) : [...dockerRun(tier), image]);
  }
  await measureFirstCopy(bench);
}

/** The empty project shows how much of a start does not depend on the files. */
async function measureStart(bench: Bench, boxes: [Fixture, Fixture], tier: TierName, peer: string[]): Promise<void> {
  const [box, empty] = boxes;
  const stop = (): Promise<unknown> => Promise.all(boxes.map((each) => each.cli(['stop'])));
  await Promise.all(boxes.map((each) => throughApi(each, ['true'])));
  await sleep(FIRST_LIFE_MS);
  const times = await compare(
    {
      peer: () => launch(box, [...peer, 'true']),
      empty: () => launch(empty, NO_OP),
      full: () => launch(box, NO_OP),
    },
    bench.size(7, 1),
    stop,
  );
  await stop();
  const beside = { name: tier === 'process' ? 'srt' : 'docker run', value: times.peer };
  const atMost = tier === 'process' ? 1 : 2.5;
  bench.report({ name: `${tier}: start, copy already there`, value: times.full, unit: 'ms', beside, atMost });
  bench.report({ name: `${tier}: start, empty project`, value: times.empty, unit: 'ms', beside });
}

/** On this machine's disk every tier makes its first copy in the same way. */
async function measureFirstCopy(bench: Bench): Promise<void> {
  const [files, tier] = [bench.size(100_000, 2000), bench.tiers[0]];
  const box = await createRepository(files);
  box.setPolicy({ tier });
  await throughApi(box, ['true']);
  bench.report({
    name: `${tier}: the supervisor's peak memory, first copy of ${files.toLocaleString('en-US')} files`,
    value: residentMb((await box.client.call('status')).supervisor.pid, 'peak'),
    unit: 'MB',
    atMost: 250,
  });
}
