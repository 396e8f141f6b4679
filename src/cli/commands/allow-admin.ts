import { BulkheadError } from '../../base/errors';
import { editLayer } from '../../policy/editing/edit';
import { setValue } from '../../policy/editing/edit-text';
import { loadPolicy } from '../../policy/layers/load';
import { systemRefusal } from '../../tiers/system';
import { feedback, type CliContext } from '../context';

export interface AdminFlags {
  admin?: boolean;
}

export function allowAdmin({ paths, choice }: CliContext, flags: AdminFlags, site?: string): void {
  const other = Object.keys(flags).find((name) => !['admin', 'workspace', 'tier', 'policy'].includes(name));
  if (site !== undefined || other !== undefined)
    throw new BulkheadError('--admin takes nothing else.', 'Use `bulkhead allow --admin`.');
  const { policy } = loadPolicy(paths, choice);
  // Saved all the same, it would stop every command.
  const refusal = systemRefusal(policy.tier ?? 'container', { ...policy, system: { ...policy.system, admin: true } });
  if (refusal) throw refusal;
  editLayer(paths, 'workspace', (text) => setValue(text, ['system', 'admin'], true));
  feedback.tell(
    'From the next command on, commands can use sudo in the sandbox. For apt, add `bulkhead allow --preset apt`.',
  );
}
