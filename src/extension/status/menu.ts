import * as vscode from 'vscode';
import { asBulkheadError, BulkheadError } from '../../base/errors';
import { plural } from '../../base/text';
import { tierForbidden } from '../../policy/organisation/locks';
import { TIER_NAMES, type TierName } from '../../policy/types';
import type { CoreMethods } from '../../control/api/core';
import type { Model, Models } from '../workspace/model';
import type { Protection, Services } from '../services';
import { labelText } from '../ui/text';
import { inWorkspace } from '../workspace/workspaces';
import { isOnCluster, placeOfTier, TRAITS } from '../../tiers/traits';
import { countsOf } from './summary';
import { switchTier } from './switch-tier';

type Item = vscode.QuickPickItem & { run?: () => unknown };
type Probes = ReturnType<CoreMethods['tiers']>;

export function activateTierMenu(services: Services, models: Models): void {
  services.command('bulkhead.selectTier', async (argument?: unknown, named?: unknown) => {
    const connection = await services.workspaces.choose(argument);
    if (!connection) return;
    const model = models.of(connection);
    if (named === undefined) return (await showMenu(services, models, model))?.run?.();
    if (named === 'auto') return switchTier(model, undefined);
    const tier = TIER_NAMES.find((name) => name === named);
    if (!tier)
      throw new BulkheadError(`There is no tier named "${String(named)}".`, `Use one of: ${TIER_NAMES.join(', ')}.`);
    return switchTier(model, tier);
  });
}

/** Opens at once, and fills in what each tier's probe found as that arrives. */
function showMenu(services: Services, models: Models, model: Model): Promise<Item | undefined> {
  const picker = vscode.window.createQuickPick<Item>();
  let open = true;
  const fill = (probes?: Probes): void => {
    const { protection } = services;
    const focused = picker.activeItems[0]?.label;
    picker.items = [
      ...section('needs you', attentionItems(services, models, model)),
      ...section('agents', protectionItems(protection, model)),
      ...section('tier', [
        autoItem(model, probes),
        ...TIER_NAMES.filter((tier) => !tierForbidden(model.policy.loaded?.policy, tier)).map((tier) =>
          tierItem(services, model, tier, probes),
        ),
      ]),
      ...section('more', moreItems(model)),
    ];
    const again = picker.items.find(({ label }) => label === focused);
    if (again) picker.activeItems = [again];
  };
  picker.title = labelText(inWorkspace(model.connection, 'Bulkhead'));
  picker.placeholder = 'Protect an agent, or choose a tier: how strongly the sandbox is walled off';
  picker.keepScrollPosition = picker.busy = true;
  fill();
  model.connection.client
    .call('tiers')
    .then(
      (probes) => open && fill(probes),
      (error: unknown) => open && (picker.placeholder = labelText(asBulkheadError(error).message)),
    )
    .finally(() => open && (picker.busy = false));
  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      resolve(picker.selectedItems[0]);
      picker.hide();
    });
    picker.onDidHide(() => {
      open = false;
      resolve(undefined);
      picker.dispose();
    });
    picker.show();
  });
}

function section(label: string, items: Item[]): Item[] {
  return items.length > 0 ? [{ label, kind: vscode.QuickPickItemKind.Separator }, ...items] : [];
}

function autoItem(model: Model, probes: Probes | undefined): Item {
  const least = model.policy.loaded?.policy.organisation?.layer.tier;
  const now = probes?.automatic ? `: ${TRAITS[probes.automatic].title}` : '';
  return {
    label: 'Auto',
    iconPath: new vscode.ThemeIcon(model.policy.loaded?.policy.tier ? 'blank' : 'check'),
    description:
      least && least !== TIER_NAMES[0]
        ? `${TRAITS[least].title}, the lightest allowed: set by your organisation`
        : `The lightest tier that works ${isOnCluster('container', model.policy.loaded?.policy) ? 'on your cluster' : 'here'}${now}`,
    run: () => switchTier(model, undefined),
  };
}

/** One line whatever the probe finds, so that no row moves under the pointer. */
function tierItem(services: Services, model: Model, tier: TierName, probes: Probes | undefined): Item {
  const { title, boundary } = TRAITS[tier];
  const policy = model.policy.loaded?.policy;
  const current = tier === policy?.tier;
  const onCluster = isOnCluster(tier, policy);
  const what = policy && onCluster ? labelText(`Runs ${placeOfTier(tier, policy)}`) : boundary;
  const unavailable = probes?.reports.find((report) => report.tier === tier)?.probe.available === false;
  return {
    label: title,
    iconPath: new vscode.ThemeIcon(unavailable ? 'circle-slash' : current ? 'check' : 'blank'),
    description: unavailable ? 'Not set up yet. Select it to see what is missing' : what,
    async run() {
      const { reports } = probes ?? (await model.connection.client.call('tiers'));
      const found = reports.find((report) => report.tier === tier)?.probe;
      if (!found || found.available) return switchTier(model, tier);
      services.notify(
        'warning',
        `${title} cannot run yet. ${found.cause} ${found.fix}`,
        TRAITS[tier].needsHost && !onCluster
          ? { 'Set Up MicroVM Host': command(model, 'bulkhead.setUpHost') }
          : { 'Compare Tiers': command(model, 'bulkhead.openTierPicker') },
      );
    },
  };
}

function command({ connection }: Model, id: string): () => unknown {
  return () => vscode.commands.executeCommand(id, connection);
}

function attentionItems({ protection }: Services, models: Models, model: Model): Item[] {
  const { blocked, held, serious, notices } = countsOf(models.all);
  const { loaded, problem } = model.policy;
  const focus = (view: string) => () => vscode.commands.executeCommand(`bulkhead.${view}.focus`);
  const items: (Item | false | undefined)[] = [
    serious + notices > 0 && {
      label: `$(${serious > 0 ? 'error' : 'warning'}) Show ${plural(serious + notices, 'alert')}`,
      run: focus('alerts'),
    },
    blocked > 0 && { label: `$(circle-slash) Show ${plural(blocked, 'blocked site')}`, run: focus('blocked') },
    held > 0 && { label: `$(diff) Review ${plural(held, 'held change')}`, run: focus('changes') },
    problem && {
      label: '$(error) Fix the policy',
      description: labelText(problem.message),
      run: async () => (await import('../webviews/policy/documents')).openBrokenLayer(model.connection),
    },
    Boolean(loaded?.pending.length) && {
      label: '$(law) Review the project’s policy',
      run: command(model, 'bulkhead.reviewPolicy'),
    },
    protection?.state === 'broken' && {
      label: '$(warning) Show why an agent is not protected',
      run: focus('coverage'),
    },
  ];
  return items.filter((item): item is Item => Boolean(item));
}

function protectionItems(protection: Protection | undefined, model: Model): Item[] {
  return (protection?.actions ?? []).map(({ title, icon, hint, command: id }) => ({
    label: `$(${icon}) ${title}`,
    description: hint,
    run: command(model, id),
  }));
}

function moreItems(model: Model): Item[] {
  const running = (model.connection.status?.state ?? 'stopped') !== 'stopped';
  return Object.entries({
    ...(running ? { '$(debug-stop) Stop Sandbox': 'bulkhead.stop' } : {}),
    '$(layers) Compare Tiers': 'bulkhead.openTierPicker',
    '$(settings) Edit Policy': 'bulkhead.editPolicy',
    '$(pulse) Show Activity': 'bulkhead.openActivity',
    '$(verified) Verify Sandbox': 'bulkhead.verify',
  }).map(([label, id]) => ({ label, run: command(model, id) }));
}
