import { relative, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { editLayer } from '../../policy/editing/edit';
import { setValue } from '../../policy/editing/edit-text';
import { feedback, type CliContext } from '../context';
import { allowHostPort, type PortFlags } from './allow-port';
import { portNamed } from './ports';

export interface DotenvFlags {
  show?: string;
  secret?: string;
  newKeys?: boolean;
}

export async function allowShown(context: CliContext, flags: DotenvFlags & PortFlags, site?: string): Promise<void> {
  const { hostPort, ...rest } = flags;
  if (site !== undefined || hasOthers(rest, 'show'))
    throw new BulkheadError(
      '--show takes one file, and only --host-port beside it.',
      'Use `bulkhead allow --show .env`.',
    );
  // A bad port is refused before the file is let in.
  if (hostPort !== undefined) portNamed(hostPort);
  const { client, cwd, paths } = context;
  const { path } = await client.call('files.show', { path: relative(paths.root, resolve(cwd, flags.show!)) });
  feedback.tell(`From the next command on, the sandbox gets ${printable(path)} as it is, with any secret in it.`);
  if (hostPort !== undefined) await allowHostPort(context, { hostPort });
}

export async function allowSecret({ client }: CliContext, flags: DotenvFlags, site?: string): Promise<void> {
  if (site === undefined || hasOthers(flags, 'secret')) {
    const usage = 'Use `bulkhead allow --secret PAY_KEY api.example.com`.';
    throw new BulkheadError('--secret takes one key and one site, and nothing else.', usage);
  }
  const { host, opened } = await client.call('network.allowSecret', { key: flags.secret!, host: site, withSite: true });
  const gets = `${opened ? 'is allowed, and gets' : 'gets'} the real ${printable(flags.secret!)}`;
  feedback.tell(`${host} ${gets} from commands in this workspace and its worktrees. Run the command again.`);
}

export function allowNewKeys({ paths }: CliContext, flags: DotenvFlags, site?: string): void {
  if (site !== undefined || hasOthers(flags, 'newKeys'))
    throw new BulkheadError('--new-keys takes nothing else.', 'Use `bulkhead allow --new-keys`.');
  editLayer(paths, 'workspace', (text) => setValue(text, ['files', 'newKeys'], 'land'));
  feedback.tell(
    'From the next command on, keys that commands add to a masked .env reach your file with no review, and can be undone. ' +
      'What reads that file outside the sandbox obeys them, and a key such as NODE_OPTIONS can run code.',
  );
}

function hasOthers(flags: DotenvFlags, own: keyof DotenvFlags): boolean {
  return Object.keys(flags).some((name) => ![own, 'workspace', 'tier', 'policy'].includes(name));
}
