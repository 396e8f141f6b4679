import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import { distFile } from '../../base/build';
import { realFolder } from '../../base/paths';
import { statePath } from '../../base/stored';
import { shellQuote } from '../../base/text';
import type { Connection } from '../workspace/connection';
import { editorVariables } from '../environment';
import { labelText } from '../ui/text';
import { requestFile } from './request';

export interface TerminalRun {
  what: { line: string } | { argv: string[] };
  /** By default, the workspace folder. */
  cwd?: string;
  /** The terminal's title. By default, the command. */
  name?: string;
  origin?: string;
}

function terminalOptions(connection: Connection, name: string, args: string[]): vscode.TerminalOptions {
  return {
    name,
    iconPath: new vscode.ThemeIcon('shield'),
    shellPath: process.execPath,
    shellArgs: [distFile('terminal.js'), ...args],
    cwd: connection.folder.uri,
    // A workspace's `terminal.integrated.env` would otherwise reach this process, which runs outside the sandbox.
    strictEnv: true,
    env: {
      ...process.env,
      ...editorVariables(),
      TERM: 'xterm-256color',
      COLORTERM: 'truecolor',
      BULKHEAD_WORKSPACE: connection.paths.root,
      ELECTRON_RUN_AS_NODE: '1',
      NODE_OPTIONS: '',
    },
  };
}

/** Runs a command in the sandbox, in a real terminal that stays open afterwards. */
export async function runInTerminal(connection: Connection, run: TerminalRun): Promise<vscode.Terminal> {
  await connection.connect();
  const { what, origin = 'editor' } = run;
  const label = 'line' in what ? what.line : what.argv.map(shellQuote).join(' ');
  const file = requestFile(statePath(connection.paths, 'terminalRequest', randomUUID()));
  file.write({ what, label, origin, cwd: realFolder(run.cwd ?? connection.folder.uri.fsPath) });
  const name = labelText(run.name ?? label.split('\n')[0] ?? '', 40);
  const terminal = vscode.window.createTerminal(
    terminalOptions(connection, name, ['run', connection.paths.root, file.path]),
  );
  terminal.show();
  return terminal;
}

export async function shellOptions(connection: Connection, cwd?: string): Promise<vscode.TerminalOptions> {
  await connection.connect();
  const folder = realFolder(cwd ?? connection.folder.uri.fsPath);
  return terminalOptions(connection, 'Sandbox', ['shell', connection.paths.root, folder]);
}

/** Runs one of the CLI's own commands, such as `verify`. */
export function cliInTerminal(connection: Connection, name: string, args: string[]): void {
  const options = terminalOptions(connection, name, ['cli', ...args]);
  vscode.window.createTerminal({ ...options, isTransient: true }).show();
}
