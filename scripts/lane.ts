import { z } from 'zod';
import { TIER_NAMES } from '../src/policy/types';
import { importMacImage, MAC_IMAGES } from '../test/support/platforms/mac-images';
import { runScript } from './lib/project';
import { withDocker } from './testbed/docker';
import { runInLane, VITEST } from './testbed/lane';
import { rerunAsRoot } from './testbed/users';

/** Usage: lane.ts [--tier T] [--user root|ordinary] [--network open|closed] [--mac] TEST_PATH... [VITEST_FLAG...] */
runScript(async () => {
  const rerun = await rerunAsRoot();
  if (rerun !== undefined) return rerun;
  const args = process.argv.slice(2);
  const take = (flag: string): string | undefined =>
    args.includes(flag) ? args.splice(args.indexOf(flag), 2)[1] : undefined;
  const isMac = args.includes('--mac') && args.splice(args.indexOf('--mac'), 1).length > 0;
  const tier = z.enum(TIER_NAMES).parse(take('--tier') ?? (isMac ? 'container' : 'process'));
  const user = z.enum(['root', 'ordinary']).parse(take('--user') ?? 'root');
  const project = args.map((arg) => /^(?:\.\/)?test\/(\w+)/.exec(arg)?.[1]).find(Boolean) ?? 'conformance';
  const network = z.enum(['open', 'closed']).parse(take('--network') ?? (project === 'registry' ? 'open' : 'closed'));
  const command = [...VITEST, '--project', project, ...args];
  const macImage = isMac ? MAC_IMAGES[project === 'mac' ? 'small' : 'tools'] : undefined;
  return withDocker(async (dockerHost) => {
    if (macImage) await importMacImage(macImage, dockerHost);
    return (await runInLane({ tier, user, network, dockerHost, macImage }, command)).status;
  });
});
