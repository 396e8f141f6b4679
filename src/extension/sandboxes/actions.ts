import * as vscode from 'vscode';
import { messageOf } from '../../base/errors';
import { bulkheadHome, workspacePaths } from '../../base/paths';
import { formatBytes, plural } from '../../base/text';
import { SupervisorClient } from '../../control/client';
import type { SandboxEntry } from '../../upkeep/inventory';
import { wordWork } from '../../upkeep/work';
import { editorEnvironment } from '../environment';
import type { Services } from '../services';
import { confirm, shortList } from '../ui/confirm';
import { withProgress } from '../ui/progress';
import { openHeldDiff } from '../views/diff';
import type { Models } from '../workspace/model';
import { nameOfCheckout } from '../workspace/worktrees';
import { askCli } from './cli';
import { entryOf, type Member } from './roster';

export async function openCheckout({ root }: Member): Promise<void> {
  await vscode.commands.executeCommand('vscode.openFolder', vscode.Uri.file(root), { forceNewWindow: true });
}

export async function reviewSandbox(services: Services, member: Member): Promise<void> {
  const connection = services.workspaces.follow(member);
  await connection.connect();
  const [first] = await connection.client.call('files.held');
  if (!first) return services.notify('info', 'That is no longer held. It was dealt with in the meantime.');
  await vscode.commands.executeCommand('bulkhead.changes.focus');
  await openHeldDiff(connection, first.path);
}

export async function stopSandbox(member: Member): Promise<void> {
  const commands = (await entryOf(member))?.commands ?? [];
  const lines = ['This ends what runs there. Its files stay.', '', ...shortList(commands)];
  if (commands.length === 0 || (await confirm(`Stop the sandbox of ${nameOfCheckout(member)}?`, lines, 'Stop')))
    await stop(member);
}

function stop({ root }: Member): Promise<void> {
  return new SupervisorClient(workspacePaths(root), () => ({ env: editorEnvironment() })).call('stop', {});
}

export async function removeSandbox(services: Services, models: Models, member: Member): Promise<void> {
  const name = nameOfCheckout(member);
  const before = await entryOf(member);
  if (!before || !(await agreesToRemove(name, before))) return;
  // Stopping lands what it can and may hold more, and a click gives up no more than it showed.
  await stop(member);
  const after = await entryOf(member);
  if (!after) return;
  const work = wordWork(after);
  if (work && work !== wordWork(before) && !(await agreesToRemove(name, after))) return;
  await withProgress(`Removing the sandbox of ${name}`, () =>
    askCli(['prune', '--yes', ...(work ? ['--force'] : []), member.id]),
  );
  for (const model of models.all) if (model.connection.paths.id === member.id) model.emptied();
}

function agreesToRemove(name: string, entry: SandboxEntry): Promise<boolean> {
  const { presence, commands } = entry;
  const work = wordWork(entry);
  const lines = [
    'This deletes the sandbox’s copy, its installed packages and caches, and its undo history.',
    presence === 'present' && 'The folder and its branch do not change.',
    presence === 'unreachable' && 'Its folder is missing, and its disk may only be unmounted.',
    commands.length > 0 && `${plural(commands.length, 'running command')} will be stopped.`,
    work && `Work that never reached the project will be lost: ${work}.`,
  ].filter((line): line is string => Boolean(line));
  return confirm(`Remove the sandbox of ${name}?`, lines, work ? 'Remove, and Lose That Work' : 'Remove');
}

/** For every project, as before uninstalling. */
export async function removeAllSandboxes(services: Services, models: Models): Promise<void> {
  const listed = await withProgress('Measuring the sandboxes', () => askCli(['list', '--json']));
  const all = JSON.parse(listed) as SandboxEntry[];
  if (all.length === 0) return services.notify('info', 'There are no sandboxes.');
  const kept = all.filter(wordWork);
  const bytes = all.reduce((sum, entry) => sum + (kept.includes(entry) ? 0 : (entry.diskBytes ?? 0)), 0);
  const lines = [
    `This stops them, and deletes their copies, caches and undo history, which take ${formatBytes(bytes)}.`,
    'No project changes.',
    ...(kept.length > 0 ? ['', 'These are kept, for work that never reached the project:'] : []),
    ...shortList(kept.map(({ workspace, id }) => workspace ?? id)),
  ];
  if (!(await confirm('Remove the sandboxes of all your projects?', lines, 'Remove All'))) return;
  try {
    await withProgress('Removing the sandboxes', () => askCli(['prune', '--all', '--yes']));
  } catch (error) {
    // It names each one that is left, and why.
    return services.notify('warning', messageOf(error));
  }
  for (const model of models.all) model.emptied();
  services.notify('info', `The sandboxes were removed. Your policies and approvals are still in ${bulkheadHome()}`);
}
