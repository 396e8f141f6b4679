import { BulkheadError } from '../../base/errors';
import type { PortMethods } from '../../control/api/ports';
import { editLayer } from '../../policy/editing/edit';
import { addItem } from '../../policy/editing/edit-text';
import { assertUnlocked, mayPublish } from '../../policy/organisation/locks';
import { isPort } from '../../policy/rules/names';
import type { Handlers } from './handlers';
import { PortsPart } from '../../sandbox/parts/ports';
import type { ServiceHost } from './host';

function assertPort(port: number): void {
  if (!isPort(port)) throw new BulkheadError(`${port} is not a port.`, 'Name one from 1 to 65535.');
}

export function portMethods(workspace: ServiceHost): Handlers<PortMethods> {
  const ports = (): PortsPart | undefined => workspace.sandbox()?.part(PortsPart);
  return {
    'ports.list': () => ports()?.list() ?? [],
    async 'ports.publish'({ port }) {
      assertPort(port);
      if (!mayPublish(workspace.policy(), port)) assertUnlocked(workspace.policy(), 'ports.publish');
      const hostPort = await ports()?.publish(port);
      if (!hostPort) throw new BulkheadError('No sandbox is running.', 'Start the server in the sandbox first.');
      const reason = `The sandbox's port ${port} was published at 127.0.0.1:${hostPort}.`;
      workspace.record({ kind: 'network', verdict: 'allowed', code: 'port-published', reason, port });
      return { hostPort };
    },
    async 'ports.allowHost'({ port }) {
      assertPort(port);
      editLayer(workspace.paths, 'workspace', (text) => addItem(text, ['ports', 'host'], port));
      await workspace.reloadPolicy();
    },
    'ports.unpublish': ({ port }) => ports()?.unpublish(port),
  };
}
