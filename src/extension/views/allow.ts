import * as vscode from 'vscode';
import { printable } from '../../base/text';
import type { Choice, Wanted } from '../../network/access/choices';
import { LASTS, siteOf, type Grant } from '../../network/access/notices';
import type { Services } from '../services';
import { DOUBLE_CLICK_MS } from '../ui/double-click';
import { labelText } from '../ui/text';
import type { Connection } from '../workspace/connection';
import { inWorkspace } from '../workspace/workspaces';

const SPANS: (vscode.QuickPickItem & { grant: Grant })[] = [
  { grant: 'once', label: 'For one command' },
  { grant: 'session', label: 'Until the sandbox stops' },
  { grant: 'always', label: 'Always', description: 'saved for this workspace and its worktrees' },
];

/** What a command wants of a site, and the question that waits for it if one does. */
export interface Asked extends Wanted {
  question?: string;
}

export interface Allowance {
  choice: Choice;
  /** What was allowed and for how long, as a sentence. */
  summary: string;
}

/** The ways to allow it, the narrowest first. */
export async function choicesIn(connection: Connection, wanted: Wanted): Promise<Choice[]> {
  const [{ choicesFor }, { policy }] = await Promise.all([
    import('../../network/access/choices'),
    connection.loadPolicy(),
  ]);
  return choicesFor(wanted, policy);
}

/** The one chooser for every block and question. It asks what to allow, and for how long unless `grant` says so. */
export async function chooseAndAllow(
  services: Services,
  connection: Connection,
  asked: Asked,
  grant?: Grant,
): Promise<Allowance | undefined> {
  const site = siteOf(asked);
  // A preset is always saved, so it is no way to allow something for a while.
  const choices = (await choicesIn(connection, asked)).filter(
    ({ preset }) => !preset || (grant ?? 'always') === 'always',
  );
  const items: (vscode.QuickPickItem & { choice?: Choice })[] = choices.map((choice, at) => ({
    label: labelText(choice.label, 1000),
    description: labelText(
      [at === 0 && choices.length > 1 && 'The narrowest.', choice.secrets].filter(Boolean).join(' '),
    ),
    detail: labelText(choice.adds, 1000),
    choice,
  }));
  if (asked.question)
    items.push({ label: 'Nothing', detail: 'Deny it, and do not ask again until the sandbox stops.' });
  const title = inWorkspace(connection, `Allow ${site}${grant ? ` ${LASTS[grant]}` : ''}`);
  const picked = await pick(title, 'What may the sandbox send there?', items);
  if (!picked) return undefined;
  const { choice } = picked;
  if (!choice) return void (await deny(services, connection, asked));
  const lasts = choice.preset
    ? 'always'
    : (grant ?? (await pick(`${title}: ${choice.label}`, 'For how long?', SPANS, DOUBLE_CLICK_MS))?.grant);
  return lasts && allow(services, connection, asked, choice, lasts);
}

export async function allow(
  services: Services,
  connection: Connection,
  { host, port, question }: Asked,
  choice: Choice,
  grant: Grant,
): Promise<Allowance> {
  if (choice.preset) return { choice, summary: await allowPreset(services, connection, choice.preset) };
  const { late } = await connection.client.call('network.grant', { host, port, grant, question, ...choice.reach });
  const summary = `${siteOf({ host, port })} is allowed ${LASTS[grant]}. ${choice.label}.`;
  // An extension cannot withdraw a notification, so a late click still counts for the next attempt.
  if (late) services.notify('info', `${summary} The command was no longer waiting: if it failed, run it again.`);
  else vscode.window.setStatusBarMessage(labelText(summary, 100), 5000);
  return { choice, summary };
}

export async function allowPreset(services: Services, connection: Connection, preset: string): Promise<string> {
  await connection.client.call('network.allowPreset', { preset });
  services.log.info(printable(`[${connection.name}] The ${preset} preset was added to this workspace's policy.`));
  const summary = `${preset} downloads are allowed ${LASTS.always}.`;
  vscode.window.setStatusBarMessage(summary, 5000);
  return summary;
}

/** Says no to a question, and what happened if it had closed before. */
export async function deny(services: Services, connection: Connection, asked: Asked): Promise<void> {
  const { host, port, question = '' } = asked;
  const site = siteOf(asked);
  const { closedAs, allowed } = await connection.client.call('network.deny', { host, port, question });
  if (!closedAs) return void vscode.window.setStatusBarMessage(labelText(`${site} is denied ${LASTS.session}.`), 5000);
  const wentAhead = closedAs !== 'deny' && closedAs !== 'unanswered';
  const then = wentAhead
    ? `Deny came too late: the request to ${site} had been allowed, and went ahead.`
    : `The request to ${site} was no longer waiting, and had been blocked already.`;
  const now = allowed
    ? `For now ${allowed}. A temporary grant ends when the sandbox stops.`
    : `The site stays blocked, and you are not asked again ${LASTS.session}.`;
  const remedies = {
    'Stop Sandbox': () => vscode.commands.executeCommand('bulkhead.stop', connection),
    'Edit Policy': () => vscode.commands.executeCommand('bulkhead.editPolicy', connection),
  };
  const level = wentAhead || allowed ? 'warning' : 'info';
  services.notify(level, inWorkspace(connection, `${then} ${now}`), allowed ? remedies : {});
}

/** `deafMs` keeps the second half of a double click on the list before from picking in this one. */
function pick<Item extends vscode.QuickPickItem>(
  title: string,
  placeholder: string,
  items: Item[],
  deafMs = 0,
): Promise<Item | undefined> {
  const picker = vscode.window.createQuickPick<Item>();
  // The second half of a double click in the side bar would take the focus, and so close it.
  Object.assign(picker, { title: labelText(title), placeholder, items, ignoreFocusOut: true });
  const shownAt = performance.now();
  return new Promise<Item | undefined>((resolve) => {
    picker.onDidAccept(() => performance.now() - shownAt >= deafMs && resolve(picker.selectedItems[0]));
    picker.onDidHide(() => resolve(undefined));
    picker.show();
  }).finally(() => picker.dispose());
}
