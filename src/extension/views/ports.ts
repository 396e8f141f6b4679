import * as vscode from 'vscode';
import type { Listener } from '../../control/api/ports';
import type { Connection } from '../workspace/connection';
import type { Model, Models } from '../workspace/model';
import type { Services } from '../services';
import { labelText } from '../ui/text';
import { inWorkspace } from '../workspace/workspaces';
import { createListView, icon, rowCommand, type Row } from './list-view';

/** Test suites listen briefly, and on ports that the kernel picks. Neither is worth a notification. */
const SETTLE_MS = 1500;
const FIRST_EPHEMERAL_PORT = 32768;
const MAX_OFFERS_AT_ONCE = 3;

export function activatePorts(services: Services, models: Models): void {
  createListView(services, models, { id: 'bulkhead.ports', topic: 'listeners', rows });

  rowCommand(services, 'bulkhead.openPort', ({ model, data }: Row<Listener>) => openInBrowser(model.connection, data));
  rowCommand(services, 'bulkhead.publishPort', ({ model, data }: Row<Listener>) => publish(model.connection, data));
  rowCommand(services, 'bulkhead.unpublishPort', ({ model, data }: Row<Listener>) =>
    model.connection.client.call('ports.unpublish', { port: data.port }),
  );

  const offered = new Set<string>();
  models.on(['listeners'], (model) => {
    if (!vscode.workspace.getConfiguration('bulkhead').get('offerPorts')) return;
    const key = ({ port }: Listener): string => `${model.connection.paths.id} ${port}`;
    const isNew = (listener: Listener): boolean => listener.port < FIRST_EPHEMERAL_PORT && !offered.has(key(listener));
    const seen = new Set(model.lists.listeners.filter(isNew).map(key));
    if (seen.size === 0) return;
    setTimeout(() => {
      const lasting = model.lists.listeners.filter((listener) => isNew(listener) && seen.has(key(listener)));
      for (const listener of lasting) offered.add(key(listener));
      for (const listener of lasting.slice(0, MAX_OFFERS_AT_ONCE)) offer(services, model.connection, listener);
    }, SETTLE_MS);
  });
}

function offer(services: Services, connection: Connection, listener: Listener): void {
  const { port, hostPort } = listener;
  const where = hostPort
    ? `It is published on localhost:${hostPort}.`
    : 'Your machine cannot reach it until you publish it.';
  const publishOnly = async (): Promise<void> =>
    services.notify('info', `Port ${port} is published on localhost:${await publish(connection, listener)}.`);
  services.notify('info', inWorkspace(connection, `A server in the sandbox listens on port ${port}. ${where}`), {
    'Open in Browser': () => openInBrowser(connection, listener),
    ...(hostPort ? {} : { Publish: publishOnly }),
  });
}

async function publish(connection: Connection, { port }: Listener): Promise<number> {
  return (await connection.client.call('ports.publish', { port })).hostPort;
}

async function openInBrowser(connection: Connection, listener: Listener): Promise<void> {
  // In a remote window, `openExternal` forwards the port to the user's own machine.
  await vscode.env.openExternal(vscode.Uri.parse(`http://127.0.0.1:${await publish(connection, listener)}/`));
}

function rows(model: Model): Row<Listener>[] {
  return model.lists.listeners.map((listener) => ({
    model,
    data: listener,
    key: String(listener.port),
    item: {
      label: String(listener.port),
      description: labelText(
        `${listener.hostPort ? `localhost:${listener.hostPort}` : 'not published'} · ${listener.process}`,
      ),
      iconPath: listener.hostPort ? icon('radio-tower', 'charts.green') : icon('plug'),
      contextValue: listener.hostPort ? 'published' : 'unpublished',
    },
  }));
}
