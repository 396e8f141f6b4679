import { relative, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { feedback, type CliContext } from '../context';

export interface DotenvFlags {
  show?: string;
  secret?: string;
}

export async function allowShown(context: CliContext, flags: DotenvFlags, site?: string): Promise<void> {
  if (site !== undefined || hasOthers(flags, 'show'))
    throw new BulkheadError('--show takes one file, and nothing else.', 'Use `bulkhead allow --show .env`.');
  const { client, cwd, paths } = context;
  const { path } = await client.call('files.show', { path: relative(paths.root, resolve(cwd, flags.show!)) });
  feedback.tell(`From the next command on, the sandbox gets ${printable(path)} as it is, with any secret in it.`);
}

export async function allowSecret({ client }: CliContext, flags: DotenvFlags, site?: string): Promise<void> {
  if (site === undefined || hasOthers(flags, 'secret')) {
    const usage = 'Use `bulkhead allow --secret PAY_KEY api.example.com`.';
    throw new BulkheadError('--secret takes one key and one site, and nothing else.', usage);
  }
  const { host, reachable } = await client.call('network.allowSecret', { key: flags.secret!, host: site });
  const next = reachable ? 'Run the command again.' : `The site must be allowed too: \`bulkhead allow ${host}\``;
  feedback.tell(
    `${host} gets the real ${printable(flags.secret!)} from commands in this workspace and its worktrees. ${next}`,
  );
}

function hasOthers(flags: DotenvFlags, own: keyof DotenvFlags): boolean {
  return Object.keys(flags).some((name) => ![own, 'workspace', 'tier', 'policy'].includes(name));
}
