import { isDeepStrictEqual } from 'node:util';
import { settlesWithin, Turns } from '../base/async';
import { asBulkheadError, BulkheadError } from '../base/errors';
import { printable } from '../base/text';
import type { Caller } from '../control/api/core';
import { defaultPolicy } from '../policy/layers/merge';
import { describeOverruled } from '../policy/organisation/ceiling';
import type { Policy } from '../policy/types';
import type { Requester } from '../sandbox/part';
import { PortsPart } from '../sandbox/parts/ports';
import type { PolicyCache } from '../sandbox/policies';
import { Sandbox, type Lease, type SandboxHost } from '../sandbox/sandbox';
import { policyForSetup } from '../sandbox/setup';
import { SETUP_NEEDED } from '../tiers/system';

/** How long a stop waits for a start. A pull or a host's set-up takes minutes, or hangs. */
const START_PATIENCE_MS = 3000;

export interface KeeperHost extends SandboxHost {
  policies: PolicyCache;
  /** A sandbox has ended, or has failed to start. */
  ended(): void;
}

/** Decides when a workspace's sandbox starts, is replaced and stops, one step at a time. */
export class SandboxKeeper {
  private readonly turns = new Turns();
  private readonly waiting = new Set<Requester>();
  private present?: Sandbox;
  private failedStart?: { at: number; policy: Policy; error: unknown };
  private lastCaller: Caller = { env: process.env };

  constructor(private readonly host: KeeperHost) {}

  /** From the beginning of its start until it has stopped. */
  get sandbox(): Sandbox | undefined {
    return this.present;
  }

  get busy(): boolean {
    return this.waiting.size > 0 || (this.present?.inUse ?? false);
  }

  /** Whose choice of policy is in force. */
  get caller(): Caller {
    return this.present?.caller ?? this.lastCaller;
  }

  set caller(caller: Caller) {
    this.lastCaller = caller;
  }

  /** With no sandbox and a broken file, the defaults, which allow nothing. */
  policy(): Policy {
    try {
      return (this.present ?? this.host.policies.load(this.lastCaller)).policy;
    } catch {
      return defaultPolicy();
    }
  }

  /** A sandbox in which the requester's policy is in force. With `asItIs`, any that is running. */
  async lease(requester: Requester, { asItIs = false } = {}): Promise<Lease> {
    const askedAt = performance.now();
    this.waiting.add(requester);
    const lease = await this.turns
      .take(async () => {
        await this.endIfLost();
        return (asItIs && this.present ? this.present : await this.fitting(requester, askedAt)).lease();
      })
      .finally(() => this.waiting.delete(requester));
    try {
      // Outside the turn, so that a stop need not wait for a guest that is slow to take the policy.
      if (!asItIs) await lease.sandbox.follow(this.host.policies.load(requester.caller).policy);
      return lease;
    } catch (error) {
      lease.release();
      throw lease.ending.reason ?? error;
    }
  }

  /** For the next line of a shell, which cannot move to another sandbox. */
  async assertStillFits(sandbox: Sandbox, caller: Caller): Promise<void> {
    const { policy } = this.host.policies.load(caller);
    const change = await sandbox.changeNeeded(policy, caller);
    if (change) throw busyError(sandbox, change);
    await sandbox.follow(policy);
  }

  async reloadPolicy(): Promise<void> {
    await this.present?.follow(this.host.policies.load(this.present.caller).policy);
  }

  stop(reason: string, fix = 'Run the command again to start a new one.'): Promise<void> {
    const error = new BulkheadError(`The sandbox was stopped: ${reason}`, fix, 'stopped');
    const impatience = setInterval(() => this.present?.abandonStart(error), START_PATIENCE_MS);
    return this.turns.take(() => {
      clearInterval(impatience);
      return this.end(error);
    });
  }

  /** Runs a task while no sandbox runs or can start. */
  whileStopped<T>(reason: string, task: () => Promise<T>): Promise<T> {
    void this.stop(reason);
    return this.turns.take(task);
  }

  private async fitting(requester: Requester, askedAt: number): Promise<Sandbox> {
    const { policy } = this.host.policies.load(requester.caller);
    const { present } = this;
    if (present) {
      const change = await present.changeNeeded(policy, requester.caller);
      if (!change) return present;
      if (present.inUse) throw busyError(present, change);
      await this.announceRestart(present, requester, change);
      await this.end(busyError(present, change));
    }
    // Those who queued behind a failed start share its failure, since a failed start can be slow and leave debris.
    const failed = this.failedStart;
    if (failed && failed.at > askedAt && isDeepStrictEqual(failed.policy, policy)) throw failed.error;
    const [first, ...rest] = this.host.policies.load(requester.caller).overruled;
    const more = rest.length > 0 ? ` \`bulkhead policy check\` lists ${rest.length} more.` : '';
    if (first) requester.tell(describeOverruled(first) + more);
    return this.start(requester, policy);
  }

  /** The editor is told too, since whoever started a server may not be the one who asks now. */
  private async announceRestart(sandbox: Sandbox, requester: Requester, change: string): Promise<void> {
    const unknown = 'That ends whatever runs in the background.';
    const asked = Promise.resolve(sandbox.part(PortsPart)?.background()).catch(() => unknown);
    const ended = (await settlesWithin(asked, START_PATIENCE_MS)) ? await asked : unknown;
    const why = [`Restarting the sandbox for ${change}.`, ended].filter(Boolean).join(' ');
    requester.tell(why);
    if (ended) this.host.workspace.broadcast('hint', { why });
  }

  private async start(requester: Requester, policy: Policy): Promise<Sandbox> {
    const progress = (text: string): void => {
      for (const waiter of this.waiting) waiter.progress(text);
      this.host.workspace.broadcast('progress', { text });
    };
    const sandbox = await this.startAfterSetup({ ...requester, progress }, policy).catch((error: unknown) => {
      this.failedStart = { at: performance.now(), policy, error };
      this.drop();
      throw error;
    });
    void sandbox.started.guest.ended.then(() => this.turns.take(() => this.endIfLost()));
    this.host.changed();
    return sandbox;
  }

  /** Only a tier knows whether it has the result of `system.setup`, so the setup runs when a start has asked for it. */
  private async startAfterSetup(requester: Requester, policy: Policy): Promise<Sandbox> {
    const start = async (wanted: Policy, makesSetup?: boolean): Promise<Sandbox> => {
      const sandbox = (this.present = new Sandbox(this.host, wanted, requester.caller, makesSetup));
      this.host.changed();
      await sandbox.start(requester);
      return sandbox;
    };
    try {
      return await start(policy);
    } catch (error) {
      if (asBulkheadError(error).code !== SETUP_NEEDED) throw error;
    }
    await (await start(policyForSetup(policy), true)).end(undefined);
    return start(policy);
  }

  private async endIfLost(): Promise<void> {
    if (this.present && !this.present.alive) await this.end(await this.present.explainLoss());
  }

  private async end(reason: BulkheadError): Promise<void> {
    if (!this.present) return;
    await this.present.end(reason);
    this.drop();
  }

  private drop(): void {
    this.present = undefined;
    this.host.ended();
    this.host.changed();
  }
}

function busyError({ commands }: Sandbox, change: string): BulkheadError {
  const lines = commands.list().map(({ line }) => `\`${printable(line, 60)}\``);
  return new BulkheadError(
    `The sandbox must restart for ${change}, and it is in use by ${lines.slice(0, 3).join(', ') || 'an open shell'}.`,
    'Wait for that to end, or end it with `bulkhead stop`.',
    'busy',
  );
}
