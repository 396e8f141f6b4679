import * as vscode from 'vscode';
import { printable } from '../../base/text';

const MAX_LISTED = 12;

/** Asks in a modal dialog, which shows its text as it is. Each of `lines` stays one line. */
export async function confirm(question: string, lines: string[], button: string): Promise<boolean> {
  const detail = lines.map((line) => printable(line, 400)).join('\n');
  return (await vscode.window.showWarningMessage(printable(question, 300), { modal: true, detail }, button)) === button;
}

export function shortList(items: string[]): string[] {
  const rest = items.length - MAX_LISTED;
  return rest > 1 ? [...items.slice(0, MAX_LISTED), `and ${rest.toLocaleString('en-US')} more`] : items;
}
