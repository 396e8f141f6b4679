import { asBulkheadError, BulkheadError } from '../base/errors';
import { ADMIN_CAPABILITY, KEEPER_CAPABILITY } from '../guest-link/protocol/system';
import type { TierName } from '../policy/types';
import type { RootRights } from './system';
import type { GuestFacts, Probe } from './tier';

/** The guest's own threads, which share a process limit with commands. */
export const GUEST_THREADS = 20;

/** A probe from a check that describes the backend, or throws what a launch would. */
export async function probeBy(check: () => Promise<string>): Promise<Probe> {
  try {
    return { available: true, detail: await check() };
  } catch (error) {
    const { message, fix } = asBulkheadError(error);
    return { available: false, cause: message, fix };
  }
}

/** Takes what must be true, each with the words for when it is not. */
export function confirmAll(tier: TierName, checks: Array<[holds: boolean, otherwise: string]>): void {
  const failed = checks.filter(([holds]) => !holds).map(([, otherwise]) => otherwise);
  if (failed.length === 0) return;
  throw new BulkheadError(
    `What started is not a ${tier} sandbox: ${failed.join('; ')}. Nothing ran in it.`,
    `Run \`bulkhead doctor\`, and check how the ${tier} tier's backend is set up.`,
  );
}

const ROOT_CAPABILITIES = { ...ADMIN_CAPABILITY, ...KEEPER_CAPABILITY };

/** The names of those that the guest needs for `sudo`. */
export const GUEST_CAPABILITIES = Object.keys(ROOT_CAPABILITIES);

function capabilitiesFit(held: string, rights: RootRights): boolean {
  if (!/^[\da-f]+$/.test(held)) return false;
  const allowed = rights === 'none' ? [] : Object.values(ROOT_CAPABILITIES);
  return rights === 'engine' || allowed.reduce((rest, bit) => rest & ~(1n << BigInt(bit)), BigInt(`0x${held}`)) === 0n;
}

/** What every tier promises. */
export function commonChecks(facts: GuestFacts, rights: RootRights = 'none'): Array<[boolean, string]> {
  return [
    [facts.interfaces.every((name) => name === 'lo'), 'it has a network device'],
    [capabilitiesFit(facts.capabilities, rights), `it has ${rights === 'none' ? '' : 'too many '}capabilities`],
    [facts.noNewPrivileges, 'it can gain privileges'],
    [rights !== 'none' || !facts.rootWritable, 'its root is writable'],
  ];
}

/** gVisor's kernel is an imitation, and gives the same made-up build date everywhere. */
export function looksLikeGvisor({ kernelBanner }: GuestFacts): boolean {
  return /gvisor|Sun Jan 10 15:06:54 PST 2016/i.test(kernelBanner);
}
