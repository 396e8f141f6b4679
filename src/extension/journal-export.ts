import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import * as vscode from 'vscode';
import { userHome } from '../base/paths';
import { plural } from '../base/text';
import type { JournalEvent } from '../events/journal/event';
import { exportEvents, type ExportFormat } from '../events/journal/export';
import { allEvents, readEvents } from '../events/journal/read';
import type { Connection } from './workspace/connection';
import { withProgress } from './ui/progress';
import type { Services } from './services';

const FORMATS: { label: string; description: string; format: ExportFormat }[] = [
  { label: 'JSON Lines', description: 'One event a line', format: 'jsonl' },
  { label: 'CSV', description: 'For a spreadsheet', format: 'csv' },
];

/** For each open Activity page, how to have it export: only the page knows what its filter finds. */
export const exportsOfPages = new WeakMap<Connection, () => void>();

export async function exportJournal(services: Services, connection: Connection): Promise<void> {
  const exportFromPage = exportsOfPages.get(connection);
  if (exportFromPage) exportFromPage();
  else await saveEvents(services, connection);
}

/** `found` has the numbers of the events that a filter found. Without it, all that are kept. */
export async function saveEvents(services: Services, { paths, name }: Connection, found?: number[]): Promise<void> {
  if (found?.length === 0) return services.notify('info', 'Activity’s filter finds nothing to export.');
  if (readEvents(paths, { limit: 1 }).length === 0) return services.notify('info', 'Nothing has been recorded yet.');
  const title = found
    ? `Export the ${plural(found.length, 'event')} that Activity’s filter finds`
    : 'Export all activity';
  const picked = await vscode.window.showQuickPick(FORMATS, { title, placeHolder: 'In which format?' });
  if (!picked) return;
  const target = await vscode.window.showSaveDialog({
    title,
    // Not in the project, where the sandbox could read it.
    defaultUri: vscode.Uri.file(join(userHome(), `${name.replace(/[^\w.-]+/g, '-')}-journal.${picked.format}`)),
    filters: { [picked.label]: [picked.format] },
  });
  if (!target) return;
  const wanted = found && new Set(found);
  let written = 0;
  function* events(): Generator<JournalEvent> {
    for (const event of allEvents(paths)) {
      if (wanted && !wanted.has(event.seq)) continue;
      written++;
      yield event;
    }
  }
  await withProgress('Exporting activity', () => {
    const lines = Readable.from(exportEvents(events(), picked.format));
    return pipeline(lines, createWriteStream(target.fsPath, { mode: 0o600 }));
  });
  services.notify('info', `Exported ${plural(written, 'event')} to ${target.fsPath}.`, {
    Open: () => vscode.window.showTextDocument(target),
  });
}
