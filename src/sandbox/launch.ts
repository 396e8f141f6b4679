import { asBulkheadError, BulkheadError } from '../base/errors';
import type { WorkspacePaths } from '../base/paths';
import { GuestClient } from '../guest-link/client';
import { CORE, VERSION, type Setup } from '../guest-link/protocol';
import type { Policy } from '../policy/types';
import { describeWorkingTiers } from '../tiers';
import { GUEST_THREADS } from '../tiers/confirm';
import { assertLimitsHold } from '../tiers/limits';
import { identityOf } from '../tiers/identity';
import { SETUP_NEEDED } from '../tiers/system';
import { BACKEND_SILENT, type LaunchRequest, type Tier } from '../tiers/tier';
import { traitsOf } from '../tiers/traits';
import { explainEnd, stopLaunched } from './incidents';
import type { StartedGuest } from './part';

/** Starts a guest and checks that it runs where it should. Nothing is left running after a failure. */
export async function launchGuest(tier: Tier, request: LaunchRequest): Promise<StartedGuest> {
  const { signal } = request;
  const launched = await tier.launch(request).catch(async (error: unknown) => {
    signal.throwIfAborted();
    const { message, fix, code } = asBulkheadError(error);
    // Asking about other tiers would mean waiting for the same backend again.
    if (code === BACKEND_SILENT || code === SETUP_NEEDED) throw error;
    throw new BulkheadError(message, `${fix}\n${await describeWorkingTiers(request, tier.name, code)}`, code);
  });
  const guest = new GuestClient(launched.stream, (text) => request.log(text));
  if (launched.heartbeatMs) {
    const heartbeat = setInterval(() => void guest.ping(), launched.heartbeatMs).unref();
    void guest.ended.then(() => clearInterval(heartbeat));
  }
  const hangUp = (): void => guest.close();
  const { home } = identityOf(request.env);
  try {
    signal.throwIfAborted();
    signal.addEventListener('abort', hangUp);
    guest.on(CORE.atProcessLimit, () => request.limitReached('processes'));
    const reportsMemory = launched.guestReportsMemory;
    if (reportsMemory) guest.on(CORE.atMemoryLimit, () => request.limitReached('memory'));
    const setup = setupMessage(tier, request.paths, request.policy, home, launched.guestLimitsProcesses);
    const facts = await guest.call(CORE.setup, { ...setup, reportsMemory, shared: request.folders?.shared });
    await launched.confirm(facts);
    assertLimitsHold(request.policy, launched.notes);
    // A first copy on this machine's disk needs no guest, and cutting it short would only make the next one slow.
    if (launched.localCopy) signal.removeEventListener('abort', hangUp);
    return { tier: tier.name, guest, launched, facts, home, folders: request.folders };
  } catch (error) {
    const end = guest.alive || signal.aborted ? undefined : await explainEnd(launched);
    guest.close();
    await stopLaunched(launched);
    signal.throwIfAborted();
    throw end ? new BulkheadError(`The ${tier.name} sandbox did not start: ${end.cause}`, end.fix) : error;
  }
}

function setupMessage(tier: Tier, paths: WorkspacePaths, policy: Policy, home: string, enforce: boolean): Setup {
  const { limits, system } = policy;
  const processes = limits.processes ? { commands: limits.processes, guest: GUEST_THREADS, enforce } : undefined;
  return {
    version: VERSION,
    traits: traitsOf(tier.name, policy).guest,
    workspace: paths.root,
    home,
    processes,
    admin: system.admin,
  };
}
