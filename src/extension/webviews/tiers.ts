import { unwatchFile, watchFile } from 'node:fs';
import { release } from 'node:os';
import * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { advise, CODE_SOURCES, CONCERNS, type Advice } from '../../policy/editing/advisor';
import { editLayer } from '../../policy/editing/edit';
import { layerFile } from '../../policy/layers/sources';
import { isLocked } from '../../policy/organisation/locks';
import { readTextFile } from '../../policy/text/text-file';
import type { LayerName, TierName } from '../../policy/types';
import { isOnCluster, placeOfTier } from '../../tiers/traits';
import { lastResults } from '../../verify/last-results';
import { presetsFor } from '../../network/presets/detect';
import type { CoreMethods, TierReport } from '../../control/api/core';
import type { Connection } from '../workspace/connection';
import { editorEnvironment } from '../environment';
import { PolicyWatch } from '../policy-watch';
import type { Services } from '../services';
import { cliInTerminal } from '../terminal/launch';
import { planAdvice } from './advice-plan';
import { measureTier } from './measure';
import { Panel } from './panel';
import { openLayer } from './policy/documents';
import { readLayers } from './policy/layers';
import { tierRequests, type Answers, type TiersContract } from './protocol/tiers';
import { remedyOf } from './remedy';

const POLL_MS = 1000;

export function serveTiers(services: Services, view: vscode.WebviewPanel, connection: Connection): void {
  const panel = new Panel<TiersContract>(services, view);
  const { paths } = connection;
  const verified = lastResults(paths.home);
  let chosenIn: LayerName | undefined;
  let probes: ReturnType<CoreMethods['tiers']> = { reports: [] };

  const chosenTier = async (): Promise<TierName | undefined> => (await connection.loadPolicy()).policy.tier;
  const send = async (): Promise<void> => {
    const { policy, origins } = await connection.loadPolicy();
    if (probes.reports.length === 0) return;
    const results = verified.read();
    chosenIn = policy.tier && origins.find(({ key }) => key === 'tier')?.layer;
    panel.update('view', {
      workspace: connection.name,
      hostKernel: release(),
      current: policy.tier ?? probes.automatic,
      chosenIn,
      clusterLocked: isLocked(policy, 'kubernetes.context'),
      reports: probes.reports.map((report) => ({
        ...report,
        remedy: remedyOf(report, policy)?.title,
        place: placeOfTier(report.tier, policy),
        onCluster: isOnCluster(report.tier, policy),
        verified: results?.[report.tier],
      })),
      questions: { code: CODE_SOURCES, concerns: CONCERNS },
    });
  };
  const probe = async (): Promise<void> => {
    probes = await connection.client.call('tiers');
    await send();
  };
  const use = async (tier: TierName | 'auto'): Promise<void> => {
    await vscode.commands.executeCommand('bulkhead.selectTier', connection, tier);
    await send();
  };
  const adviceFor = (answers: Answers): Advice => {
    const code = CODE_SOURCES.find(({ id }) => id === answers.code)?.id;
    if (!code) throw new BulkheadError('The advisor needs to know whose code runs.', 'Choose one of the answers.');
    return advise({
      code,
      concerns: CONCERNS.map(({ id }) => id).filter((id) => answers.concerns.includes(id)),
      available: probes.reports.filter(({ probe }) => probe.available).map(({ tier }) => tier),
      presets: presetsFor(connection.paths.root),
    });
  };
  const planFor = (
    { document }: Advice,
    text = readTextFile(layerFile(paths, 'workspace')) ?? '',
  ): ReturnType<typeof planAdvice> =>
    planAdvice(document, readLayers(paths, connection.choice, ['user', 'project']).layers, text);

  const sendSoon = panel.coalesced(send);
  watchFile(verified.path, { interval: POLL_MS, persistent: false }, sendSoon);
  const probeSoon = panel.coalesced(probe);
  let wasVisible = view.visible;
  panel.own(
    new PolicyWatch(connection, sendSoon),
    new vscode.Disposable(() => unwatchFile(verified.path, sendSoon)),
    // A fix is made elsewhere, so the cards are checked again when the user comes back.
    view.onDidChangeViewState(() => {
      if (view.visible && !wasVisible) probeSoon();
      wasVisible = view.visible;
    }),
    vscode.window.onDidEndTerminalShellExecution(() => view.visible && probeSoon()),
  );
  panel.show('tiers', connection, tierRequests, {
    load: probe,
    use: ({ tier }) => use(tier),
    verify: ({ tier }) => cliInTerminal(connection, 'Verify Sandbox', ['verify', '--tier', tier]),
    openPolicy: async () => void (await openLayer(paths, chosenIn === 'user' ? 'user' : 'project')),
    fix: ({ tier }) =>
      fix(
        services,
        connection,
        probes.reports.find((report) => report.tier === tier),
      ),
    async setUpCluster() {
      await vscode.commands.executeCommand('bulkhead.setUpCluster', connection);
      await probe();
    },
    async measure({ tier }) {
      await measureTier(tier, (await connection.loadPolicy()).policy, editorEnvironment());
      await probe();
    },
    advise(answers) {
      const advice = adviceFor(answers);
      const { changes, kept, digest } = planFor(advice);
      return { tier: advice.tier, better: advice.better, reasons: advice.reasons, changes, kept, digest };
    },
    async follow({ answers, digest }) {
      const advice = adviceFor(answers);
      const { tier } = advice;
      if (planFor(advice).digest !== digest) {
        await send();
        throw new BulkheadError(
          'The policy changed meanwhile, so nothing was applied.',
          'Read the new list of changes.',
        );
      }
      if (tier) await use(tier);
      // The user may have declined to stop the commands that were running.
      if (tier === undefined || (await chosenTier()) !== tier) return false;
      editLayer(paths, 'workspace', (text) => planFor(advice, text).text);
      await send();
      return true;
    },
  });
}

async function fix(services: Services, connection: Connection, report: TierReport | undefined): Promise<void> {
  const remedy = report && remedyOf(report, (await connection.loadPolicy()).policy);
  if (remedy?.kind === 'host') {
    await vscode.commands.executeCommand('bulkhead.setUpHost', connection);
  } else if (remedy?.kind === 'line') {
    const terminal = vscode.window.createTerminal({ name: 'Set Up Bulkhead' });
    terminal.show();
    terminal.sendText(printable(remedy.line), false);
  } else if (remedy) {
    const page = remedy.kind === 'cluster-guide' ? 'kubernetes.md' : 'tiers.md';
    const guide = vscode.Uri.joinPath(services.context.extensionUri, 'docs', page);
    await vscode.commands.executeCommand('markdown.showPreview', guide);
  }
}
