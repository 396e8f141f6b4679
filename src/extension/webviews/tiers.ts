import { release } from 'node:os';
import * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { advise, CODE_SOURCES, CONCERNS, type Advice } from '../../policy/editing/advisor';
import { editLayer } from '../../policy/editing/edit';
import { addDocument } from '../../policy/editing/edit-text';
import { policySchema } from '../../policy/schema';
import type { TierName } from '../../policy/types';
import { presetsFor } from '../../network/presets/detect';
import type { CoreMethods, TierReport } from '../../control/api/core';
import type { Connection } from '../workspace/connection';
import { editorEnvironment } from '../environment';
import { PolicyWatch } from '../policy-watch';
import type { Services } from '../services';
import { measureTier } from './measure';
import { Panel } from './panel';
import { outlineOf } from './policy/entries';
import { tierRequests, type Answers, type TiersContract } from './protocol/tiers';
import { remedyOf } from './remedy';

export function serveTiers(services: Services, view: vscode.WebviewPanel, connection: Connection): void {
  const panel = new Panel<TiersContract>(services, view);
  let probes: ReturnType<CoreMethods['tiers']> = { reports: [] };

  const chosenTier = async (): Promise<TierName | undefined> => (await connection.loadPolicy()).policy.tier;
  const send = async (): Promise<void> => {
    const chosen = await chosenTier();
    if (probes.reports.length === 0) return;
    panel.update('view', {
      workspace: connection.name,
      hostKernel: release(),
      current: chosen ?? probes.automatic,
      automatic: chosen === undefined,
      reports: probes.reports.map((report) => ({ ...report, remedy: remedyOf(report)?.title })),
      questions: { code: CODE_SOURCES, concerns: CONCERNS },
    });
  };
  const probe = async (): Promise<void> => {
    probes = await connection.client.call('tiers');
    await send();
  };
  const use = async (tier: TierName): Promise<void> => {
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

  const probeSoon = panel.coalesced(probe);
  let wasVisible = view.visible;
  panel.own(
    new PolicyWatch(connection, panel.coalesced(send)),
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
    fix: ({ tier }) =>
      fix(
        services,
        connection,
        probes.reports.find((report) => report.tier === tier),
      ),
    async measure({ tier }) {
      await measureTier(tier, (await connection.loadPolicy()).policy, editorEnvironment());
      await probe();
    },
    advise(answers) {
      const { document, ...advice } = adviceFor(answers);
      return { ...advice, outline: outlineOf(policySchema.parse({ ...document, tier: undefined })) };
    },
    async follow(answers) {
      const { tier, document } = adviceFor(answers);
      if (tier) await use(tier);
      // The user may have declined to stop the commands that were running.
      if (tier === undefined || (await chosenTier()) !== tier) return false;
      editLayer(connection.paths, 'workspace', (text) => addDocument(text, document));
      return true;
    },
  });
}

async function fix(services: Services, connection: Connection, report: TierReport | undefined): Promise<void> {
  const remedy = report && remedyOf(report);
  if (remedy?.kind === 'host') {
    await vscode.commands.executeCommand('bulkhead.setUpHost', connection);
  } else if (remedy?.kind === 'line') {
    const terminal = vscode.window.createTerminal({ name: 'Set Up Bulkhead' });
    terminal.show();
    terminal.sendText(printable(remedy.line), false);
  } else if (remedy) {
    const guide = vscode.Uri.joinPath(services.context.extensionUri, 'docs', 'tiers.md');
    await vscode.commands.executeCommand('markdown.showPreview', guide);
  }
}
