import * as vscode from 'vscode';
import { printable } from '../base/text';
import type { Question } from '../control/api/network';
import type { Choice } from '../network/access/choices';
import { LASTS, siteOf } from '../network/access/notices';
import type { Services } from './services';
import { labelText, tooltipText } from './ui/text';
import { allow, allowPreset, chooseAndAllow, choicesIn, deny } from './views/allow';
import { askedIn, wordQuestion } from './views/blocked';
import { clicksIn } from './views/list-view';
import { askToSend } from './views/masked-question';
import type { Connection } from './workspace/connection';
import type { Models } from './workspace/model';
import { inWorkspace } from './workspace/workspaces';

/** Puts the gateway's questions to the user, and offers a preset when an install is blocked. */
export function activateNetworkPrompts(services: Services, models: Models): void {
  const openedAt = new Date();
  const offeredPresets = new Set<string>();
  const firstOffer = (connection: Connection, preset: string): boolean => {
    const key = `${connection.paths.id} ${preset}`;
    return !offeredPresets.has(key) && Boolean(offeredPresets.add(key));
  };

  services.workspaces.each((connection) => [
    connection.on('question', (question) => {
      if (question.preset) firstOffer(connection, question.preset);
      void services.attempt(() => ask(services, connection, question));
    }),
  ]);
  showWaiting(services, models);

  models.on(['blocked'], ({ connection, lists }) => {
    for (const { preset, host, lastTime } of lists.blocked) {
      if (!preset || new Date(lastTime) < openedAt || !firstOffer(connection, preset)) continue;
      const text = `${host} was blocked. The ${preset} preset allows downloads from it in this workspace and its worktrees, and no uploads.`;
      services.notify('warning', inWorkspace(connection, text), {
        [`Allow ${preset} (Read-Only)`]: () => allowPreset(services, connection, preset),
        Show: () => vscode.commands.executeCommand('bulkhead.blocked.focus'),
      });
    }
  });
}

/** A notification hides after a few seconds. This stays for as long as a command waits. */
function showWaiting(services: Services, models: Models): void {
  const item = vscode.window.createStatusBarItem('question', vscode.StatusBarAlignment.Left, 2);
  item.name = 'Bulkhead Question';
  item.backgroundColor = new vscode.ThemeColor('statusBarItem.warningBackground');
  const draw = (): void => {
    const [first, ...rest] = models.all.flatMap((model) => model.lists.questions.map((data) => ({ model, data })));
    if (!first) return item.hide();
    const { model, data } = first;
    const site = siteOf(data);
    // The end of a name says whose it is.
    const name = site.length > 40 ? `…${site.slice(-39)}` : site;
    const { worktree } = model.connection;
    const whose = worktree === undefined ? '' : `${labelText(worktree, 24)}: `;
    item.text = `$(question) ${whose}${data.secret ? 'Send a key to' : 'Allow'} ${labelText(name)}?${rest.length > 0 ? ` (+${rest.length})` : ''}`;
    item.tooltip = tooltipText(inWorkspace(model.connection, wordQuestion(data)), data.command, 'Click to answer.');
    item.command = { command: 'bulkhead.answerQuestion', title: 'Answer', arguments: [first] };
    item.show();
  };
  models.on(['questions'], draw);
  services.own(item, vscode.workspace.onDidChangeWorkspaceFolders(draw));
}

async function ask(services: Services, connection: Connection, question: Question): Promise<void> {
  const { command, why, secret } = question;
  if (secret) return askToSend(services, connection, question, secret);
  const asked = askedIn(question);
  const narrowest = (await choicesIn(connection, asked))[0]!;
  const button = buttonFor(narrowest);
  const extent = narrowest.label.replace(/^./, (first) => first.toLowerCase());
  // The site comes first and the sandbox's own text last, so that this cannot pose as the question.
  const text = [
    wordQuestion(question),
    `“${button}” lets through ${printable(extent, 150)}${narrowest.preset ? '' : `, ${LASTS.session}`}.`,
    narrowest.adds,
    narrowest.secrets,
    command && `Command: ${printable(command, 200)}`,
    why && `The agent says: “${printable(why, 200)}”`,
  ];
  // Prompts are stacked, so the next one drops under the pointer. Its question then stays in the status bar.
  const once = (answer: () => unknown) => (): unknown => clicksIn(services).admit() && answer();
  services.notify('warning', inWorkspace(connection, text.filter(Boolean).join(' ')), {
    [button]: once(() => allow(services, connection, asked, narrowest, 'session')),
    'More…': once(() => chooseAndAllow(services, connection, asked)),
    Deny: once(() => deny(services, connection, asked)),
  });
}

/** Three buttons must fit beside the notification's source. */
function buttonFor({ preset, reach: { methods, paths } }: Choice): string {
  if (preset) return `Allow ${preset}`;
  if (paths) return 'Allow This';
  return methods?.join() === 'GET,HEAD' ? 'Allow Reading' : 'Allow';
}
