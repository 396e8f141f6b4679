import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import * as vscode from 'vscode';
import { userHome } from '../base/paths';
import { exportEvents, type ExportFormat } from '../events/journal/export';
import { allEvents, readEvents } from '../events/journal/read';
import type { Connection } from './workspace/connection';
import { withProgress } from './ui/progress';
import type { Services } from './services';

const FORMATS: { label: string; description: string; format: ExportFormat }[] = [
  { label: 'JSON Lines', description: 'One event a line', format: 'jsonl' },
  { label: 'CSV', description: 'For a spreadsheet', format: 'csv' },
];

export async function exportJournal(services: Services, { paths, name }: Connection): Promise<void> {
  if (readEvents(paths, { limit: 1 }).length === 0) return services.notify('info', 'The journal is empty.');
  const picked = await vscode.window.showQuickPick(FORMATS, { placeHolder: 'Export the journal in which format?' });
  if (!picked) return;
  const target = await vscode.window.showSaveDialog({
    title: 'Export Journal',
    // Not in the project, where the sandbox could read it.
    defaultUri: vscode.Uri.file(join(userHome(), `${name.replace(/[^\w.-]+/g, '-')}-journal.${picked.format}`)),
    filters: { [picked.label]: [picked.format] },
  });
  if (!target) return;
  await withProgress('Exporting the journal', () => {
    const lines = Readable.from(exportEvents(allEvents(paths), picked.format));
    return pipeline(lines, createWriteStream(target.fsPath, { mode: 0o600 }));
  });
  services.notify('info', `The journal was written to ${target.fsPath}.`, {
    Open: () => vscode.window.showTextDocument(target),
  });
}
