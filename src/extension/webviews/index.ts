import * as vscode from 'vscode';
import type { Connection } from '../workspace/connection';
import type { Services } from '../services';
import { labelText } from '../ui/text';
import { NEW_FILE_SCHEME, TITLES, type PanelName } from './names';
import { registerNewPolicies } from './policy/new-file';

type Serve = (services: Services, view: vscode.WebviewPanel, connection: Connection) => void;

/** Each page's code, with zod and the policy behind it, loads when the page first opens. */
const PANELS: Record<PanelName, { command: string; load(): Promise<Serve> }> = {
  tiers: { command: 'bulkhead.openTierPicker', load: async () => (await import('./tiers')).serveTiers },
  activity: { command: 'bulkhead.openActivity', load: async () => (await import('./activity')).serveActivity },
  review: { command: 'bulkhead.reviewPolicy', load: async () => (await import('./review')).serveReview },
  import: { command: 'bulkhead.importPolicy', load: async () => (await import('./import')).serveImport },
};

const KEEP_ALIVE = { retainContextWhenHidden: true };

export function activateWebviews(services: Services): void {
  for (const name of Object.keys(PANELS) as PanelName[]) registerPanel(services, name);
  registerPolicyEditor(services);
  services.command('bulkhead.getStarted', async () => (await import('./walkthrough')).openWalkthrough(services));
  services.command('bulkhead.tryBlockedRequest', async (argument: unknown) => {
    const connection = await services.workspaces.choose(argument);
    if (connection) await (await import('./walkthrough')).tryBlockedRequest(connection);
  });
}

/** A workspace has at most one panel of each kind, which comes back after a reload. */
function registerPanel(services: Services, name: PanelName): void {
  const viewType = `bulkhead.${name}`;
  const open = new Map<Connection, vscode.WebviewPanel>();
  const adopt = async (view: vscode.WebviewPanel, connection: Connection): Promise<void> => {
    open.set(connection, view);
    view.iconPath = vscode.Uri.joinPath(services.context.extensionUri, 'media', 'icon.png');
    view.onDidDispose(() => open.delete(connection));
    const serve = await PANELS[name].load();
    if (open.get(connection) === view) serve(services, view, connection);
  };
  services.command(PANELS[name].command, async (argument: unknown) => {
    const connection = await services.workspaces.choose(argument);
    if (!connection) return;
    const shown = open.get(connection);
    if (shown) return shown.reveal();
    const isOneOfMany = services.workspaces.all.length > 1 || connection.worktree !== undefined;
    const title = isOneOfMany ? `${TITLES[name]} (${labelText(connection.name, 60)})` : TITLES[name];
    await adopt(vscode.window.createWebviewPanel(viewType, title, vscode.ViewColumn.Active, KEEP_ALIVE), connection);
  });
  services.workspaces.each((connection) => [{ dispose: () => void open.get(connection)?.dispose() }]);
  services.own(
    vscode.window.registerWebviewPanelSerializer(viewType, {
      async deserializeWebviewPanel(view, state?: { workspaceId?: unknown }) {
        const connection = services.workspaces.withWorktrees.find(({ paths }) => paths.id === state?.workspaceId);
        if (connection && !open.has(connection)) await adopt(view, connection);
        else view.dispose();
      },
    }),
  );
}

function registerPolicyEditor(services: Services): void {
  services.command('bulkhead.editPolicy', async (argument: unknown) => {
    const connection = await services.workspaces.choose(argument);
    if (connection) await (await import('./policy/documents')).openLayer(connection.paths, 'project');
  });
  services.command('bulkhead.editUserPolicy', async () => (await import('./policy/documents')).openUserLayer(services));
  const provider: vscode.CustomTextEditorProvider = {
    resolveCustomTextEditor: async (document, view) =>
      (await import('./policy/editor')).servePolicy(services, view, document),
  };
  const diagnostics = vscode.languages.createDiagnosticCollection('Bulkhead');
  const check = async (document: vscode.TextDocument): Promise<void> => {
    if (!['file', NEW_FILE_SCHEME].includes(document.uri.scheme) || !document.fileName.endsWith('/policy.jsonc'))
      return;
    diagnostics.set(document.uri, (await import('./policy/documents')).diagnose(services, document));
  };
  services.own(
    diagnostics,
    registerNewPolicies(async (uri) => (await import('./policy/documents')).checkedPlaceOf(services, uri)),
    vscode.window.registerCustomEditorProvider('bulkhead.policy', provider, { webviewOptions: KEEP_ALIVE }),
    vscode.workspace.onDidOpenTextDocument(check),
    vscode.workspace.onDidChangeTextDocument(({ document }) => check(document)),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => diagnostics.delete(uri)),
  );
  for (const document of vscode.workspace.textDocuments) void check(document);
}
