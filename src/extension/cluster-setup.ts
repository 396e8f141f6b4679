import * as vscode from 'vscode';
import { BulkheadError } from '../base/errors';
import { editLayer } from '../policy/editing/edit';
import { setValue } from '../policy/editing/edit-text';
import { TABLE } from '../policy/keys/table';
import { ASK_ADMINISTRATOR, isLocked, setByOrganisation } from '../policy/organisation/locks';
import type { Policy } from '../policy/types';
import { editorEnvironment } from './environment';
import type { Services } from './services';
import { withProgress } from './ui/progress';
import { labelText, messageText } from './ui/text';
import type { Connection } from './workspace/connection';

const TITLE = 'Set Up a Kubernetes Cluster';

/** Leads from the user's contexts to a cluster in their own policy. One that cannot run a sandbox is not saved. */
export async function setUpCluster(services: Services, connection: Connection): Promise<void> {
  const { paths } = connection;
  const { policy } = await connection.loadPolicy();
  if (isLocked(policy, 'kubernetes.context'))
    throw new BulkheadError(`${setByOrganisation('kubernetes.context')}.`, ASK_ADMINISTRATOR, 'locked');
  const { checkCluster, contextsOf } = await import('../tiers/kubernetes/setup');
  const env = editorEnvironment();
  const contexts = await contextsOf({ paths, policy, env });
  const items = contexts.map((each) => ({
    ...each,
    label: labelText(each.context),
    description: each.current ? 'current' : '',
  }));
  const picked = await vscode.window.showQuickPick(items, {
    title: TITLE,
    placeHolder: 'Which of your contexts should run sandboxes? Your projects will be copied there.',
    ignoreFocusOut: true,
  });
  const namespace = picked && (await askForNamespace(policy, picked.namespace));
  if (!picked || !namespace) return;

  const { context } = picked;
  const wanted = { ...policy, kubernetes: { ...policy.kubernetes, context, namespace } };
  const probe = await withProgress(`Checking ${context}`, () => checkCluster({ paths, policy: wanted, env }));
  if (!probe.available) {
    return services.notify('error', `${probe.cause} ${probe.fix} Nothing was saved.`, {
      'Try Again': () => setUpCluster(services, connection),
    });
  }
  editLayer(paths, 'user', (text) =>
    setValue(setValue(text, ['kubernetes', 'context'], context), ['kubernetes', 'namespace'], namespace),
  );
  services.notify('info', `${context} is ready, and is in your own policy. Every tier but Process now runs there.`, {
    'Compare Tiers': () => vscode.commands.executeCommand('bulkhead.openTierPicker', connection),
  });
}

async function askForNamespace(policy: Policy, usual: string): Promise<string | undefined> {
  const value = policy.kubernetes.namespace ?? usual;
  if (isLocked(policy, 'kubernetes.namespace')) return value;
  const answer = await vscode.window.showInputBox({
    title: TITLE,
    prompt: 'Which namespace did your administrator set up for your sandboxes?',
    value,
    ignoreFocusOut: true,
    validateInput(text) {
      const problem = TABLE['kubernetes.namespace'].schema.safeParse(text.trim()).error?.issues[0]?.message;
      return problem && messageText(problem);
    },
  });
  return answer?.trim();
}
