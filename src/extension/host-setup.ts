import * as vscode from 'vscode';
import { pathOutside } from '../base/programs';
import { editLayer } from '../policy/editing/edit';
import { setValue } from '../policy/editing/edit-text';
import { parsePolicy } from '../policy/layers/parse';
import { layerFile } from '../policy/layers/sources';
import { targetProblem } from '../tiers/ssh-host/target';
import { confirm } from './ui/confirm';
import type { Connection } from './workspace/connection';
import { editorEnvironment } from './environment';
import { withProgress } from './ui/progress';
import type { Services } from './services';
import { messageText, sentence } from './ui/text';

/** Leads from `user@host` to a host that is ready for the microVM tier. */
export async function setUpHost(services: Services, connection: Connection): Promise<void> {
  // A project must not supply the `ssh` that runs out here.
  const env = { ...editorEnvironment(), PATH: pathOutside(connection.paths.root, process.env.PATH) };
  const target = await askForTarget((await connection.loadPolicy()).policy.microvm.hosts[0]);
  if (!target) return;

  const { setupHost, trustHostKey, unknownHostKey } = await import('../tiers/ssh-host/host');
  const key = await withProgress(`Connecting to ${target}`, () => unknownHostKey(target, env));
  if (key) {
    const lines = [
      `Its ${key.type} key has the fingerprint`,
      key.fingerprint,
      '',
      `Compare that with what the host’s owner gave you. The key will be added to ${key.file}.`,
    ];
    if (!(await confirm(`You have not connected to ${target} before. Trust it?`, lines, 'Trust This Key'))) return;
    await trustHostKey(key);
  }

  const report = await withProgress(`Preparing ${target}`, (work) => setupHost(target, { env, ...work }), {
    cancellable: true,
  });
  const findings = (state: string): string[] =>
    report.checks.filter((check) => check.state === state).map(({ detail, fix }) => `${sentence(detail)} ${fix ?? ''}`);
  if (!report.ready) {
    return services.notify('error', `${target} is not ready. ${findings('missing').join(' ')}`, {
      'Try Again': () => setUpHost(services, connection),
    });
  }
  saveHost(connection, target);
  services.notify('info', `${target} is ready to run microVMs. ${findings('warning').join(' ')}`, {
    'Use the MicroVM Tier': () => vscode.commands.executeCommand('bulkhead.selectTier', connection, 'microvm'),
  });
}

async function askForTarget(current: string | undefined): Promise<string | undefined> {
  const answer = await vscode.window.showInputBox({
    title: 'Set Up a MicroVM Host',
    prompt: 'A Linux machine with KVM that you reach over SSH without a password, or “local” for this one.',
    placeHolder: 'user@host',
    value: current,
    ignoreFocusOut: true,
    validateInput(text) {
      const problem = text.trim() && targetProblem(text.trim());
      return problem ? messageText(problem) : undefined;
    },
  });
  return answer?.trim();
}

/** Into the user's own policy, after any hosts that it names already. */
function saveHost({ paths }: Connection, target: string): void {
  editLayer(paths, 'user', (text) => {
    const known = [parsePolicy(text, layerFile(paths, 'user'), 'user').document.microvm?.host ?? []].flat();
    if (known.includes(target)) return text;
    return setValue(text, ['microvm', 'host'], known.length > 0 ? [...known, target] : target);
  });
}
