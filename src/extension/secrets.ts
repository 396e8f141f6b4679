import * as vscode from 'vscode';
import { Turns } from '../base/async';
import { messageOf } from '../base/errors';
import { printable } from '../base/text';
import type { Policy } from '../policy/types';
import type { Connection } from './workspace/connection';
import type { Models } from './workspace/model';
import type { Services } from './services';
import { labelText, messageText } from './ui/text';

const SOURCE = 'vscode:';
/** SecretStorage cannot list its keys in every VS Code, so the names are kept beside it. */
const NAMES_KEY = 'secretNames.v1';

const storageKey = (name: string): string => `secret.v1.${name}`;

function namesIn(policy: Policy | undefined): string[] {
  const sources = Object.values(policy?.secrets ?? {}).map(({ from }) => from);
  return sources.filter((from) => from.startsWith(SOURCE)).map((from) => from.slice(SOURCE.length));
}

/** Keeps `vscode:` secrets in the editor's SecretStorage. A supervisor gets only those that its policy names. */
export function activateSecrets(services: Services, models: Models): void {
  const { secrets, globalState } = services.context;
  const storedNames = (): string[] => globalState.get<string[]>(NAMES_KEY, []);

  const sendNow = async (connection: Connection): Promise<void> => {
    try {
      const values: Record<string, string> = {};
      for (const name of namesIn((await connection.loadPolicy()).policy)) {
        const value = await secrets.get(storageKey(name));
        if (value !== undefined) values[name] = value;
      }
      await connection.client.call('network.secrets', { values });
    } catch (error) {
      services.log.warn(printable(`[${connection.name}] Secrets were not passed on: ${messageOf(error)}`));
    }
  };
  // One at a time, so that a value that was read before a deletion cannot arrive after it.
  const turns = new WeakMap<Connection, Turns>();
  const send = (connection: Connection): Promise<void> => {
    const own = turns.get(connection) ?? new Turns();
    turns.set(connection, own);
    return own.take(() => sendNow(connection));
  };
  const sendIfRunning = (connection: Connection): Promise<void> | undefined => connection.status && send(connection);
  const sendToAll = (): Promise<unknown> => Promise.all(services.workspaces.withWorktrees.map(sendIfRunning));

  services.workspaces.each((connection) => [
    connection.onDidConnect(() => send(connection)),
    connection.prepareWith(() => send(connection)),
  ]);
  models.on(['policy'], ({ connection }) => void sendIfRunning(connection));
  services.own(
    secrets.onDidChange(sendToAll),
    // The same call carries the editor's proxy settings.
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration('http') && sendToAll()),
  );

  services.command('bulkhead.setSecret', async (named?: unknown) => {
    const wanted = models.all.flatMap(({ policy }) => namesIn(policy.loaded?.policy));
    const name = typeof named === 'string' ? named : await chooseName(wanted, storedNames());
    if (!name) return;
    const value = await vscode.window.showInputBox({
      title: 'Set Secret',
      prompt: messageText(`The value of ${name}. The sandbox only ever sees a placeholder.`),
      password: true,
      ignoreFocusOut: true,
    });
    if (!value?.trim()) return;
    await secrets.store(storageKey(name), value.trim());
    await globalState.update(NAMES_KEY, [...new Set([...storedNames(), name])]);
    await sendToAll();
    const next = wanted.includes(name) ? '' : ` To use it, add a secret with "from": "${SOURCE}${name}" to the policy.`;
    services.notify('info', `${name} is stored.${next}`);
  });

  services.command('bulkhead.deleteSecret', async () => {
    if (storedNames().length === 0) return services.notify('info', 'No secrets are stored.');
    const items = storedNames().map((name) => ({ label: labelText(name), name }));
    const picked = await vscode.window.showQuickPick(items, { placeHolder: 'Delete which secret?' });
    if (!picked) return;
    await secrets.delete(storageKey(picked.name));
    await globalState.update(
      NAMES_KEY,
      storedNames().filter((name) => name !== picked.name),
    );
    await sendToAll();
    services.notify('info', `${picked.name} was deleted.`);
  });
}

async function chooseName(wanted: string[], stored: string[]): Promise<string | undefined> {
  const known = [...new Set([...wanted, ...stored])].map((name) => ({
    label: labelText(name),
    description: stored.includes(name) ? 'stored' : 'named by the policy, and not stored yet',
    name,
  }));
  if (known.length > 0) {
    const items = [...known, { label: '$(add) Another name…', name: '' }];
    const picked = await vscode.window.showQuickPick(items, { title: 'Set Secret', placeHolder: 'Which secret?' });
    if (picked?.name !== '') return picked?.name;
  }
  return vscode.window.showInputBox({
    title: 'Set Secret',
    prompt: 'The secret’s name, such as GITHUB_TOKEN.',
    validateInput: (name) => (/^[A-Za-z_]\w*$/.test(name) ? undefined : 'Use letters, digits and underscores.'),
  });
}
