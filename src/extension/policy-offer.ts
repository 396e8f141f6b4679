import * as vscode from 'vscode';
import { PROJECT_POLICY, shortHash } from '../base/paths';
import { plural } from '../base/text';
import { devContainerToOffer } from '../policy/import/devcontainer/offer';
import type { Model, Models } from './workspace/model';
import type { Services } from './services';
import { sentence } from './ui/text';
import { inWorkspace } from './workspace/workspaces';

/** Offers a review once for each set of rights that a project asks for. The status bar keeps saying so after that. */
export function activatePolicyOffer(services: Services, models: Models): void {
  const { workspaceState } = services.context;
  offerDevContainers(services, models);
  const offer = ({ connection, policy }: Model): void => {
    // A worktree that nobody works in can wait.
    if (connection.worktree !== undefined && !connection.status) return;
    const pending = policy.loaded?.pending ?? [];
    const [riskiest] = pending;
    const key = `offeredReview.v1.${connection.paths.id}`;
    const digest = shortHash(JSON.stringify(pending));
    if (!riskiest || workspaceState.get(key) === digest) return;
    // A save from the policy editor writes the file a moment before it approves the user's change.
    if (vscode.workspace.textDocuments.some(({ isDirty, fileName }) => isDirty && fileName.endsWith(PROJECT_POLICY)))
      return;
    void workspaceState.update(key, digest);
    const text =
      `This project’s policy asks for ${plural(pending.length, 'new right')}${pending.length > 1 ? '. The riskiest' : ''}: ` +
      `“${sentence(riskiest.description)}” Nothing changes until you approve.`;
    services.notify('warning', inWorkspace(connection, text), {
      Review: () => vscode.commands.executeCommand('bulkhead.reviewPolicy', connection),
    });
  };
  models.on(['policy'], offer);
  services.workspaces.each((connection) => [connection.onDidConnect(() => offer(models.of(connection)))]);
}

function offerDevContainers(services: Services, models: Models): void {
  const offer = ({ connection, policy: { loaded } }: Model): void => {
    if (connection.worktree !== undefined) return;
    if (!loaded || loaded.pending.length > 0 || !vscode.workspace.isTrusted) return;
    if (!devContainerToOffer(connection.paths, loaded.policy, 'editor')) return;
    const text =
      'This project has a dev container. Its tools, variables and ports can become a policy for the sandbox.';
    services.notify('info', inWorkspace(connection, text), {
      'Review Import': () => vscode.commands.executeCommand('bulkhead.importPolicy', connection),
    });
  };
  models.on(['policy'], (model) => void services.attempt(() => offer(model)));
  const files = vscode.workspace.createFileSystemWatcher('**/{.devcontainer,.devcontainer.json,devcontainer.json}');
  services.own(
    files,
    files.onDidCreate(() => services.attempt(() => models.all.forEach(offer))),
  );
}
