import { BUILD } from '../base/build';
import { BulkheadError, messageOf } from '../base/errors';
import type { WorkspacePaths } from '../base/paths';
import { formatBytes, plural, printable } from '../base/text';
import type { NewEvent } from '../events/journal/event';
import type { Loosening, Policy } from '../policy/types';
import { AUTOMATIC_TIERS, loadTier, probeTiers } from '../tiers';
import { eraseLocalFolders } from '../tiers/local/layout';
import type { Notice, Notices } from '../control/api';
import type { Caller, CoreMethods, Status } from '../control/api/core';
import type { Channel } from '../control/channel';
import { Control } from '../control/protocol';
import { Commands } from '../sandbox/commands';
import { SandboxKeeper } from '../sandbox/keeper';
import type { Command, Handlers, Part, Requester, Sandbox, Workspace } from '../sandbox/part';
import { createEventsPart, type EventsPart } from '../sandbox/parts/events';
import { createFilesPart } from '../sandbox/parts/files';
import { createGitSettingsPart } from '../sandbox/parts/git-settings';
import { createNetworkPart } from '../sandbox/parts/network';
import { createPortsPart } from '../sandbox/parts/ports';
import { PolicyCache } from '../sandbox/policies';
import { LaunchRecord, measurements } from '../sandbox/records';
import type { RunHost } from '../sandbox/run';

/** A listener this far behind is dropped, and reads the state afresh when it connects again. */
const MAX_SUBSCRIBER_BACKLOG = 32 * 1024 * 1024;
const STATUS_EVERY_MS = 30;

type Handler = (params: unknown, requester: Requester) => unknown;

/** Wires one workspace's parts together. */
export class Supervisor implements Workspace, RunHost {
  readonly workspace = this;
  readonly policies: PolicyCache;
  readonly launches: LaunchRecord;
  readonly keeper: SandboxKeeper;
  readonly commands: Commands;
  private readonly subscribers = new Map<Channel, { canAsk: boolean }>();
  private readonly events: EventsPart;
  private readonly allParts: Part[];
  private readonly handlers: Map<string, Handler>;
  private statusTimer?: NodeJS.Timeout;
  private lastPending = '[]';

  constructor(
    readonly paths: WorkspacePaths,
    private readonly leave: () => Promise<void>,
  ) {
    this.policies = new PolicyCache(paths);
    this.launches = new LaunchRecord(paths, this.log);
    this.keeper = new SandboxKeeper(this);
    this.commands = new Commands(this, this.parts, this.changed);
    this.events = createEventsPart(this);
    this.allParts = [
      this.events,
      createGitSettingsPart(this),
      createFilesPart(this),
      createNetworkPart(this),
      createPortsPart(this),
    ];
    const tables = [this.coreMethods(), ...this.allParts.map((part) => part.methods)];
    this.handlers = new Map(tables.flatMap((table) => Object.entries(table as Record<string, Handler>)));
  }

  readonly parts = (): Part[] => this.allParts;
  readonly policy = (): Policy => this.keeper.policy();
  readonly sandbox = (): Sandbox | undefined => this.keeper.sandbox;
  readonly stopSandbox = (reason: string): Promise<void> => this.keeper.stop(reason);
  readonly runningCommands = (): Command[] => this.commands.list();
  readonly commandFor = (execId?: string): Command | undefined => this.commands.find(execId);
  readonly record = (event: NewEvent, command?: Command): void => this.events.record(event, command);
  readonly canAsk = (): boolean => [...this.subscribers.values()].some(({ canAsk }) => canAsk);

  readonly log = (text: string): void => {
    console.error(`${new Date().toISOString()} ${printable(text, 4000)}`);
    this.broadcast('log', { text });
  };

  readonly broadcast = <Type extends keyof Notices>(type: Type, data: Notices[Type]): void => {
    if (this.subscribers.size === 0) return;
    const payload = Buffer.from(JSON.stringify({ type, data }));
    for (const channel of this.subscribers.keys()) {
      if (channel.backlog > MAX_SUBSCRIBER_BACKLOG) channel.drop();
      else channel.send(Control.notice, payload);
    }
  };

