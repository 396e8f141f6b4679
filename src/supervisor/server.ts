import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { createServer, type Server } from 'node:net';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { settlesWithin } from '../base/async';
import { BUILD } from '../base/build';
import { BulkheadError, messageOf } from '../base/errors';
import type { WorkspacePaths } from '../base/paths';
import { pathOutside } from '../base/programs';
import type { RunRequest } from '../control/api/core';
import { Channel } from '../control/channel';
import { assertPrivateFolder } from '../control/client/connect';
import { Control, type ControlRequest } from '../control/protocol';
import { giveBackMemory } from './memory';
import type { Requester } from '../sandbox/part';
import { Run } from './run';
import { createSupervisor, type Supervisor } from './supervisor';

const TICK_MS = 250;
const QUIET_MS = 10_000;
const MINUTE = 60_000;
/** How long the supervisor stays after its last request. */
const IDLE_MS = { withoutSandbox: MINUTE, withSandbox: 30 * MINUTE, withBackgroundWork: 12 * 60 * MINUTE };

/** Listens for clients, and decides when the supervisor leaves. */
export class ControlServer {
  private readonly supervisor: Supervisor;
  private readonly listener: Server = createServer((socket) => this.accept(new Channel(socket)));
  private readonly answering = new Set<Channel>();
  private lastRequestAt = Date.now();
  private nextIdleCheckAt = 0;
  private quietTimer?: NodeJS.Timeout;
  private leaving?: Promise<void>;

  constructor(
    private readonly paths: WorkspacePaths,
    /** Called when nothing is left running, so that a successor can start. */
    private readonly release: () => void,
  ) {
    this.supervisor = createSupervisor(paths, () => this.leave('the user stopped it.'));
  }

  async listen(): Promise<void> {
    const { socket } = this.paths;
    mkdirSync(dirname(socket), { recursive: true, mode: 0o700 });
    assertPrivateFolder(dirname(socket));
    rmSync(socket, { force: true });
    await once(this.listener.listen(socket), 'listening');
    setInterval(() => this.tick(), TICK_MS);
  }

  leave(reason: string): Promise<void> {
    this.leaving ??= (async () => {
      this.listener.close();
      await this.supervisor.shutDown(reason).catch((error: unknown) => this.supervisor.workspace.log(messageOf(error)));
      this.release();
      const answered = Promise.all([...this.answering].map((channel) => channel.closed));
      void settlesWithin(answered, 5000).then(() => process.exit(0));
    })();
    return this.leaving;
  }

  private accept(channel: Channel): void {
    channel.onFrame = ({ payload }) => {
      channel.onFrame = () => {};
      const request = JSON.parse(payload.toString()) as ControlRequest;
      const superseded = request.build.time > BUILD.time && !this.supervisor.keeper.busy && this.answering.size === 0;
      if (superseded && request.method !== 'subscribe') void this.leave('a newer Bulkhead took over.');
      // Unaccepted, the client sends its request again, to a successor.
      if (this.leaving) return channel.drop();
      channel.send(Control.accepted);
      void this.answer(channel, request);
    };
  }

  private async answer(channel: Channel, { method, params, caller }: ControlRequest): Promise<void> {
    const { supervisor } = this;
    const requester: Requester = {
      caller: {
        ...caller,
        wholePath: caller.env.PATH,
        env: { ...caller.env, PATH: pathOutside(this.paths.root, caller.env.PATH) },
      },
      tell: (text) => channel.send(Control.tell, text),
      progress: (text) => channel.send(Control.progress, text),
    };
    supervisor.keeper.caller = requester.caller;
    if (method === 'subscribe') return supervisor.subscribers.add(channel, (params as { canAsk: boolean }).canAsk);
    this.answering.add(channel);
    try {
      const run = method === 'run' ? new Run(supervisor, channel, requester, params as RunRequest) : undefined;
      channel.answer(await (run?.perform() ?? this.call(method, params, requester)));
    } catch (error) {
      if (!(error instanceof BulkheadError))
        supervisor.workspace.log(`${method} failed: ${error instanceof Error ? error.stack : String(error)}`);
      channel.fail(error);
    }
    this.answering.delete(channel);
    this.lastRequestAt = Date.now();
    clearTimeout(this.quietTimer);
    this.quietTimer = setTimeout(() => this.answering.size === 0 && giveBackMemory().catch(() => {}), QUIET_MS);
  }

  private call(method: string, params: unknown, requester: Requester): unknown {
    const methods = this.supervisor.methods as Record<string, (params: unknown, requester: Requester) => unknown>;
    if (Object.hasOwn(methods, method)) return methods[method]!(params, requester);
    throw new BulkheadError(
      `The running supervisor, version ${BUILD.version}, has no method ${method}.`,
      'Run `bulkhead stop`.',
    );
  }

  private tick(): void {
    const { supervisor, paths } = this;
    if (this.leaving) return;
    if (!existsSync(paths.socket)) return void this.leave('its socket was deleted.');
    // A broken file refuses the next command. Running ones keep the last good policy. The sandbox itself
    // reports a change that it could not apply, and each tick tries that again.
    if (supervisor.keeper.sandbox || supervisor.subscribers.any) supervisor.workspace.reloadPolicy().catch(() => {});
    if (Date.now() < this.nextIdleCheckAt) return;
    this.nextIdleCheckAt = Date.now() + MINUTE;
    void this.leaveIfIdle();
  }

  private async leaveIfIdle(): Promise<void> {
    const { supervisor } = this;
    const idleFor = (ms: number): boolean =>
      this.answering.size === 0 && !supervisor.keeper.busy && Date.now() - this.lastRequestAt >= ms;
    const { sandbox } = supervisor.keeper;
    if (!idleFor(sandbox || supervisor.subscribers.any ? IDLE_MS.withSandbox : IDLE_MS.withoutSandbox)) return;
    const processes = await sandbox?.hasProcesses(MINUTE);
    if (idleFor(processes ? IDLE_MS.withBackgroundWork : IDLE_MS.withoutSandbox)) await this.leave('it was idle.');
  }
}
