import * as vscode from 'vscode';
import { Turns } from '../../../base/async';
import { BulkheadError } from '../../../base/errors';
import type { JournalEvent } from '../../../events/journal/event';
import { readEvents } from '../../../events/journal/read';
import { surroundingsOf } from '../../../network/access/surroundings';
import { doubtsOf, type Doubt } from '../../../policy/layers/doubts';
import type { NamedLayer } from '../../../policy/layers/merge';
import { checkPolicyText } from '../../../policy/layers/parse';
import { assertStaysInProject, layerFile } from '../../../policy/layers/sources';
import { assertEditCounts } from '../../../policy/organisation/ceiling';
import { isLocked } from '../../../policy/organisation/locks';
import { suggestRules } from '../../../policy/editing/suggest';
import type { Organisation, Policy } from '../../../policy/types';
import { editorEnvironment } from '../../environment';
import { PolicyWatch } from '../../policy-watch';
import type { Services } from '../../services';
import { isAllowable, isBlockedConnection, type BlockedConnection } from '../blocked';
import { POLICY_TABS } from '../names';
import { Panel } from '../panel';
import type { Failure, Params } from '../protocol/envelope';
import { policyRequests, type Edit, type Explanation, type PolicyContract } from '../protocol/policy';
import { openLayer, placeOf, type Place } from './documents';
import { applyEdit, authorOfLayer } from './edits';
import { entriesOf } from './entries';
import { explainPath, explainUrl } from './explain';
import { policyForm } from './form';
import { FILE_LAYERS, policyOf, readLayers } from './layers';
import { locksOf } from './locks';
import { approveIfSaving, changeInPerson } from './own-edits';
import { withLabels } from './words';

const EVENTS_READ = 5000;
const ATTEMPTS_KEPT = 1000;
const MAX_SUGGESTIONS = 20;

const COMMANDS = { review: 'bulkhead.reviewPolicy', import: 'bulkhead.importPolicy', tiers: 'bulkhead.openTierPicker' };

const UNTRUSTED: Failure = {
  message: "This workspace is not trusted, so the project's policy is ignored.",
  fix: 'Run "Manage Workspace Trust" to change that.',
};
const FOREIGN: Failure = {
  message: 'This policy belongs to no folder that is open here.',
  fix: 'Open its folder to run commands under it, or to approve it.',
};

export function servePolicy(services: Services, view: vscode.WebviewPanel, document: vscode.TextDocument): void {
  const place = placeOf(services, document.uri);
  if (!place) {
    throw new BulkheadError("This file is not one of Bulkhead's policies.", 'Reopen it with the text editor.');
  }
  const isOneOfMany = place.layer !== 'user' && place.connection && services.workspaces.all.length > 1;
  view.title = POLICY_TABS[place.layer] + (isOneOfMany ? ` (${place.connection?.name})` : '');
  new PolicyEditor(new Panel(services, view), document, place).start();
}

/** Shows a policy's text document as a form. The document is the only state: every edit goes through it. */
class PolicyEditor {
  private attempts: BlockedConnection[] = [];
  private draft?: NamedLayer;
  private saved: NamedLayer[] = [];
  private pending = 0;
  private readonly edits = new Turns();

  constructor(
    private readonly panel: Panel<PolicyContract>,
    private readonly document: vscode.TextDocument,
    private readonly place: Place,
  ) {}

  start(): void {
    const { panel, document } = this;
    const { paths, connection } = this.place;
    const doubt = panel.coalesced(async () => panel.update('doubts', await this.doubtsIn(document.getText())));
    const refresh = panel.coalesced(() => {
      this.refresh();
      doubt();
    });
    const suggest = panel.coalesced(() => this.suggest(), 250);
    panel.own(
      vscode.workspace.onDidChangeTextDocument((change) => change.document === document && refresh()),
      vscode.workspace.onDidSaveTextDocument((saved) => saved === document && refresh()),
      vscode.workspace.onWillSaveTextDocument((event) => {
        const isAsked = event.document === document && event.reason === vscode.TextDocumentSaveReason.Manual;
        if (isAsked && panel.view.active) panel.update('saving', undefined);
      }),
    );
    if (connection) {
      panel.own(
        new PolicyWatch(connection, refresh),
        connection.on('events', ({ events }) => this.remember(events) && suggest()),
      );
    }
    panel.show('policy', connection, policyRequests, {
      load: async () => {
        this.attempts = [];
        this.refresh();
        doubt();
        await panel.inBackground(async () => this.remember(readEvents(paths, { limit: EVENTS_READ })) && suggest());
        return policyForm();
      },
      edit: (edit) => this.edit(edit),
      explain: (question) => this.explain(question),
      openLayer: async ({ layer }) => void (await openLayer(paths, layer)),
      openText: async ({ line, column = 1 }) => {
        const selection = line === undefined ? undefined : new vscode.Range(line - 1, column - 1, line - 1, column - 1);
        await vscode.window.showTextDocument(document, { selection, viewColumn: vscode.ViewColumn.Beside });
      },
      run: async ({ command }) => {
        if (command === 'save') await this.save();
        else await vscode.commands.executeCommand(COMMANDS[command], connection);
      },
    });
  }

