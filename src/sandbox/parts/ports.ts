import { checkoutsOf, repositoryOf } from '../../base/repository';
import type { Hint } from '../../control/api/hints';
import type { Listener } from '../../control/api/ports';
import type { GuestClient } from '../../guest-link/client';
import { CORE, type GuestListener } from '../../guest-link/protocol';
import { connectInside, listListeners, watchListeners } from '../../network/proxy/guest';
import { mayPublish } from '../../policy/organisation/locks';
import { Publisher } from '../../network/proxy/publisher';
import { isPort } from '../../policy/rules/names';
import type { Failure } from '../hints/hint';
import { refusedPorts } from '../hints/mentions';
import { endedByRestart, hostPortHint, portsLeftBy, SETTLE_MS, Unpublished } from '../hints/ports';
import type { Command, Part, StartedGuest, Workspace } from '../part';

/** A guest may announce its list as often as it likes. */
const ANNOUNCE_MS = 50;

function unpublishedOf(listeners: Listener[]): number[] {
  return listeners.flatMap(({ port, hostPort }) => (hostPort === undefined ? port : []));
}

/** Knows which servers listen in one sandbox, and publishes their ports. */
export class PortsPart implements Part {
  private attached?: { guest: GuestClient; publisher: Publisher };
  private listening: GuestListener[] = [];
  private fromPolicy: number[] = [];
  private readonly untold: string[] = [];
  private announcement?: NodeJS.Timeout;
  private readonly served = new Set<number>();
  private readonly byHand = new Set<number>();
  private readonly unpublished = new Unpublished();
  private settling?: NodeJS.Timeout;
  private ended = false;

  constructor(private readonly workspace: Workspace) {}

  async attach({ guest }: StartedGuest): Promise<void> {
    this.attached = {
      guest,
      publisher: new Publisher((port) => connectInside(guest, port), this.workspace.paths.root),
    };
    const changed = (listeners: GuestListener[]): void => {
      this.listening = listeners;
      for (const { port } of listeners) this.served.add(port);
      this.announce();
    };
    await Promise.all([watchListeners(guest, changed), this.policyChanged()]);
  }

  async detach(): Promise<void> {
    this.ended = true;
    this.attached?.publisher.close();
    clearTimeout(this.announcement);
    clearTimeout(this.settling);
    this.workspace.broadcast('listeners', []);
  }

  async policyChanged(): Promise<void> {
    const { publisher } = this;
    const wanted = this.workspace.policy().ports.publish;
    const before = this.notes();
    for (const port of this.fromPolicy) if (!wanted.includes(port)) publisher?.unpublish(port);
    this.fromPolicy = wanted;
    for (const port of this.byHand) if (!mayPublish(this.workspace.policy(), port)) this.unpublish(port);
    await Promise.all(wanted.map(async (port) => publisher?.publish(port)));
    this.untold.push(...this.notes().filter((note) => !before.includes(note)));
    this.announce();
  }

  async beforeCommand(command: Command): Promise<void> {
    for (const note of this.untold.splice(0)) command.tell(note);
    if (this.unpublished.waiting && this.workspace.runningCommands().length === 1) this.unpublished.tellNext(command);
  }

  async afterCommand(command: Command): Promise<void> {
    if (portsLeftBy(command.line).length === 0) return;
    const listeners = await this.list().catch(() => []);
    this.unpublished.tellEnded(command, unpublishedOf(listeners));
  }

  /** A refused connection does not say that `localhost` is not the user's computer. */
  explain(failure: Failure): Hint[] {
    const { host } = this.workspace.policy().ports;
    const ports = failure.unserved ?? refusedPorts(failure);
    return ports.filter((port) => isPort(port) && !host.includes(port) && !this.served.has(port)).map(hostPortHint);
  }

  /** What would end with the sandbox, as a sentence. */
  async background(): Promise<string | undefined> {
    const processes = (await this.attached?.guest.call(CORE.countProcesses, {})) ?? 0;
    return endedByRestart(processes > 0 ? await this.list() : [], processes);
  }

  notes(): string[] {
    return this.fromPolicy.flatMap((port) => {
      const hostPort = this.publisher?.hostPortOf(port) ?? port;
      if (hostPort === port) return [];
      const hasSiblings = checkoutsOf(repositoryOf(this.workspace.paths.root)).length > 1;
      const which = hasSiblings ? " `bulkhead ports` lists each worktree's servers." : '';
      return `Port ${port} is not free on your computer, so the sandbox's is at 127.0.0.1:${hostPort}.${which}`;
    });
  }

  async list(): Promise<Listener[]> {
    if (this.attached?.guest.alive) this.listening = await listListeners(this.attached.guest);
    return this.known();
  }

  /** Gives the port on the host, or nothing while the guest is not up. */
  async publish(port: number): Promise<number | undefined> {
    this.byHand.add(port);
    const hostPort = await this.publisher?.publish(port);
    this.announce();
    return hostPort;
  }

  unpublish(port: number): void {
    this.byHand.delete(port);
    this.publisher?.unpublish(port);
    this.announce();
  }

  private get publisher(): Publisher | undefined {
    return this.ended ? undefined : this.attached?.publisher;
  }

  private known(): Listener[] {
    return this.listening.map((each) => ({ ...each, hostPort: this.publisher?.hostPortOf(each.port) }));
  }

  private awaitSettling(): void {
    if (!this.unpublished.isYoung()) return;
    this.settling ??= setTimeout(() => {
      this.settling = undefined;
      this.unpublished.tellRunning(this.workspace.runningCommands());
      this.awaitSettling();
    }, SETTLE_MS / 2);
  }

  private announce(): void {
    if (this.ended) return;
    this.unpublished.update(unpublishedOf(this.known()).filter((port) => mayPublish(this.workspace.policy(), port)));
    this.awaitSettling();
    this.announcement ??= setTimeout(() => {
      this.announcement = undefined;
      this.workspace.broadcast('listeners', this.known());
    }, ANNOUNCE_MS);
  }
}
