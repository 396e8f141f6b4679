import * as vscode from 'vscode';
import { asBulkheadError } from '../base/errors';
import { printable } from '../base/text';
import type { Grant, Question } from '../control/api/network';
import type { Connection } from './workspace/connection';
import type { Models } from './workspace/model';
import type { Actions, Services } from './services';
import { inWorkspace } from './workspace/workspaces';

const ANSWERS: Record<string, Grant | 'deny'> = {
  'Allow Once': 'once',
  'Until Stopped': 'session',
  Always: 'always',
  Deny: 'deny',
};

export function isWebPort(port: number): boolean {
  return port === 443 || port === 80;
}

/** As the rule that would allow it is spelt, where a bare name stands for both of the web's ports. */
export function destination({ host, port }: { host: string; port: number }): string {
  return isWebPort(port) ? host : `${host}:${port}`;
}

export async function allowPreset(services: Services, connection: Connection, preset: string): Promise<void> {
  await connection.client.call('network.allowPreset', { preset });
  services.log.info(printable(`[${connection.name}] The ${preset} preset was added to this workspace's policy.`));
  vscode.window.setStatusBarMessage(`Allowed ${preset} downloads in this workspace`, 5000);
}

/** Puts the gateway's questions to the user, and offers a preset when an install is blocked. */
export function activateNetworkPrompts(services: Services, models: Models): void {
  const offeredPresets = new Set<string>();
  const firstOffer = (connection: Connection, preset: string): boolean => {
    const key = `${connection.paths.id} ${preset}`;
    return !offeredPresets.has(key) && Boolean(offeredPresets.add(key));
  };

  services.workspaces.each((connection) => [
    connection.on('question', (question) => {
      if (question.preset) firstOffer(connection, question.preset);
      ask(services, connection, question);
    }),
  ]);

  models.on(['blocked'], ({ connection, lists }) => {
    for (const { preset, host } of lists.blocked) {
      if (!preset || !firstOffer(connection, preset)) continue;
      const text = `The sandbox was kept from ${host}. The ${preset} preset allows downloads from it, and no uploads.`;
      services.notify('warning', inWorkspace(connection, text), {
        ...presetAction(services, connection, preset),
        Show: () => vscode.commands.executeCommand('bulkhead.blocked.focus'),
      });
    }
  });
}

function presetAction(services: Services, connection: Connection, preset: string): Actions {
  return { [`Allow ${preset} (Read-Only)`]: () => allowPreset(services, connection, preset) };
}

function ask(services: Services, connection: Connection, question: Question): void {
  const { host, port, command, preset, why } = question;
  const answers = Object.entries(ANSWERS).map(
    ([title, answer]) => [title, () => reply(services, connection, question, answer)] as const,
  );
  // The host comes first and the sandbox's own text last, so that this cannot pose as the question.
  const text = [
    `Let the sandbox connect to ${destination({ host, port })}?`,
    command && `Command: ${printable(command, 200)}`,
    why && `The agent says: “${printable(why, 200)}”`,
  ];
  services.notify('warning', inWorkspace(connection, text.filter(Boolean).join(' ')), {
    ...(preset ? presetAction(services, connection, preset) : {}),
    ...Object.fromEntries(answers),
  });
}

async function reply(
  services: Services,
  { client }: Connection,
  { id, host, port }: Question,
  answer: Grant | 'deny',
): Promise<void> {
  try {
    await client.call('network.answer', { id, answer });
  } catch (error) {
    if (asBulkheadError(error).code !== 'closed') throw error;
    if (answer === 'deny') return;
    // An extension cannot withdraw a notification, so a late click still counts for the next attempt.
    await client.call('network.allow', { host, port, grant: answer });
    services.notify(
      'info',
      `${destination({ host, port })} is allowed now. That request had stopped waiting: run it again.`,
    );
  }
}
