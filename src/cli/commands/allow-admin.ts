import { BulkheadError } from '../../base/errors';
import { editLayer } from '../../policy/editing/edit';
import { setValue } from '../../policy/editing/edit-text';
import { loadPolicy } from '../../policy/layers/load';
import { systemRefusal } from '../../tiers/system';
import { feedback, type CliContext } from '../context';

export interface AdminFlags {
  admin?: boolean;
  docker?: boolean;
}

const GRANTED = {
  admin: 'commands can use sudo in the sandbox. For apt, add `bulkhead allow --preset apt`.',
  docker:
    'the sandbox has a Docker engine of its own. To pull images, add `bulkhead allow --preset docker`. If its image lacks Docker, `bulkhead allow --preset apt` has it installed.',
};

export function allowAdmin({ paths, choice }: CliContext, flags: AdminFlags, site?: string): void {
  const key = flags.admin ? 'admin' : 'docker';
  const other = Object.keys(flags).find((name) => ![key, 'workspace', 'tier', 'policy'].includes(name));
  if (site !== undefined || other !== undefined)
    throw new BulkheadError(`--${key} takes nothing else.`, `Use \`bulkhead allow --${key}\`.`);
  const { policy } = loadPolicy(paths, choice);
  // Saved all the same, it would stop every command.
  const refusal = systemRefusal(policy.tier ?? 'container', { ...policy, system: { ...policy.system, [key]: true } });
  if (refusal) throw refusal;
  editLayer(paths, 'workspace', (text) => setValue(text, ['system', key], true));
  feedback.tell(`From the next command on, ${GRANTED[key]}`);
}
