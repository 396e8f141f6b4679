import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { createServer, type Server } from 'node:net';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { settlesWithin } from '../base/async';
import { BulkheadError, messageOf } from '../base/errors';
import type { WorkspacePaths } from '../base/paths';
import { pathOutside } from '../base/programs';
import { Channel } from '../control/channel';
import { assertPrivateFolder } from '../control/client/connect';
import { Control } from '../control/protocol';
import { isFromNewer, readEnvelope, readRequest, refuseFrame, type Envelope, type Request } from '../control/requests';
import { giveBackMemory, restWhenIdle } from './memory';
import type { Requester } from '../sandbox/part';
import { Run } from './run';
import { createSupervisor, type Supervisor } from './supervisor';
import { Upkeep } from './upkeep';

const TICK_MS = 250;
const QUIET_MS = 10_000;
/** How long a newer client waits to learn whether anything runs in the sandbox. */
const HANDOVER_PATIENCE_MS = 2000;
const MINUTE = 60_000;
/** How long the supervisor stays after its last request. */
const IDLE_MS = { withoutSandbox: MINUTE, withSandbox: 30 * MINUTE, withBackgroundWork: 12 * 60 * MINUTE };

/** Listens for clients, and decides when the supervisor leaves. */
export class ControlServer {
  private readonly supervisor: Supervisor;
  private readonly listener: Server = createServer((socket) => this.accept(new Channel(socket)));
  private readonly answering = new Set<Channel>();
  private readonly upkeep: Upkeep;
  private acceptedCount = 0;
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
    this.upkeep = new Upkeep(this.supervisor);
  }

  async listen(): Promise<void> {
    const { socket } = this.paths;
    mkdirSync(dirname(socket), { recursive: true, mode: 0o700 });
    assertPrivateFolder(dirname(socket));
    rmSync(socket, { force: true });
    await once(this.listener.listen(socket), 'listening');
    setInterval(() => this.tick(), TICK_MS);
    restWhenIdle((ms) => Date.now() - this.lastRequestAt >= ms);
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
    channel.onFrame = (frame) => {
      const envelope = readEnvelope(frame);
      const resume = channel.hold();
      this.admit(channel, envelope).then(resume, (error: unknown) => channel.fail(error));
    };
  }

  private async admit(channel: Channel, envelope: Envelope): Promise<void> {
    const needsSuccessor = isFromNewer(envelope) && !['subscribe', 'stop', 'sandboxAnswers'].includes(envelope.method);
    if (needsSuccessor) await this.handOverIfUnused(channel, envelope.build.version);
    // Unaccepted, the client sends its request again, to a successor.
    if (this.leaving) return channel.drop();
    const request = readRequest(envelope);
    channel.onFrame = refuseFrame;
    channel.send(Control.accepted);
    // A client that gave up while this process was frozen has told its user that the request failed.
    if (channel.isOpen) void this.answer(channel, request);
  }

  private async handOverIfUnused(channel: Channel, version: string): Promise<void> {
    const { keeper } = this.supervisor;
    const acceptedBefore = this.acceptedCount;
    if (this.inUse || (await keeper.sandbox?.hasProcesses(HANDOVER_PATIENCE_MS))) return;
    // A command that came while the guest was counting may have left a process behind.
    if (this.leaving || this.acceptedCount !== acceptedBefore) return;
    if (keeper.sandbox) channel.send(Control.tell, `Restarting the sandbox for Bulkhead ${version}.`);
    void this.leave('a newer Bulkhead took over.');
  }

  private get inUse(): boolean {
    return this.answering.size > 0 || this.supervisor.keeper.busy;
  }

  private async answer(channel: Channel, request: Request): Promise<void> {
    const { supervisor } = this;
    const { method, caller } = request;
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
    if (method === 'subscribe') return supervisor.subscribers.add(channel, request.params.canAsk);
    this.answering.add(channel);
    this.acceptedCount++;
    try {
      channel.answer(await this.perform(channel, request, requester));
    } catch (error) {
      if (!(error instanceof BulkheadError))
        supervisor.workspace.log(`${method} failed: ${error instanceof Error ? error.stack : String(error)}`);
      channel.fail(error);
    }
    this.answering.delete(channel);
    this.lastRequestAt = Date.now();
    clearTimeout(this.quietTimer);
    this.quietTimer = setTimeout(() => {
      if (this.answering.size === 0) giveBackMemory().catch(() => {});
    }, QUIET_MS);
  }

  private perform(channel: Channel, request: Exclude<Request, { method: 'subscribe' }>, requester: Requester): unknown {
    if (request.method === 'run') return new Run(this.supervisor, channel, requester, request.params).perform();
    // The compiler cannot see that a method and its params go together.
    return this.supervisor.methods[request.method](request.params as never, requester);
  }

  private tick(): void {
    const { supervisor, paths } = this;
    if (this.leaving) return;
    if (!existsSync(paths.socket)) return void this.leave('its socket was deleted.');
    this.upkeep.tick();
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
      !this.inUse && !this.upkeep.isWaiting && Date.now() - this.lastRequestAt >= ms;
    const { sandbox } = supervisor.keeper;
    if (!idleFor(sandbox || supervisor.subscribers.any ? IDLE_MS.withSandbox : IDLE_MS.withoutSandbox)) return;
    const processes = await sandbox?.hasProcesses(MINUTE);
    if (idleFor(processes ? IDLE_MS.withBackgroundWork : IDLE_MS.withoutSandbox)) await this.leave('it was idle.');
  }
}
