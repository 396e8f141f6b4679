import { relative, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { feedback, type CliContext } from '../context';

export interface DotenvFlags {
  show?: string;
}

export async function allowShown(context: CliContext, flags: DotenvFlags, target?: string): Promise<void> {
  if (target !== undefined || Object.keys(flags).length > 1)
    throw new BulkheadError('--show takes one file, and nothing else.', 'Use `bulkhead allow --show .env`.');
  const { client, cwd, paths } = context;
  const { path } = await client.call('files.show', { path: relative(paths.root, resolve(cwd, flags.show!)) });
  feedback.tell(`From the next command on, the sandbox gets ${printable(path)} as it is, with any secret in it.`);
}
