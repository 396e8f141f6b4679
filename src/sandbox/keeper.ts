import { isDeepStrictEqual } from 'node:util';
import { allToEnd, settlesWithin, Turns } from '../base/async';
import { BulkheadError, messageOf } from '../base/errors';
import { printable } from '../base/text';
import { planDirectMounts, type DirectPlan } from '../files/rules/direct';
import { assertProject } from '../files/limits';
import { livePart } from '../policy/keys/restart';
import { defaultPolicy } from '../policy/layers/merge';
import type { Policy } from '../policy/types';
import { chooseTier } from '../tiers';
import { LOCAL_STORAGE } from '../tiers/local/layout';
import type { Caller, Status } from '../control/api/core';
import { launchSandbox } from './launch';
import type { Part, Requester, Sandbox, Workspace } from './part';
import { shapeChange, type PolicyCache, type Shape } from './policies';
import { measurements, type LaunchRecord } from './records';

/** How long an ending sandbox waits for its commands' closing barriers. The copy lasts, so nothing is lost after it. */
const DRAIN_MS = 5000;
/** How long a stop waits for a start. A pull or a host's set-up takes minutes, or hangs. */
const START_PATIENCE_MS = 3000;

const LOSSES = {
  violation: { kind: 'escape', code: 'protocol-violation', severity: 'serious' },
  guest: { kind: 'escape', code: 'guest-died', severity: 'notice' },
  host: { kind: 'command', code: 'link-lost', severity: 'notice' },
} as const;

/** Keeps a sandbox from being restarted while a command uses it. */
export interface Lease {
  sandbox: Sandbox;
  /** The sandbox is ending, for this reason. */
  ending: AbortSignal;
  release(): void;
}

interface Running extends Shape {
  sandbox: Sandbox;
  startMs: number;
  direct?: DirectPlan;
  leases: Set<AbortController>;
  /** Called when the last lease is released. */
  drained?(): void;
  ending?: boolean;
}

export interface KeeperHost {
  workspace: Workspace;
  parts(): Part[];
  policies: PolicyCache;
  launches: LaunchRecord;
  limitReached(limit: 'memory' | 'processes'): void;
  changed(): void;
}

/** Starts, restarts and stops one workspace's sandbox, one step at a time. */
export class SandboxKeeper {
  private readonly turns = new Turns();
  private readonly waiting = new Set<Requester>();
  private running?: Running;
  private starting?: { policy: Policy; caller: Caller; abandon: AbortController };
  private failedStart?: { at: number; policy: Policy; error: unknown };
  private lastCaller: Caller = { env: process.env };

  constructor(private readonly host: KeeperHost) {}

  get sandbox(): Sandbox | undefined {
    return this.running?.sandbox;
  }

  get busy(): boolean {
    return this.waiting.size > 0 || (this.running?.leases.size ?? 0) > 0;
  }

  /** Whose choice of policy is in force. */
  get caller(): Caller {
    return (this.running ?? this.starting)?.caller ?? this.lastCaller;
  }

  set caller(caller: Caller) {
    this.lastCaller = caller;
  }

  /** With no sandbox and a broken file, the defaults, which allow nothing. */
  policy(): Policy {
    try {
      return (this.running ?? this.starting ?? this.host.policies.load(this.lastCaller)).policy;
    } catch {
      return defaultPolicy();
    }
  }

  summary(): Pick<Status, 'state' | 'sandbox'> {
    if (this.starting) return { state: 'starting' };
    if (!this.running) return { state: 'stopped' };
    const { tier, sandbox, policy, startMs } = this.running;
    const notes = [...sandbox.launched.notes, ...this.host.parts().flatMap((part) => part.notes?.() ?? [])];
    const { image } = sandbox.launched;
    return {
      state: 'running',
      sandbox: { tier, image, kernel: sandbox.facts.kernel, mode: policy.files.mode, startMs, notes },
    };
  }

