import * as vscode from 'vscode';
import { printable } from '../../base/text';
import type { Question } from '../../control/api/network';
import { LASTS, wordSending, type MaskedSecret } from '../../network/access/notices';
import type { Services } from '../services';
import { labelText } from '../ui/text';
import type { Connection } from '../workspace/connection';
import { inWorkspace } from '../workspace/workspaces';
import { clicksIn } from './list-view';

export function wordKeyQuestion({ host, withSite }: Question, secret: MaskedSecret): string {
  return withSite ? `Allow ${host}, and send ${wordSending(secret, 'it')}?` : `Send ${wordSending(secret, host)}?`;
}

/** Asks whether a site may have the real value of a key that the sandbox has masked. */
export function askToSend(services: Services, connection: Connection, question: Question, secret: MaskedSecret): void {
  const { command, withSite } = question;
  // The sandbox's own text comes last, so that it cannot pose as the question.
  const text = [
    wordKeyQuestion(question, secret),
    withSite && 'Commands can then send any request there, your files included.',
    `That site then gets the real value from any command, and the sandbox does not see it. Saved ${LASTS.always}.`,
    command && `Command: ${printable(command, 200)}`,
  ];
  const once = (answer: () => unknown) => (): unknown => clicksIn(services).admit() && answer();
  services.notify('warning', inWorkspace(connection, text.filter(Boolean).join(' ')), {
    [withSite ? 'Allow and Send' : 'Send']: once(() => send(services, connection, question, secret)),
    Deny: once(() => denySending(services, connection, question, secret)),
  });
}

async function send(
  services: Services,
  connection: Connection,
  question: Question,
  secret: MaskedSecret,
): Promise<void> {
  const { id, host, withSite } = question;
  const { late } = await connection.client.call('network.allowSecret', {
    key: secret.key,
    host,
    withSite,
    question: id,
  });
  const summary = `Commands may send ${wordSending(secret, host)}.`;
  if (late) services.notify('info', `${summary} The command was no longer waiting: if it failed, run it again.`);
  else vscode.window.setStatusBarMessage(labelText(summary, 100), 5000);
}

export async function denySending(
  services: Services,
  connection: Connection,
  { id, host, port }: Question,
  secret: MaskedSecret,
): Promise<void> {
  const { sent } = await connection.client.call('network.denySecret', { secret, host, port, question: id });
  if (!sent) return void vscode.window.setStatusBarMessage(labelText(`${secret.name} is not sent to ${host}.`), 5000);
  const text = `Deny came too late: sending ${wordSending(secret, host)} had been allowed. It is under Secrets in the policy.`;
  services.notify('warning', inWorkspace(connection, text), {
    'Edit Policy': () => vscode.commands.executeCommand('bulkhead.editPolicy', connection),
  });
}