  readonly changed = (): void => {
    if (this.subscribers.size === 0) return;
    this.statusTimer ??= setTimeout(() => {
      this.statusTimer = undefined;
      this.broadcast('status', this.status());
    }, STATUS_EVERY_MS);
  };

  readonly reloadPolicy = async (): Promise<void> => {
    const pending = JSON.stringify(this.pending(this.keeper.caller));
    if (pending !== this.lastPending) this.changed();
    this.lastPending = pending;
    await this.keeper.reloadPolicy();
  };

  readonly ensureSandbox = async (requester: Requester): Promise<Sandbox> => {
    const lease = await this.keeper.lease(requester, { asItIs: true });
    lease.release();
    return lease.sandbox;
  };

  readonly eraseSandbox = ({ env }: Caller): Promise<void> =>
    this.keeper.whileStopped('it is being reset.', async () => {
      const context = { paths: this.paths, policy: this.policy(), env };
      await eraseLocalFolders(this.paths);
      for (const name of this.launches.tiersElsewhere()) await (await loadTier(name)).erase(context);
    });

  readonly limitReached = (limit: 'memory' | 'processes'): void => {
    const { memoryBytes = 0, processes = 0 } = this.policy().limits;
    const event =
      limit === 'memory'
        ? {
            code: 'memory-limit',
            reason: `A process was killed at the memory limit of ${formatBytes(memoryBytes)} (\`limits.memory\`).`,
          }
        : {
            code: 'process-limit',
            reason: `The sandbox reached its limit of ${processes} processes (\`limits.processes\`).`,
          };
    this.record(
      { kind: 'limit', verdict: 'blocked', severity: 'notice', ...event },
      this.commandFor() ?? this.commands.latest(),
    );
  };

  get hasSubscribers(): boolean {
    return this.subscribers.size > 0;
  }

  subscribe(channel: Channel, canAsk: boolean): void {
    this.subscribers.set(channel, { canAsk });
    void channel.closed.then(() => this.subscribers.delete(channel));
    channel.send(Control.notice, JSON.stringify({ type: 'status', data: this.status() } satisfies Notice));
  }

  async call(method: string, params: unknown, requester: Requester): Promise<unknown> {
    const handler = this.handlers.get(method);
    if (handler) return handler(params, requester);
    throw new BulkheadError(
      `The running supervisor, version ${BUILD.version}, has no method ${method}.`,
      `It hands over to a newer Bulkhead once its ${plural(this.commands.list().length, 'command')} end, or at \`bulkhead stop\`.`,
    );
  }

  async shutDown(reason: string): Promise<void> {
    await this.keeper.stop(reason);
    this.events.close();
    this.broadcast('status', this.status());
  }

  private status(caller: Caller = this.keeper.caller): Status {
    return {
      workspace: this.paths.root,
      ...this.keeper.summary(),
      commands: this.commands
        .list()
        .map(({ id, line, origin, startedAt }) => ({ id, line, origin, startedAt: startedAt.toISOString() })),
      pending: this.pending(caller),
      supervisor: { pid: process.pid, build: BUILD },
    };
  }

  /** A broken policy is reported by whatever tries to use it. */
  private pending(caller: Caller): Loosening[] {
    try {
      return this.policies.load(caller).pending;
    } catch (error) {
      if (!(error instanceof BulkheadError)) this.log(`Could not read the policy: ${messageOf(error)}`);
      return [];
    }
  }

  private coreMethods(): Handlers<CoreMethods> {
    return {
      status: (_, { caller }) => this.status(caller),
      start: async (_, requester) => {
        (await this.keeper.lease(requester)).release();
        return this.status(requester.caller);
      },
      stop: ({ exit }) => (exit ? this.leave() : this.keeper.stop('the user stopped it.')),
      tiers: async (_, { caller }) => {
        const measured = measurements(this.paths).read();
        const probes = await probeTiers({ paths: this.paths, policy: this.policy(), env: caller.env });
        return {
          reports: probes.map((report) => ({ ...report, measured: measured?.[report.tier] })),
          automatic: probes.find(({ tier, probe }) => probe.available && AUTOMATIC_TIERS.includes(tier))?.tier,
        };
      },
    };
  }
}