  /** A sandbox that fits the requester's policy. With `asItIs`, any that is running. */
  lease(requester: Requester, { asItIs = false } = {}): Promise<Lease> {
    const askedAt = performance.now();
    this.waiting.add(requester);
    return this.turns
      .take(async () => {
        if (this.running && !this.running.sandbox.guest.alive) await this.endLost(this.running);
        const running = asItIs && this.running ? this.running : await this.fitting(requester, askedAt);
        const ending = new AbortController();
        running.leases.add(ending);
        const release = (): void =>
          void (running.leases.delete(ending) && running.leases.size === 0 && running.drained?.());
        return { sandbox: running.sandbox, ending: ending.signal, release };
      })
      .finally(() => this.waiting.delete(requester));
  }

  /** For the next line of a shell, which cannot move to another sandbox. */
  async assertStillFits(caller: Caller): Promise<void> {
    const { policy } = this.host.policies.load(caller);
    const change = this.running && (await this.changeNeeded(this.running, policy, caller));
    if (change) throw this.busyError(change);
    await this.applyLive(policy);
  }

  async reloadPolicy(): Promise<void> {
    if (this.running) await this.applyLive(this.host.policies.load(this.running.caller).policy);
  }

  stop(reason: string): Promise<void> {
    const error = new BulkheadError(
      `The sandbox was stopped: ${reason}`,
      'Run the command again to start a new one.',
      'stopped',
    );
    const impatience = setInterval(() => this.starting?.abandon.abort(error), START_PATIENCE_MS);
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

  private async fitting(requester: Requester, askedAt: number): Promise<Running> {
    const { policy } = this.host.policies.load(requester.caller);
    if (this.running) {
      const change = await this.changeNeeded(this.running, policy, requester.caller);
      if (!change) {
        await this.applyLive(policy);
        return this.running;
      }
      if (this.running.leases.size > 0) throw this.busyError(change);
      requester.tell(`Restarting the sandbox for ${change}.`);
      await this.end(this.busyError(change));
    }
    // Those who queued behind a failed start share its failure, since a failed start can be slow and leave debris.
    const failed = this.failedStart;
    if (failed && failed.at > askedAt && isDeepStrictEqual(failed.policy, policy)) throw failed.error;
    try {
      return await this.start(requester, policy);
    } catch (error) {
      this.failedStart = { at: performance.now(), policy, error };
      throw error;
    } finally {
      this.starting = undefined;
      this.host.changed();
    }
  }

  private async changeNeeded(running: Running, policy: Policy, caller: Caller): Promise<string | undefined> {
    const change = shapeChange(running, policy, caller);
    if (change || !running.direct) return change;
    const { fingerprint } = await planDirectMounts(this.host.workspace.paths.root, policy.files);
    return fingerprint === running.direct.fingerprint ? undefined : 'a hidden or guarded file that was saved or added';
  }

  private busyError(change: string): BulkheadError {
    const lines = this.host.workspace.runningCommands().map(({ line }) => `\`${printable(line, 60)}\``);
    return new BulkheadError(
      `The sandbox must restart for ${change}, and it is in use by ${lines.slice(0, 3).join(', ') || 'an open shell'}.`,
      'Wait for that to end, or end it with `bulkhead stop`.',
      'busy',
    );
  }

  private async applyLive(next: Policy): Promise<void> {
    const { running } = this;
    if (!running || running.ending) return;
    const policy = livePart(running.policy, next);
    if (isDeepStrictEqual(policy, running.policy)) return;
    running.policy = policy;
    await allToEnd(this.host.parts().map((part) => part.policyChanged?.()));
  }

  private async start(requester: Requester, policy: Policy): Promise<Running> {
    const { workspace, launches, limitReached } = this.host;
    const { paths, log } = workspace;
    const { caller } = requester;
    const startedAt = performance.now();
    const progress = (text: string): void => {
      for (const waiter of this.waiting) waiter.progress(text);
      workspace.broadcast('progress', { text });
    };
    this.starting = { policy, caller, abandon: new AbortController() };
    const { signal } = this.starting.abandon;
    this.host.changed();

    assertProject(paths.root, caller.env);
    await launches.reapOrphans();
    const context = { paths, policy, env: caller.env };
    const tier = await chooseTier(context);
    const direct = policy.files.mode === 'direct' ? await planDirectMounts(paths.root, policy.files) : undefined;
    const forgetLaunch = launches.launching(tier.name, caller.env);
    setImmediate(() => this.host.parts().forEach((part) => part.prepare?.(caller)));
    const sandbox = await launchSandbox(tier, {
      ...context,
      directMounts: direct?.mounts,
      progress,
      log,
      limitReached,
      signal,
      waiting: (place) => this.host.parts().forEach((part) => part.launching?.(place)),
    }).catch((error: unknown) => {
      this.host.parts().forEach((part) => part.launchFailed?.());
      forgetLaunch();
      throw error;
    });
    const running: Running = { tier: tier.name, policy, caller, sandbox, direct, startMs: 0, leases: new Set() };
    this.running = running;
    try {
      if (sandbox.launched.storage !== LOCAL_STORAGE) launches.keepsCopyElsewhere(tier.name);
      await allToEnd(this.host.parts().map((part) => part.attach?.(sandbox, { ...requester, progress })));
      signal.throwIfAborted();
    } catch (error) {
      const lost = sandbox.guest.alive || signal.aborted ? undefined : await this.explainLoss(sandbox);
      await this.end(lost);
      throw lost ?? signal.reason ?? error;
    }
    running.startMs = Math.round(performance.now() - startedAt);
    void sandbox.guest.ended.then(() => this.turns.take(() => this.endLost(running)));
    this.announce(running, requester);
    return running;
  }

  private announce({ tier, policy, sandbox, startMs }: Running, requester: Requester): void {
    const { paths, log } = this.host.workspace;
    log(
      `Started a ${tier} sandbox (image ${sandbox.launched.image}, kernel ${sandbox.facts.kernel}) in ${startMs} ms.`,
    );
    if (!policy.tier) requester.tell(`Using the ${tier} tier, since none is chosen.`);
    for (const note of sandbox.launched.notes) requester.tell(note);
    setImmediate(() => {
      try {
        const file = measurements(paths);
        file.write({ ...file.read(), [tier]: { startMs, kernel: sandbox.facts.kernel } });
      } catch (error) {
        log(`Could not save the start time: ${messageOf(error)}`);
      }
    });
  }

  private async endLost(running: Running): Promise<void> {
    if (this.running === running) await this.end(await this.explainLoss(running.sandbox));
  }

  private async explainLoss({ guest, launched }: Sandbox): Promise<BulkheadError> {
    const { workspace } = this.host;
    const { how, detail } = await guest.ended;
    const { cause, fix, hostFault } =
      how === 'violation'
        ? {
            hostFault: false,
            cause: `it broke the protocol with ${detail}`,
            fix: 'Treat what ran in it as hostile, and run `bulkhead reset`.',
          }
        : await launched.explainEnd();
    const reason = `The sandbox ended: ${printable(cause, 500).replace(/\.$/, '')}.`;
    const alert = LOSSES[how === 'violation' ? 'violation' : hostFault ? 'host' : 'guest'];
    workspace.record({ verdict: 'blocked', reason, ...alert }, workspace.commandFor());
    return new BulkheadError(reason, fix, 'sandbox-ended');
  }

  private async end(reason: BulkheadError | undefined): Promise<void> {
    const { running } = this;
    if (!running) return;
    const { workspace, launches } = this.host;
    const { sandbox, leases } = running;
    const logged = (error: unknown): void => workspace.log(`While stopping the sandbox: ${messageOf(error)}`);
    running.ending = true;
    if (leases.size > 0) {
      const drained = new Promise<void>((resolve) => (running.drained = resolve));
      for (const lease of leases) lease.abort(reason);
      await settlesWithin(drained, DRAIN_MS);
    }
    const detached = allToEnd(this.host.parts().map((part) => part.detach?.(sandbox))).catch(logged);
    // A guest that does not answer must not be able to put off its own end.
    await settlesWithin(detached, DRAIN_MS);
    sandbox.guest.close();
    await sandbox.launched
      .stop()
      .then(() => launches.ended(running.tier))
      .catch(logged);
    await detached;
    this.running = undefined;
    workspace.log('The sandbox has stopped.');
    this.host.changed();
  }
}
