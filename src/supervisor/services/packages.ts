import { randomUUID } from 'node:crypto';
import { BulkheadError } from '../../base/errors';
import { editLayer } from '../../policy/editing/edit';
import { setValue } from '../../policy/editing/edit-text';
import type { Policy } from '../../policy/types';
import type { Requester } from '../../sandbox/part';
import { FilesPart } from '../../sandbox/parts/files';
import { FoldersPart } from '../../sandbox/parts/files-folders';
import type { ServiceHost } from './host';

/** Saves `files.packages` in the user's own policy for this workspace. With `sync`, what has waited comes back now. */
export async function choosePackages(
  workspace: ServiceHost,
  rule: Policy['files']['packages'],
  requester: Requester,
): Promise<{ folders: string[] }> {
  editLayer(workspace.paths, 'workspace', (text) => setValue(text, ['files', 'packages'], rule));
  await workspace.reloadPolicy();
  if (rule !== 'sync') return { folders: [] };
  const sandbox = await workspace.ensureSandbox(requester);
  const inForce = workspace.policy().files.packages;
  if (inForce !== rule) {
    throw new BulkheadError(
      `Your choice is saved, but another policy file sets \`files.packages\` to "${inForce}".`,
      'Run `bulkhead policy check` to see which.',
    );
  }
  const reason = 'You let installed packages come back, for this workspace.';
  workspace.record({ kind: 'file', verdict: 'allowed', code: 'granted', reason });
  const asOne = { ...requester, group: randomUUID() };
  const own = (await sandbox.part(FilesPart)?.flow?.bringPackagesBack(asOne)) ?? [];
  return { folders: [...own, ...((await sandbox.part(FoldersPart)?.bringPackagesBack(asOne)) ?? [])] };
}
