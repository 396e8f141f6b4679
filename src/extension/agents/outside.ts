import * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { ASK_ADMINISTRATOR } from '../../policy/organisation/locks';
import type { Connection } from '../workspace/connection';
import type { Services } from '../services';
import { labelText } from '../ui/text';

/** What a dialog shows whole, without scrolling. */
const MAX_LENGTH = 600;
const INVISIBLE = /[\p{C}\p{Default_Ignorable_Code_Point}]|[^\S ]| {8}/u;
const BUTTON = 'Run Outside the Sandbox';

/** Runs one command on the host. Nothing is remembered, so the next time takes a new decision. */
export async function runOutside(services: Services, argument?: unknown): Promise<void> {
  await assertPermitted();
  const connection = await services.workspaces.choose(argument);
  const line = connection && (typeof argument === 'string' ? argument : await askForLine(connection));
  if (!connection || !line?.trim()) return;
  if (line.length > MAX_LENGTH || INVISIBLE.test(line)) {
    throw new BulkheadError(
      'That command is too long to show whole, or has line breaks or characters that cannot be seen.',
      'Give it as one short line, or run it in a terminal of your own.',
    );
  }
  const cwd = connection.folder.uri.fsPath;
  const detail =
    `${line}\n\nIt runs once, in ${printable(cwd)}, with your files, keys and network. ` +
    'So does any script of the project that it starts, which an agent may have written.';
  // The first button is the default, so a stray Enter decides nothing.
  const choice = await vscode.window.showWarningMessage(
    'Run this command outside the sandbox?',
    { modal: true, detail },
    'Do Not Run',
    BUTTON,
  );
  if (choice !== BUTTON) return;
  await assertPermitted();

  await connection.connect();
  await connection.client.call('events.report', {
    code: 'ran-outside',
    command: line,
    reason: 'It was run outside the sandbox, after a confirmation in the editor.',
  });
  // The line is an argument, which VS Code would search for `${variables}`. Encoded, it runs exactly as shown.
  const encoded = [...Buffer.from(line)].map((byte) => `\\${byte.toString(8).padStart(3, '0')}`).join('');
  const script =
    'line=$(printf "$1"); printf "outside$ %s\\n" "$line"; "$2" -c "$line"; ' +
    'printf "\\nFinished with status %s. Press Enter to close this terminal." $?; read -r key';
  vscode.window
    .createTerminal({
      name: `Outside: ${labelText(line, 30)}`,
      iconPath: new vscode.ThemeIcon('warning'),
      shellPath: '/bin/sh',
      shellArgs: ['-c', script, 'sh', encoded, process.env.SHELL ?? '/bin/sh'],
      cwd,
      // A restored terminal would start its program again.
      isTransient: true,
    })
    .show();
}

async function assertPermitted(): Promise<void> {
  const { readOrganisation } = await import('../../policy/organisation/file');
  if (readOrganisation()?.runOutside === false)
    throw new BulkheadError(
      'No command may run outside the sandbox. That is set by your organisation.',
      ASK_ADMINISTRATOR,
      'locked',
    );
}

async function askForLine({ paths }: Connection): Promise<string | undefined> {
  const { readEvents } = await import('../../events/journal/read');
  const last = readEvents(paths, { limit: 500 }).findLast(
    ({ verdict, command }) => verdict === 'blocked' && command !== '',
  );
  return vscode.window.showInputBox({
    title: 'Run One Command Outside the Sandbox',
    prompt: 'You will be asked to confirm it.',
    placeHolder: 'The command to run on your computer, outside the sandbox',
    value: last && !INVISIBLE.test(last.command) ? last.command : undefined,
  });
}
