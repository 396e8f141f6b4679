import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { HostTree } from '../../files/host/tree';
import { isPlainPath } from '../../files/names';
import { createClassifier } from '../../files/rules/patterns';
import { addShownFile } from '../../policy/editing/edit';
import { ASK_ADMINISTRATOR } from '../../policy/organisation/locks';
import type { Workspace } from '../../sandbox/part';

/** Saves a file under `files.show`, in the user's own policy for this workspace. */
export async function showFile(workspace: Workspace, path: string): Promise<{ path: string }> {
  const refuse = (cause: string, fix: string): BulkheadError =>
    new BulkheadError(`${printable(path || '.', 500)} ${cause}.`, fix);
  if (path.startsWith('../'))
    throw refuse('is outside the project', "List it under files.show both in that folder's policy and in this one.");
  if (!isPlainPath(path) || new HostTree(workspace.paths.root).entry(path)?.kind !== 'file')
    throw refuse('is not a file of the project', 'Name one, such as .env. For a link, name the file that it leads to.');
  const match = createClassifier({ ...workspace.policy().files, show: [] }).hidden(path);
  if (!match) throw refuse('is not hidden', 'The sandbox has it already.');
  const hide = workspace.policy().organisation?.layer.files?.hide ?? [];
  if (createClassifier({ ...workspace.policy().files, hide }).hidden(path)?.builtIn === false)
    throw refuse('is hidden by a pattern that is set by your organisation', ASK_ADMINISTRATOR);
  if (!match.builtIn) throw refuse(`stays out, since ${printable(match.reason)}`, 'Take that pattern out first.');
  addShownFile(workspace.paths, 'workspace', path);
  const reason = `You let the sandbox read ${printable(path, 500)} as it is, for this workspace.`;
  workspace.record({ kind: 'file', verdict: 'allowed', code: 'granted', reason, path });
  await workspace.reloadPolicy();
  return { path };
}
