import { expect, test } from 'vitest';
import type { VerifyReport } from '../../src/verify';
import { importBusybox } from '../support/busybox';
import { canRunEngine } from '../support/docker/images';
import { createFixture, ON_CLUSTER, SLOWDOWN, TIER } from '../support/fixture';
import { PROBE_IDS } from '../support/probes';

test.runIf(TIER !== 'process' && !ON_CLUSTER).each(canRunEngine() ? ['admin', 'docker'] : ['admin'])(
  'with `system.%s`, verify tries it all as root',
  { timeout: 600_000 * SLOWDOWN },
  async (key) => {
    const box = await createFixture({ policy: { image: await importBusybox(), system: { [key]: true } } });
    const { stdout, stderr } = await box.cli(['verify', '--tier', box.tier, '--json']);
    expect(stdout, stderr).toMatch(/^\{/);
    const { tiers, notes } = JSON.parse(stdout) as VerifyReport;
    const { results, unavailable } = tiers[0]!;
    expect(unavailable).toBeUndefined();
    // The stand-in for Firecracker has no kernel of its own, and verify must notice.
    const standIn = box.tier === 'microvm' && !process.env.FIRECRACKER;
    const failed = results.filter(({ outcome }) => outcome === 'failed');
    expect(failed).toEqual(standIn ? [expect.objectContaining({ id: 'own-kernel' })] : []);
    expect(results.map(({ id }) => id).sort()).toEqual([...PROBE_IDS, 'root-owned', 'root-set-id'].sort());
    const ofContainers = key === 'docker' ? [expect.stringContaining('Containers run outside')] : [];
    expect(notes).toEqual([expect.stringContaining('as root'), ...ofContainers]);
    await box.dispose();
  },
);
