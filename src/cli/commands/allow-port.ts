import { BulkheadError } from '../../base/errors';
import { feedback, type CliContext } from '../context';
import { portNamed } from './ports';

export interface PortFlags {
  hostPort?: string;
}

export async function allowHostPort({ client }: CliContext, flags: PortFlags, site?: string): Promise<void> {
  const other = Object.keys(flags).find((name) => !['hostPort', 'workspace', 'tier', 'policy'].includes(name));
  if (site !== undefined || other !== undefined)
    throw new BulkheadError('--host-port takes one port, and nothing else.', 'Use `bulkhead allow --host-port 5432`.');
  const port = portNamed(flags.hostPort!);
  await client.call('ports.allowHost', { port });
  feedback.tell(
    `Commands in this workspace and its worktrees can now reach port ${port} of your computer, as localhost:${port}.`,
  );
}
