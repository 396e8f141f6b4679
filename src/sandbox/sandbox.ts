import { allToEnd, settlesWithin } from '../base/async';
import { asBulkheadError, messageOf, type BulkheadError } from '../base/errors';
import { bound, inSeconds } from '../base/patience';
import type { Caller, SandboxSummary } from '../control/api/core';
import { assertProject } from '../files/limits';
import { statePath } from '../base/stored';
import { planDirectMounts, type DirectPlan } from '../files/rules/direct';
import { CORE } from '../guest-link/protocol';
import type { Policy } from '../policy/types';
import { chooseTier } from '../tiers';
import { LOCAL_STORAGE } from '../tiers/local/layout';
import { systemKey } from '../tiers/system';
import { BACKEND_SILENT, STILL_RUNNING } from '../tiers/tier';
import { siteOf, TRAITS, traitsOf } from '../tiers/traits';
import { Commands } from './commands';
import { baseEnvironment } from './environment';
import { planFolders, type FolderPlan } from './folders';
import { explainLoss, limitEvent, stopLaunched } from './incidents';
import { launchGuest } from './launch';
import { LivePolicy } from './live-policy';
import type { Command, Part, Requester, StartedGuest, Workspace } from './part';
import { ReadablePart } from './parts/files-readable';
import { shapeChange } from './policies';
import { prepareReadable } from './readable';
import { measurements, type LaunchRecord } from './records';
import { runSetup } from './setup';

/** How long an ending sandbox waits for its commands' closing barriers. The copy lasts, so nothing is lost after it. */
const DRAIN_MS = 5000;

export interface SandboxHost {
  workspace: Workspace;
  launches: LaunchRecord;
  createParts(workspace: Workspace): Part[];
  /** What `status` shows has changed. */
  changed(): void;
}

/** Keeps a sandbox from being restarted while a command uses it. */
export interface Lease {
  sandbox: Sandbox;
  /** The sandbox is ending, for this reason. */
  ending: AbortSignal;
  release(): void;
}

/** One sandbox, from its start to its end, with its parts and its commands. It is never started again. */
export class Sandbox {
  private state: 'starting' | 'running' | 'ending' = 'starting';
  readonly commands: Commands;
  private readonly workspace: Workspace;
  private readonly live: LivePolicy;
  /** The process trees of the interactive shells, which are no command while they are idle. */
  readonly shells = new Set<string>();
  private readonly leases = new Set<AbortController>();
  private readonly abandoned = new AbortController();
  private parts: Part[];
  private up?: StartedGuest;
  private direct?: DirectPlan;
  private folders?: FolderPlan;
  private startMs?: number;
  /** In words, while the guest does not answer. */
  private silence?: string;
  /** Why its processes may have survived its end. */
  survived?: BulkheadError;
  /** Called when the last lease is released. */
  private drained?: () => void;

  constructor(
    private readonly host: SandboxHost,
    policy: Policy,
    /** Whose choice of policy it follows. */
    readonly caller: Caller,
    /** It only runs `system.setup`, for the sandbox that comes after it. */
    private readonly makesSetup = false,
  ) {
    this.workspace = {
      ...host.workspace,
      policy: () => this.policy,
      runningCommands: () => this.commands.list(),
      commandFor: (execId) => this.commands.find(execId),
    };
    this.live = new LivePolicy(
      policy,
      () => allToEnd(this.parts.map(async (part) => part.policyChanged?.())),
      (failure) => this.reportPolicy(failure),
    );
    this.commands = new Commands(
      this.workspace,
      () => this.started.tier,
      () => this.parts,
      () => host.changed(),
    );
    this.parts = host.createParts(this.workspace);
  }

  get policy(): Policy {
    return this.live.wanted;
  }

  get started(): StartedGuest {
    if (!this.up) throw new Error('The sandbox has not started.');
    return this.up;
  }

  get alive(): boolean {
    return this.up?.guest.alive ?? false;
  }

  get inUse(): boolean {
    return this.leases.size > 0;
  }

  part<Kind extends Part>(kind: new (...args: never[]) => Kind): Kind | undefined {
    return this.parts.find((part): part is Kind => part instanceof kind);
  }

