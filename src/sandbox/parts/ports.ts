import { BulkheadError } from '../../base/errors';
import { connectInside, listListeners, watchListeners } from '../../network/proxy/guest';
import type { GuestListener } from '../../guest-link/protocol';
import { Publisher } from '../../network/proxy/publisher';
import { isPort } from '../../policy/rules/names';
import type { Listener, PortMethods } from '../../control/api/ports';
import type { Part, Workspace } from '../part';

/** A guest may announce its list as often as it likes. */
const ANNOUNCE_MS = 50;

export function createPortsPart(workspace: Workspace): Part<PortMethods> {
  let publisher: Publisher | undefined;
  let listening: GuestListener[] = [];
  let fromPolicy: number[] = [];
  let untold: string[] = [];
  let announcement: NodeJS.Timeout | undefined;

  const list = (): Listener[] => listening.map((each) => ({ ...each, hostPort: publisher?.hostPortOf(each.port) }));
  const announce = (): void => {
    announcement ??= setTimeout(() => {
      announcement = undefined;
      workspace.broadcast('listeners', list());
    }, ANNOUNCE_MS);
  };
  const moved = (): string[] =>
    fromPolicy.flatMap((port) => {
      const hostPort = publisher?.hostPortOf(port) ?? port;
      return hostPort === port
        ? []
        : `Port ${port} is not free on this machine, so the sandbox's is at 127.0.0.1:${hostPort}.`;
    });

  async function followPolicy(): Promise<void> {
    const wanted = workspace.policy().ports.publish;
    const before = moved();
    for (const port of fromPolicy) if (!wanted.includes(port)) publisher?.unpublish(port);
    fromPolicy = wanted;
    await Promise.all(wanted.map((port) => publisher?.publish(port)));
    untold.push(...moved().filter((note) => !before.includes(note)));
    announce();
  }

  return {
    methods: {
      async 'ports.list'() {
        const guest = workspace.sandbox()?.guest;
        if (guest?.alive) listening = await listListeners(guest);
        return list();
      },
      async 'ports.publish'({ port }) {
        if (!isPort(port)) throw new BulkheadError(`${port} is not a port.`, 'Name one from 1 to 65535.');
        if (!publisher) throw new BulkheadError('No sandbox is running.', 'Start the server in the sandbox first.');
        const hostPort = await publisher.publish(port);
        const reason = `The sandbox's port ${port} was published at 127.0.0.1:${hostPort}.`;
        workspace.record({ kind: 'network', verdict: 'allowed', code: 'port-published', reason, port });
        announce();
        return { hostPort };
      },
      'ports.unpublish'({ port }) {
        publisher?.unpublish(port);
        announce();
      },
    },
    async attach({ guest }) {
      publisher = new Publisher((port) => connectInside(guest, port));
      const changed = (listeners: GuestListener[]): void => {
        listening = listeners;
        announce();
      };
      await Promise.all([watchListeners(guest, changed), followPolicy()]);
    },
    async detach() {
      publisher?.close();
      [publisher, listening, fromPolicy, untold] = [undefined, [], [], []];
      announce();
    },
    policyChanged: followPolicy,
    async beforeCommand(command) {
      for (const note of untold.splice(0)) command.tell(note);
    },
    notes: moved,
  };
}
