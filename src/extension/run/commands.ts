import { statSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import { realFolder } from '../../base/paths';
import type { Connection } from '../workspace/connection';
import type { Services } from '../services';
import { runInTerminal, shellOptions } from '../terminal/launch';
import { labelText } from '../ui/text';
import { pickCommand } from './picker';
import { OutputRunner, terminalsAllowed } from './restricted';
import { fileCommand, packageCommands } from './suggestions';

const MAX_RECENT = 12;

export function activateRunCommands(services: Services): void {
  const { workspaces } = services;
  const { workspaceState } = services.context;
  const withoutTerminal = new OutputRunner(services);
  const ranIn = new WeakMap<vscode.Terminal, string>();
  const recentKey = (connection: Connection): string => `recentCommands.v1.${connection.paths.id}`;
  const recent = (connection: Connection): string[] => workspaceState.get<string[]>(recentKey(connection), []);

  const run = async (connection: Connection, line: string, cwd = placeOf(connection).cwd): Promise<void> => {
    if (!line.includes('\n')) {
      void workspaceState.update(
        recentKey(connection),
        [...new Set([line, ...recent(connection)])].slice(0, MAX_RECENT),
      );
    }
    if (!terminalsAllowed()) return withoutTerminal.run(connection, line, cwd);
    const key = JSON.stringify([cwd, line]);
    const { status } = connection;
    const mayRun = status?.state === 'starting' || status?.commands.some((command) => command.line === line);
    const finished = mayRun ? [] : vscode.window.terminals.filter((terminal) => ranIn.get(terminal) === key);
    ranIn.set(await runInTerminal(connection, { what: { line }, cwd }), key);
    // Running a line again replaces its finished terminal, so that tabs do not pile up.
    for (const terminal of finished) terminal.dispose();
  };

  const askAndRun = async (argument?: unknown): Promise<void> => {
    const connection = await workspaces.choose(argument);
    if (!connection) return;
    const { cwd, file } = placeOf(connection, argument);
    const { root } = connection.paths;
    const groups = {
      recent: recent(connection).map((line) => ({ line })),
      'package.json': packageCommands(root, cwd),
    };
    const title = labelText(`Run in Sandbox: ${relative(dirname(root), cwd)}`);
    const line = await pickCommand(title, groups, file && fileCommand(file));
    if (!line) return;
    await vscode.workspace.textDocuments.find(({ uri, isDirty }) => isDirty && uri.fsPath === file)?.save();
    await run(connection, line, cwd);
  };

  // A key binding may give the command line as its argument.
  services.command('bulkhead.run', (argument?: unknown) =>
    typeof argument === 'string' ? run(workspaces.require(), argument) : askAndRun(argument),
  );
  services.command('bulkhead.runHere', askAndRun);

  services.command('bulkhead.runSelection', async () => {
    const editor = vscode.window.activeTextEditor;
    const line = editor && selectedText(editor);
    if (!line) throw new BulkheadError('There is nothing to run.', 'Select a command, or put the cursor on its line.');
    await run(workspaces.containing(editor.document.uri) ?? workspaces.require(), line);
  });

  services.command('bulkhead.openTerminal', async (argument?: unknown) => {
    const connection = await workspaces.choose(argument);
    if (!connection) return;
    vscode.window.createTerminal(await shellOptions(connection, placeOf(connection, argument).cwd)).show();
  });

  services.own(
    vscode.window.registerTerminalProfileProvider('bulkhead.sandbox', {
      async provideTerminalProfile() {
        const connection = await workspaces.choose();
        if (!connection) return undefined;
        const options = await shellOptions(connection);
        // VS Code does not open a hidden panel for an extension's profile.
        const opened = vscode.window.onDidOpenTerminal((terminal) => {
          opened.dispose();
          if (terminal.creationOptions.name === options.name) terminal.show();
        });
        return new vscode.TerminalProfile(options);
      },
    }),
  );
}

function placeOf(connection: Connection, argument?: unknown): { cwd: string; file?: string } {
  const { fsPath } = argument instanceof vscode.Uri && argument.scheme === 'file' ? argument : connection.folder.uri;
  return statSync(fsPath).isDirectory()
    ? { cwd: realFolder(fsPath) }
    : { cwd: realFolder(dirname(fsPath)), file: fsPath };
}

function selectedText({ document, selections }: vscode.TextEditor): string {
  return selections
    .toSorted((a, b) => a.start.compareTo(b.start))
    .map((selection) => (selection.isEmpty ? document.lineAt(selection.active).text : document.getText(selection)))
    .join('\n')
    .replaceAll('\r\n', '\n')
    .trim();
}
