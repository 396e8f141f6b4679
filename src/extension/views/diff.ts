import { basename } from 'node:path';
import * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import type { ChangeKind } from '../../control/api/files';
import type { Connection } from '../workspace/connection';
import type { Services } from '../services';
import { labelText } from '../ui/text';

const SCHEMES = { held: 'bulkhead-held', history: 'bulkhead-history' };

/** A held path at one version, or a path of a history entry. */
type Compared = { path: string; version: string; change: ChangeKind; stays?: true } | { path: string; id: string };

type Side = Compared & { workspace: string; side: 'before' | 'after' };

const reviewed = new WeakMap<Connection, Map<string, string>>();

/** The version of each held path whose diff the user last opened, from whichever view. */
export function reviewedIn(connection: Connection): Map<string, string> {
  const versions = reviewed.get(connection) ?? new Map<string, string>();
  reviewed.set(connection, versions);
  return versions;
}

/** Serves both sides of a change as read-only documents. */
export function activateDiffs(services: Services): void {
  const provider: vscode.TextDocumentContentProvider = {
    async provideTextDocumentContent(uri) {
      const { connection, side, ...compared } = readDiffUri(services, uri);
      const { path, id, version } = compared as { path: string; id?: string; version?: string };
      const comparison = await connection.client.call('files.compare', { path, id, version });
      return comparison[side] ?? '';
    },
  };
  for (const scheme of Object.values(SCHEMES)) {
    services.own(vscode.workspace.registerTextDocumentContentProvider(scheme, provider));
  }
}

export function readDiffUri(services: Services, uri: vscode.Uri): Side & { connection: Connection } {
  const side = JSON.parse(uri.query) as Side;
  const connection = services.workspaces.withWorktrees.find(({ paths }) => paths.id === side.workspace);
  if (!connection) throw new BulkheadError('That change belongs to a folder that is closed.', 'Open the folder again.');
  return { ...side, connection };
}

export async function openHeldDiff(connection: Connection, path: string): Promise<void> {
  const held = (await connection.client.call('files.held')).find((change) => change.path === path);
  if (!held) throw new BulkheadError(`${path} is no longer held.`, 'It was dealt with in the meantime.');
  const { version, change, stays } = held;
  reviewedIn(connection).set(path, version);
  await openDiff(connection, { path, version, change, stays });
}

export function openHistoryDiff(connection: Connection, id: string, path: string): Promise<void> {
  return openDiff(connection, { id, path });
}

async function openDiff(connection: Connection, compared: Compared): Promise<void> {
  const kind = 'id' in compared ? 'history' : 'held';
  const uri = (side: Side['side']): vscode.Uri =>
    vscode.Uri.from({
      scheme: SCHEMES[kind],
      path: `/${labelText(compared.path, 1000)}`,
      query: JSON.stringify({ ...compared, workspace: connection.paths.id, side } satisfies Side),
      // The buttons above the diff are chosen by this.
      fragment: 'change' in compared ? (compared.stays ? 'stays' : compared.change) : '',
    });
  const title = `${labelText(basename(compared.path), 60)} (${kind === 'held' ? 'Yours ↔ Sandbox' : 'Before ↔ After'})`;
  const named = connection.worktree === undefined ? title : `${labelText(connection.worktree, 60)}: ${title}`;
  await vscode.commands.executeCommand('vscode.diff', uri('before'), uri('after'), named);
}

/** Closes the diffs of held paths that have been dealt with. */
export async function closeHeldDiffs(connection: Connection, paths: string[]): Promise<void> {
  const settled = new Set(paths);
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  await vscode.window.tabGroups.close(
    tabs.filter(({ input }) => {
      if (!(input instanceof vscode.TabInputTextDiff) || input.modified.scheme !== SCHEMES.held) return false;
      const { workspace, path } = JSON.parse(input.modified.query) as Side;
      return workspace === connection.paths.id && settled.has(path);
    }),
  );
}