  private get organisation(): Organisation | undefined {
    return this.saved.find(({ ceiling }) => ceiling)?.ceiling;
  }

  private refresh(): void {
    const { document } = this;
    const { layer, paths, connection } = this.place;
    const layers = connection ? FILE_LAYERS : FILE_LAYERS.filter((name) => name === 'user' || name === layer);
    const choice = { untrusted: !vscode.workspace.isTrusted };
    const { parsed, problems } = checkPolicyText(document.getText(), authorOfLayer(layer));
    approveIfSaving(document);
    const { layers: saved, pending, failure, asked } = readLayers(paths, choice, layers);
    const ignored = layer === 'project' && choice.untrusted;
    const foreign = layer === 'project' && !connection;
    this.saved = saved;
    this.pending = pending;
    this.draft = parsed && { name: layer, layer: parsed.layer };
    const waiting = ignored ? 'untrusted' : 'unsaved';
    this.panel.update('view', {
      layer,
      layers,
      file: vscode.workspace.asRelativePath(document.uri.with({ scheme: 'file' })),
      dirty: document.isDirty,
      problems: problems.map(({ message, line, column }) => ({ message, line, column })),
      entries: this.draft ? entriesOf(this.draft, saved, waiting, layer === 'project' ? asked : undefined) : {},
      locks: locksOf(this.organisation),
      pending,
      obstacle: failure ?? (ignored ? UNTRUSTED : foreign ? FOREIGN : undefined),
    });
    this.suggest();
  }

  /** One at a time, so that each starts from the text that the last one left. */
  private edit(edit: Edit): Promise<void> {
    const { document } = this;
    const { layer, paths } = this.place;
    return this.edits.take(async () => {
      if (layer === 'project') assertStaysInProject(paths, layerFile(paths, layer));
      const change = (text: string): string => applyEdit(text, authorOfLayer(layer), edit);
      const [before, after] = [document.getText(), change(document.getText())].map(
        (text) => checkPolicyText(text, authorOfLayer(layer)).parsed?.layer ?? {},
      );
      assertEditCounts(before!, after!, this.organisation);
      if (edit.action === 'add' || edit.action === 'put') await this.refuseDoubtful(edit.key, change);
      await changeInPerson(this.panel.services, document, this.place, change);
      this.refresh();
    });
  }

  private async save(): Promise<void> {
    const { document } = this;
    await this.edits.take(() => {});
    if (document.isUntitled && !document.isDirty) return;
    // After an edit during a save, `isDirty` is false on this side although the editor has unsaved text.
    if (!(await document.save()) && document.isDirty) {
      throw new BulkheadError('The policy was not saved.', "VS Code's notification says why.");
    }
  }

  private async doubtsIn(text: string): Promise<Doubt[]> {
    const { layer: name, paths } = this.place;
    const layer = checkPolicyText(text, authorOfLayer(name)).parsed?.layer;
    if (!layer) return [];
    const policy = policyOf(this.saved, { name, layer });
    const doubts = doubtsOf(layer, await surroundingsOf(policy, { paths, env: editorEnvironment() }));
    return doubts.map((doubt) => ({ ...doubt, message: withLabels(doubt.message) }));
  }

  /** What the file had already is only warned of, so that it stands in the way of no other edit. */
  private async refuseDoubtful(key: Edit['key'], change: (text: string) => string): Promise<void> {
    const text = this.document.getText();
    const after = (await this.doubtsIn(change(text))).filter((doubt) => doubt.key === key);
    const before = after.length > 0 ? await this.doubtsIn(text) : [];
    const added = after.find(({ message }) => !before.some((doubt) => doubt.message === message));
    if (added) throw new BulkheadError(added.message, '', 'bad-policy');
  }

  private remember(events: JournalEvent[]): boolean {
    const blocked = events.filter(isBlockedConnection);
    this.attempts = [...this.attempts, ...blocked].slice(-ATTEMPTS_KEPT);
    return blocked.length > 0;
  }

  private suggest(): void {
    const policy = policyOf(this.saved, this.draft);
    const stillBlocked = this.attempts.filter((event) => isAllowable(policy, event));
    const attempts = isLocked(policy, 'network.presets')
      ? stillBlocked.map((event) => ({ ...event, preset: undefined }))
      : stillBlocked;
    this.panel.update('suggestions', suggestRules(attempts).slice(0, MAX_SUGGESTIONS));
  }

  private async explain({ kind, subject }: Params<PolicyContract, 'explain'>): Promise<Explanation> {
    const { paths } = this.place;
    const judge = async (policy: Policy): Promise<Explanation> =>
      kind === 'url'
        ? explainUrl(policy, subject, { paths, env: editorEnvironment() })
        : explainPath(policy, subject, paths);
    const onScreen = await judge(policyOf(this.saved, this.draft));
    const inForce = await judge(policyOf(this.saved));
    if (onScreen.title === inForce.title) return onScreen;
    const waits = this.place.layer === 'project' && this.pending > 0;
    const steps = waits ? (this.document.isDirty ? 'saved and approved' : 'approved') : 'saved';
    return { ...onScreen, caveat: `Until this policy is ${steps}, the answer is: ${inForce.title.toLowerCase()}.` };
  }
}
