import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as vscode from 'vscode';
import { WINDOW_VARIABLE, windowFile, type WindowFacts } from '../../agents/workspace';
import { editorVariables } from '../environment';
import type { Services } from '../services';
import { taskEntries } from './task-entries';

/**
 * Tells the shim which workspaces this window has, so that a task's folder cannot choose another. The variable only
 * names a file: its value never changes, so VS Code has no reason to relaunch a terminal.
 */
export function publishWindow({ context, workspaces }: Services, isNeeded: boolean): void {
  const variables = context.environmentVariableCollection;
  if (!isNeeded) {
    if (variables.get(WINDOW_VARIABLE)) variables.delete(WINDOW_VARIABLE);
    return;
  }
  const file = windowFile(join((context.storageUri ?? context.globalStorageUri).fsPath, 'window.json'));
  const facts: WindowFacts = {
    roots: workspaces.all.map(({ paths }) => paths.root),
    variables: editorVariables(),
    taskVariables: (vscode.workspace.workspaceFolders ?? []).flatMap(taskVariables),
  };
  if (!isDeepStrictEqual(file.read(), facts)) file.write(facts);
  if (variables.get(WINDOW_VARIABLE)?.value !== file.path) variables.replace(WINDOW_VARIABLE, file.path);
}

function taskVariables(folder: vscode.WorkspaceFolder): WindowFacts['taskVariables'] {
  const shared = vscode.workspace.getConfiguration('tasks', folder).get<{ env?: object }>('options');
  return [shared, ...taskEntries(folder).map(({ options }) => options)]
    .flatMap((options) => Object.entries(options?.env ?? {}))
    .map(([name, value]) => [name, String(value).replaceAll('${workspaceFolder}', () => folder.uri.fsPath)]);
}