  /** Nothing is left running after a failure. */
  async start(requester: Requester): Promise<void> {
    const startedAt = performance.now();
    const { signal } = this.abandoned;
    const started = await this.launch(requester).catch(async (error: unknown) => {
      await this.dropParts();
      throw error;
    });
    started.masked = this.direct?.masked;
    this.up = started;
    this.watchSilence();
    try {
      if (started.launched.storage !== LOCAL_STORAGE || systemKey(this.policy))
        this.host.launches.keepsCopyElsewhere(siteOf(started.tier, this.policy));
      await allToEnd(this.parts.map((part) => part.attach?.(started, requester)));
      signal.throwIfAborted();
      if (this.makesSetup) return await this.setUp(requester);
    } catch (error) {
      const lost = this.alive || signal.aborted ? undefined : await this.explainLoss();
      await this.end(lost);
      throw lost ?? signal.reason ?? error;
    }
    this.state = 'running';
    this.startMs = Math.round(performance.now() - startedAt);
    this.announce(requester, this.startMs);
  }

  /** Makes a start that is under way fail with this error. */
  abandonStart(reason: BulkheadError): void {
    if (this.state === 'starting') this.abandoned.abort(reason);
  }

  lease(): Lease {
    const ending = new AbortController();
    this.leases.add(ending);
    const release = (): void => void (this.leases.delete(ending) && !this.inUse && this.drained?.());
    return { sandbox: this, ending: ending.signal, release };
  }

  /** What only a new sandbox could take of this policy, in words. */
  async changeNeeded(policy: Policy, caller: Caller): Promise<string | undefined> {
    const change = shapeChange({ tier: this.started.tier, policy: this.policy, caller: this.caller }, policy, caller);
    if (change) return change;
    const folders = planFolders({ paths: this.workspace.paths, policy, env: caller.env });
    if (folders.fingerprint !== this.folders?.fingerprint) return 'a change to one of its other folders';
    const unreadable = await this.part(ReadablePart)?.changeNeeded();
    if (unreadable || !this.direct) return unreadable;
    const { fingerprint } = await this.planDirect(policy);
    return fingerprint === this.direct.fingerprint ? undefined : 'a hidden or guarded file that was saved or added';
  }

  /** Resolves once what a running sandbox can take of this policy is in force. */
  async follow(policy: Policy): Promise<void> {
    if (this.state === 'running') await this.live.follow(policy);
  }

  environment(command: Command): Record<string, string> {
    const base = baseEnvironment(command.caller, this.policy, this.started, this.workspace.paths.root);
    return this.parts.reduce((env, part) => Object.assign(env, part.environment?.(command)), base);
  }

  /** Whether any process runs inside. A guest that does not say so is taken to have some. */
  async hasProcesses(patienceMs: number): Promise<boolean> {
    if (!this.alive) return false;
    const count = this.started.guest.call(CORE.countProcesses, {}).catch(() => undefined);
    return !(await settlesWithin(count, patienceMs)) || (await count) !== 0;
  }

  /** Nothing until its start has succeeded. */
  summary(): SandboxSummary | undefined {
    if (this.startMs === undefined) return undefined;
    const { tier, launched, facts } = this.started;
    const { failure } = this.live;
    const notes = [
      ...(failure ? [`${failure.message} ${failure.fix}`] : []),
      ...(this.silence ? [this.silence] : []),
      ...launched.notes,
      ...this.parts.flatMap((part) => part.notes?.() ?? []),
    ];
    const { mode, packages } = this.policy.files;
    const appArmor = facts.appArmor || undefined;
    return {
      tier,
      image: launched.image,
      kernel: facts.kernel,
      appArmor,
      mode,
      packages,
      startMs: this.startMs,
      notes,
    };
  }

  explainLoss(): Promise<BulkheadError> {
    return explainLoss(this.workspace, this.started);
  }

  /** Running commands fail with `reason`. */
  async end(reason: BulkheadError | undefined): Promise<void> {
    const { tier, guest, launched } = this.started;
    this.state = 'ending';
    if (this.inUse) {
      const drained = new Promise<void>((resolve) => (this.drained = resolve));
      for (const lease of this.leases) lease.abort(reason);
      await settlesWithin(drained, DRAIN_MS);
    }
    const dropped = this.dropParts();
    // A guest that does not answer must not be able to put off its own end.
    await settlesWithin(dropped, DRAIN_MS);
    guest.close();
    await stopLaunched(launched)
      .then(() => this.host.launches.ended(siteOf(tier, this.policy)))
      .catch((error: unknown) => {
        if (asBulkheadError(error).code === STILL_RUNNING) this.survived = asBulkheadError(error);
        this.logStopFailure(error);
      });
    await dropped;
    this.workspace.log('The sandbox has stopped.');
  }

