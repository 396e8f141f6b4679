import * as vscode from 'vscode';
import type { Listener } from '../../control/api/ports';
import { mayPublish } from '../../policy/organisation/locks';
import type { Connection } from '../workspace/connection';
import type { Model, Models } from '../workspace/model';
import type { Services } from '../services';
import { labelText } from '../ui/text';
import { inWorkspace } from '../workspace/workspaces';
import { addressApartFromEditor, Offers } from '../run/servers';
import { createListView, icon, rowCommand, type Row } from './list-view';

/** Test suites listen briefly, which is not worth a notification. */
const SETTLE_MS = 1500;
const MAX_OFFERS_AT_ONCE = 3;

export function activatePorts(services: Services, models: Models): void {
  createListView(services, models, { id: 'bulkhead.ports', topic: 'listeners', rows });

  rowCommand(services, 'bulkhead.openPort', ({ model, data }: Row<Listener>) => openInBrowser(model.connection, data));
  rowCommand(services, 'bulkhead.publishPort', ({ model, data }: Row<Listener>) => publish(model.connection, data));
  rowCommand(services, 'bulkhead.unpublishPort', ({ model, data }: Row<Listener>) =>
    model.connection.client.call('ports.unpublish', { port: data.port }),
  );

  const offers = new WeakMap<Connection, Offers>();
  services.workspaces.each((connection) => {
    const own = new Offers();
    offers.set(connection, own);
    return [connection.onDidChange(() => connection.status?.state !== 'running' && own.clear())];
  });
  models.on(['listeners'], (model) => {
    const own = offers.get(model.connection);
    const fresh = own?.notOffered(model.lists.listeners.map(({ port }) => port)) ?? [];
    if (fresh.length === 0 || !vscode.workspace.getConfiguration('bulkhead').get('offerPorts')) return;
    setTimeout(() => {
      const lasting = model.lists.listeners.filter(
        ({ port }) => fresh.includes(port) && mayPublish(model.policy.loaded?.policy, port) && own?.take(port),
      );
      for (const listener of lasting.slice(0, MAX_OFFERS_AT_ONCE)) offer(services, model.connection, listener);
    }, SETTLE_MS);
  });
}

function offer(services: Services, connection: Connection, listener: Listener): void {
  const { port, hostPort } = listener;
  const where = hostPort
    ? `It is published on localhost:${hostPort}.`
    : 'Open it, or publish it for other programs on your computer.';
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
  const port = await publish(connection, listener);
  const direct = vscode.Uri.parse(`http://127.0.0.1:${port}/`);
  const forwarded = vscode.env.uiKind === vscode.UIKind.Web ? await vscode.env.asExternalUri(direct) : undefined;
  const instead = forwarded && addressApartFromEditor(new URL(forwarded.toString(true)), port);
  // In a remote window, `openExternal` forwards the port to the user's own computer.
  await vscode.env.openExternal(instead ? vscode.Uri.parse(instead) : direct);
}

function rows(model: Model): Row<Listener>[] {
  const isOpen = ({ port }: Listener): boolean => mayPublish(model.policy.loaded?.policy, port);
  return model.lists.listeners.map((listener) => ({
    model,
    data: listener,
    key: String(listener.port),
    item: {
      label: String(listener.port),
      description: labelText(
        `${listener.hostPort ? `localhost:${listener.hostPort}` : isOpen(listener) ? 'not published' : 'not published, as set by your organisation'} · ${listener.process}`,
      ),
      iconPath: listener.hostPort ? icon('radio-tower', 'charts.green') : icon('plug'),
      contextValue: listener.hostPort ? 'published' : isOpen(listener) ? 'unpublished' : 'locked',
    },
  }));
}
