import { existsSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import { BulkheadError } from '../../../base/errors';
import { PROJECT_POLICY, userHome, workspacePaths, type WorkspacePaths } from '../../../base/paths';
import { checkPolicyText } from '../../../policy/layers/parse';
import { assertStaysInProject, layerFile } from '../../../policy/layers/sources';
import { readTextFile } from '../../../policy/text/text-file';
import type { Connection } from '../../workspace/connection';
import type { Services } from '../../services';
import { NEW_FILE_SCHEME } from '../names';
import type { FileLayer } from '../protocol/policy';
import { authorOfLayer, differingSpan } from './edits';
import { brokenLayer } from './layers';

const RELOAD_TRIES = 150;

/** Which layer of which workspace a document is. */
export interface Place {
  layer: FileLayer;
  paths: WorkspacePaths;
  /** Absent when the document belongs to no open folder. */
  connection?: Connection;
}

/** The user's policy needs only Bulkhead's home, so it can be edited with no folder open. */
function homePaths(services: Services): WorkspacePaths {
  return services.workspaces.active?.paths ?? workspacePaths(userHome());
}

export function placeOf(services: Services, { fsPath }: vscode.Uri): Place | undefined {
  const { active, all } = services.workspaces;
  const paths = homePaths(services);
  if (fsPath === layerFile(paths, 'user')) return { layer: 'user', paths, connection: active };
  const owner = all.find((connection) => fsPath === layerFile(connection.paths, 'workspace'));
  if (owner) return { layer: 'workspace', paths: owner.paths, connection: owner };
  if (!fsPath.endsWith(`/${PROJECT_POLICY}`)) return undefined;
  const folder = dirname(dirname(fsPath));
  const root = existsSync(folder) ? realpathSync.native(folder) : folder;
  return { layer: 'project', paths: workspacePaths(root), connection: all.find(({ paths }) => paths.root === root) };
}

/** The same, before the file is read or written. */
export function checkedPlaceOf(services: Services, uri: vscode.Uri): Place | undefined {
  const place = placeOf(services, uri);
  if (place?.layer === 'project') assertStaysInProject(place.paths, layerFile(place.paths, 'project'));
  return place;
}

function hasTab(uri: vscode.Uri): boolean {
  return vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .some(({ input }) => input instanceof vscode.TabInputCustom && input.uri.toString() === uri.toString());
}

/** Opens a layer in the policy editor. A missing file is made by the first save. */
export async function openLayer(paths: WorkspacePaths, layer: FileLayer): Promise<vscode.Uri> {
  const file = layerFile(paths, layer);
  if (layer === 'project') assertStaysInProject(paths, file);
  const asNew = vscode.Uri.file(file).with({ scheme: NEW_FILE_SCHEME });
  const uri = existsSync(file) && !hasTab(asNew) ? vscode.Uri.file(file) : asNew;
  await vscode.commands.executeCommand('vscode.openWith', uri, 'bulkhead.policy', { preview: false });
  return uri;
}

export function openUserLayer(services: Services): Promise<vscode.Uri> {
  return openLayer(homePaths(services), 'user');
}

export async function openBrokenLayer({ paths, choice }: Connection): Promise<void> {
  await openLayer(paths, brokenLayer(paths, choice) ?? 'workspace');
}

/** VS Code may hold an older copy of a file that was not on screen, and reloads it a moment after it opens. */
export async function currentDocument(uri: vscode.Uri): Promise<vscode.TextDocument> {
  const document = await vscode.workspace.openTextDocument(uri);
  const lines = (text = ''): string => text.replace(/\r\n?/g, '\n');
  for (let tries = 0; !document.isDirty && lines(document.getText()) !== lines(readTextFile(uri.fsPath)); tries++) {
    if (tries === RELOAD_TRIES)
      throw new BulkheadError('VS Code shows an older copy of the policy.', 'Reopen it, and try again.');
    await sleep(100);
  }
  return document;
}

/** Changes the document as typing would, so that undo and the dirty mark work. */
export async function changeDocument(document: vscode.TextDocument, change: (text: string) => string): Promise<void> {
  const before = document.getText();
  const after = change(before);
  if (after === before) return;
  const { start, end, text } = differingSpan(before, after);
  const edit = new vscode.WorkspaceEdit();
  edit.replace(document.uri, new vscode.Range(document.positionAt(start), document.positionAt(end)), text);
  if (!(await vscode.workspace.applyEdit(edit))) {
    throw new BulkheadError('VS Code did not take the change.', 'Check that the file is writable, and try again.');
  }
}

/** What the JSON Schema cannot say, such as a host that is an address. */
export function diagnose(services: Services, document: vscode.TextDocument): vscode.Diagnostic[] {
  const place = document.isClosed ? undefined : placeOf(services, document.uri);
  const problems = place ? checkPolicyText(document.getText(), authorOfLayer(place.layer)).problems : [];
  return problems.map(({ message, offset, length }) => {
    const range = new vscode.Range(document.positionAt(offset), document.positionAt(offset + length));
    return Object.assign(new vscode.Diagnostic(range, message), { source: 'Bulkhead' });
  });
}