  private async setUp(requester: Requester): Promise<void> {
    this.abandoned.signal.addEventListener('abort', () => this.started.guest.close());
    await runSetup(this, requester, this.workspace.paths.root);
  }

  private planDirect({ files }: Policy): Promise<DirectPlan> {
    const { paths } = this.workspace;
    return planDirectMounts(paths.root, files, statePath(paths, 'files'));
  }

  private async launch({ caller, progress }: Requester): Promise<StartedGuest> {
    const { policy, workspace } = this;
    const { paths, log } = workspace;
    const { launches } = this.host;
    assertProject(paths.root, caller.env);
    await launches.reapOrphans();
    const context = { paths, policy, env: caller.env };
    const tier = await chooseTier(context);
    if (policy.files.mode === 'direct') this.direct = await this.planDirect(policy);
    this.folders = planFolders(context);
    const gated = this.folders.gated.map(({ root }) => root);
    const readViews = traitsOf(tier.name, policy).needsHost ? [] : await prepareReadable(context, gated);
    this.part(ReadablePart)?.show(readViews);
    const forgetLaunch = launches.launching(tier.name, caller.env, siteOf(tier.name, policy));
    setImmediate(() => this.parts.forEach((part) => part.prepare?.()));
    return launchGuest(tier, {
      ...context,
      folders: this.folders,
      readViews,
      makesSetup: this.makesSetup,
      directMounts: this.direct?.mounts,
      progress,
      log,
      limitReached: (limit) =>
        workspace.record(limitEvent(limit, policy.limits), this.commands.find() ?? this.commands.latest()),
      signal: this.abandoned.signal,
      waiting: (place) => this.parts.forEach((part) => part.launching?.(place)),
    }).catch((error: unknown) => {
      if (asBulkheadError(error).code !== BACKEND_SILENT) forgetLaunch();
      throw error;
    });
  }

  private watchSilence(): void {
    const { tier, guest } = this.started;
    // A link to another machine has a bound of its own, which names the cause, and which the user may have raised.
    const linkMs = TRAITS[tier].needsHost ? Number(this.caller.env.BULKHEAD_LINK_TIMEOUT) * 1000 || 0 : 0;
    const [warningMs, endMs] = [bound('sandboxWarning'), Math.max(bound('sandbox'), 2 * linkMs)];
    const warning =
      `The sandbox has not answered for ${inSeconds(warningMs)}. ` +
      `It will be ended after ${inSeconds(endMs)}, or now by \`bulkhead stop\`.`;
    guest.watchSilence(endMs, (ms) => {
      const silence = ms >= warningMs ? warning : undefined;
      if (silence === this.silence) return;
      this.silence = silence;
      this.host.changed();
      if (silence) for (const command of this.commands.list()) command.tell(silence);
    });
  }

  private announce(requester: Requester, startMs: number): void {
    const { paths, log } = this.workspace;
    const { tier, launched, facts } = this.started;
    log(`Started a ${tier} sandbox (image ${launched.image}, kernel ${facts.kernel}) in ${startMs} ms.`);
    if (!this.policy.tier) requester.tell(`Using the ${tier} tier, since none is chosen.`);
    for (const note of launched.notes) requester.tell(note);
    setImmediate(() => {
      try {
        const file = measurements(paths);
        file.write({ ...file.read(), [tier]: { startMs, kernel: facts.kernel } });
      } catch (error) {
        log(`Could not save the start time: ${messageOf(error)}`);
      }
    });
  }

  private reportPolicy(failure?: BulkheadError): void {
    // An ending or lost sandbox has a better explanation.
    if (this.state !== 'running' || !this.alive) return;
    this.host.changed();
    this.workspace.log(failure?.message ?? 'The changed policy is in force.');
    if (!failure) return;
    const { message: reason, fix } = failure;
    this.workspace.record({
      kind: 'command',
      verdict: 'blocked',
      code: 'policy-not-applied',
      severity: 'notice',
      reason,
    });
    for (const command of this.commands.list()) command.tell(`${reason}\n${fix}`);
  }

  private async dropParts(): Promise<void> {
    await allToEnd(this.parts.map(async (part) => part.detach?.())).catch((error: unknown) =>
      this.logStopFailure(error),
    );
    this.parts = [];
  }

  private logStopFailure(error: unknown): void {
    this.workspace.log(`While stopping the sandbox: ${messageOf(error)}`);
  }
}
