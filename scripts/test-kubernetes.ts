import { once } from 'node:events';
import type { TierName } from '../src/policy/types';
import { runScript } from './lib/project';
import { hasGvisorShim, withCluster } from './testbed/cluster';
import { runInLane, VITEST } from './testbed/lane';
import { rerunAsRoot } from './testbed/users';

/**
 * Usage: test-kubernetes.ts [--tier T] [TEST_PATH...] [VITEST_FLAG...]
 *        test-kubernetes.ts --keep      only starts a cluster, for BULKHEAD_TEST_CLUSTER
 */
runScript(async () => {
  const rerun = await rerunAsRoot();
  if (rerun !== undefined) return rerun;
  const args = process.argv.slice(2);
  const chosen = args.includes('--tier') ? (args.splice(args.indexOf('--tier'), 2)[1] as TierName) : undefined;
  const tiers: TierName[] = chosen ? [chosen] : hasGvisorShim() ? ['container', 'gvisor'] : ['container'];
  const named = args.flatMap((arg) => /^(?:\.\/)?test\/(\w+)/.exec(arg)?.[1] ?? []);
  const projects = named.length > 0 ? [...new Set(named)] : ['kubernetes', 'conformance'];
  return withCluster(async (folder) => {
    if (args.includes('--keep')) {
      console.log(`BULKHEAD_TEST_CLUSTER=${folder}\nCtrl-C stops it.`);
      return void (await once(process, 'SIGINT'));
    }
    process.env.BULKHEAD_TEST_CLUSTER = folder;
    const results: string[] = [];
    for (const project of projects) {
      for (const tier of project === 'conformance' ? tiers : tiers.slice(0, 1)) {
        // The editor's test writes to the checkout. So both kinds of user get pods.
        const user = project === 'conformance' ? 'ordinary' : 'root';
        const lane = { tier, user, network: 'closed', dockerHost: 'unix:///nonexistent' } as const;
        const { status } = await runInLane(lane, [...VITEST, '--project', project, ...args]);
        results.push(`${status === 0 ? 'passed' : 'FAILED'}: ${project} on ${tier}`);
      }
    }
    if (!hasGvisorShim()) results.push('NOT RUN: gvisor, which needs containerd-shim-runsc-v1 on the PATH');
    console.log([...results, 'NOT RUN: microvm, which needs Kata'].join('\n'));
    return results.some((result) => result.startsWith('FAILED')) ? 1 : 0;
  });
});
