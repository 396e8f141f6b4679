import * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import { destinationOf } from '../../base/paths';
import { addressedTo } from '../../base/reader';
import type { Hint, Mend } from '../../control/api/hints';
import { commandOf } from '../../sandbox/hints/hint';
import { editorEnvironment } from '../environment';
import type { Services } from '../services';
import { cliInTerminal } from '../terminal/launch';
import { confirm } from '../ui/confirm';
import type { Connection } from '../workspace/connection';
import { inWorkspace } from '../workspace/workspaces';
import { clicksIn } from './list-view';

/** A sandbox can fail as often as it likes. */
const WINDOW_MS = 30_000;
const PER_WINDOW = 3;

/** Offers each hint's command as a button. */
export function activateHints(services: Services): void {
  services.workspaces.each((connection) => {
    let recent: { command: string; at: number }[] = [];
    return [
      connection.on('hint', (hint) => {
        const command = hint.mend ? commandOf(hint.mend) : hint.why;
        recent = recent.filter(({ at }) => Date.now() - at < WINDOW_MS);
        if (recent.length >= PER_WINDOW || recent.some((each) => each.command === command)) return;
        recent.push({ command, at: Date.now() });
        show(services, connection, hint);
      }),
    ];
  });
}

function show(services: Services, connection: Connection, { why, mend }: Hint): void {
  const text = addressedTo('person', mend ? `${why} ${mend.purpose}` : why);
  if (!mend) return services.notify('warning', inWorkspace(connection, text));
  const how = mend.opens === undefined ? `, run: ${commandOf(mend)}` : ', open that folder.';
  services.notify(mend.harmless ? 'info' : 'warning', inWorkspace(connection, `${text}${how}`), {
    // Notifications are stacked, so the next one drops under the pointer.
    [mend.button]: () => clicksIn(services).admit() && perform(connection, mend),
  });
}

async function perform(connection: Connection, { args, button, grants, opens }: Mend): Promise<void> {
  if (opens !== undefined) return vscode.commands.executeCommand('vscode.openFolder', vscode.Uri.file(opens));
  if (grants === undefined || (await leadsWhereShown(connection, grants))) cliInTerminal(connection, button, args);
}

/** The hint went by a path's spelling. Only now, where the sandbox cannot hear, is a link on the way looked at. */
async function leadsWhereShown({ paths }: Connection, path: string): Promise<boolean> {
  const real = destinationOf(path);
  if (real === path) return true;
  const { isOffLimits } = await import('../../sandbox/hints/off-limits');
  if (isOffLimits(real, paths, editorEnvironment())) {
    throw new BulkheadError(
      `Nothing was allowed: ${path} is a link to a place that may hold credentials.`,
      'Copy what the command needs into the project.',
    );
  }
  return confirm(`Allow ${real}?`, [`${path} is a link that leads there.`], 'Allow');
}
