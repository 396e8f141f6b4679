import { BUILD } from '../../base/build';
import { BulkheadError, messageOf } from '../../base/errors';
import type { Caller, CoreMethods, Status } from '../../control/api/core';
import type { Loosening } from '../../policy/types';
import type { Handlers } from './handlers';
import type { Workspace } from '../../sandbox/part';
import type { PolicyCache } from '../../sandbox/policies';
import { measurements } from '../../sandbox/records';
import { probeTiers } from '../../tiers';
import { automaticTiers } from '../../tiers/traits';
import type { SandboxKeeper } from '../keeper';

interface CoreHost {
  workspace: Workspace;
  keeper: SandboxKeeper;
  policies: PolicyCache;
  /** What the other services do not cover right now. */
  notes(): string[];
  /** Ends the supervisor. */
  leave(): Promise<void>;
}

/** Starting, stopping, and saying how things stand. */
export class CoreService {
  readonly methods: Handlers<CoreMethods> = {
    status: (_, { caller }) => this.status(caller),
    start: async (_, requester) => {
      (await this.host.keeper.lease(requester)).release();
      return this.status(requester.caller);
    },
    stop: async ({ exit }) => {
      const { sandbox } = this.host.keeper;
      await (exit ? this.host.leave() : this.host.keeper.stop('the user stopped it.'));
      if (sandbox?.survived) throw sandbox.survived;
    },
    sandboxAnswers: async ({ withinMs }) => {
      const { sandbox } = this.host.keeper;
      return !sandbox?.alive || sandbox.started.guest.answersWithin(withinMs);
    },
    tiers: async (_, { caller }) => {
      const { paths, policy } = this.host.workspace;
      const measured = measurements(paths).read();
      const probes = await probeTiers({ paths, policy: policy(), env: caller.env });
      return {
        reports: probes.map((report) => ({ ...report, measured: measured?.[report.tier] })),
        automatic: probes.find(({ tier, probe }) => probe.available && automaticTiers(policy()).includes(tier))?.tier,
      };
    },
  };

  constructor(private readonly host: CoreHost) {}

  status(caller: Caller = this.host.keeper.caller): Status {
    const { workspace } = this.host;
    return {
      workspace: workspace.paths.root,
      ...this.sandboxStatus(),
      commands: workspace
        .runningCommands()
        .map(({ id, line, origin, startedAt }) => ({ id, line, origin, startedAt: startedAt.toISOString() })),
      terminals: this.host.keeper.sandbox?.shells.size ?? 0,
      pending: this.pending(caller),
      supervisor: { pid: process.pid, build: BUILD },
    };
  }

  /** A broken policy is reported by whatever tries to use it. */
  pending(caller: Caller = this.host.keeper.caller): Loosening[] {
    try {
      return this.host.policies.load(caller).pending;
    } catch (error) {
      if (!(error instanceof BulkheadError)) this.host.workspace.log(`Could not read the policy: ${messageOf(error)}`);
      return [];
    }
  }

  private sandboxStatus(): Pick<Status, 'state' | 'sandbox'> {
    const { sandbox } = this.host.keeper;
    if (!sandbox) return { state: 'stopped' };
    const summary = sandbox.summary();
    if (!summary) return { state: 'starting' };
    return { state: 'running', sandbox: { ...summary, notes: [...summary.notes, ...this.host.notes()] } };
  }
}
