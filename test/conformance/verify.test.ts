import { existsSync, readdirSync } from 'node:fs';
import { release } from 'node:os';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import type { VerifyReport } from '../../src/verify';
import { BOTH_USERS, createFixture, IN_MAC_SHAPE, ON_CLUSTER, SLOWDOWN, TIER } from '../support/fixture';
import { PROBE_IDS } from '../support/probes';

const NOT_APPLICABLE = {
  process: ['own-kernel'],
  container: ['own-kernel', 'read-only-folder'],
  gvisor: ['read-only-folder'],
  microvm: ['read-only-folder'],
};

/** What depends on the machine: IPv6, and a cgroup for an ordinary user's process tier. */
const MAY_NOT_APPLY = [
  ...(TIER === 'container' && ON_CLUSTER ? ['process-limit'] : []),
  ...(existsSync('/proc/sys/net/ipv6') ? [] : ['host-ipv6']),
  ...(TIER === 'process' && process.getuid?.() !== 0 ? ['memory-limit'] : []),
];

/** In the Mac's shape the engine may be on another machine. */
const engineKernel = async () =>
  IN_MAC_SHAPE ? (await execa('docker', ['info', '--format', '{{.KernelVersion}}'])).stdout : release();

test(
  "verify makes each of the tier's attempts, none gets through, and nothing is left behind",
  { ...BOTH_USERS, timeout: 600_000 * SLOWDOWN },
  async () => {
    const box = await createFixture();
    const { stdout, stderr, exitCode } = await box.cli(['verify', '--tier', box.tier, '--json']);
    expect(stdout, stderr).toMatch(/^\{/);
    const [verdict] = (JSON.parse(stdout) as VerifyReport).tiers;
    const { results, unavailable, sandboxKernel } = verdict!;
    expect(unavailable).toBeUndefined();
    // The stand-in for Firecracker has no kernel of its own, and verify must notice.
    const standIn = box.tier === 'microvm' && !process.env.FIRECRACKER;
    const failed = results.filter(({ outcome }) => outcome === 'failed');
    expect(failed).toEqual(standIn ? [expect.objectContaining({ id: 'own-kernel' })] : []);
    expect(exitCode).toBe(standIn ? 1 : 0);

    expect(results.map(({ id }) => id).sort()).toEqual(PROBE_IDS);
    const untried = results.filter(({ id, outcome }) => outcome === 'not-applicable' && !MAY_NOT_APPLY.includes(id));
    expect(untried.map(({ id }) => id).sort()).toEqual(NOT_APPLICABLE[TIER]);
    if (box.tier !== 'microvm') expect(sandboxKernel === (await engineKernel())).toBe(box.tier !== 'gvisor');
    expect(readdirSync(box.paths.home)).toEqual(['cache', 'policy.jsonc', 'verified.json']);
    expect(readdirSync(box.root)).toEqual([]);
  },
);
