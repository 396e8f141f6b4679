import { BulkheadError } from '../../base/errors';
import { addGitPush } from '../../policy/editing/git-push';
import { loadPolicy } from '../../policy/layers/load';
import { feedback, type CliContext } from '../context';

export interface PushFlags {
  push?: string;
}

export function allowPush({ paths, choice }: CliContext, flags: PushFlags, site?: string): void {
  const other = Object.keys(flags).find((name) => !['push', 'workspace', 'tier', 'policy'].includes(name));
  if (site !== undefined || other !== undefined)
    throw new BulkheadError('--push takes one address, and nothing else.', 'Run `bulkhead allow` once for each.');
  const secret = addGitPush(paths, loadPolicy(paths, choice).policy, flags.push!);
  feedback.tell(
    `Commands in this workspace and its worktrees can now push to ${flags.push}, and so overwrite or delete its branches. ` +
      `Your password stays outside, as the secret ${secret}, and serves any request that your rules allow to that site.`,
  );
}
