import * as vscode from 'vscode';
import { BulkheadError, messageOf } from '../../base/errors';
import { findWorkspace, isWithin } from '../../base/paths';
import { Connection } from './connection';
import { labelText } from '../ui/text';

/** The window's connections. Folders of one repository share a sandbox, and so a connection. */
export class Workspaces implements vscode.Disposable {
  private readonly byRoot = new Map<string, { connection: Connection; owned: vscode.Disposable[] }>();
  private readonly byFolder = new Map<string, Connection>();
  private readonly attachers: ((connection: Connection) => vscode.Disposable[])[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly listeners: vscode.Disposable[];
  private lastActive: Connection | undefined;

  /** The list changed, or `active`, or trust, or the status of any connection. */
  readonly onDidChange = this.changed.event;

  constructor(private readonly log: vscode.LogOutputChannel) {
    this.listeners = [
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.readFolders()),
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.changed.fire()),
      vscode.window.onDidChangeActiveTextEditor(() => this.followEditor()),
    ];
    this.readFolders();
  }

  get all(): Connection[] {
    return [...this.byRoot.values()].map(({ connection }) => connection);
  }

  /** The workspace of the last file in focus, else the first. */
  get active(): Connection | undefined {
    const { all, lastActive } = this;
    return lastActive && all.includes(lastActive) ? lastActive : all[0];
  }

  containing(uri: vscode.Uri): Connection | undefined {
    const folder = vscode.workspace.getWorkspaceFolder(uri);
    if (folder) return this.byFolder.get(folder.uri.toString());
    return uri.scheme === 'file' ? this.all.find(({ paths }) => isWithin(paths.root, uri.fsPath)) : undefined;
  }

  /** `active`, or a refusal that says why there is none. */
  require(): Connection {
    if (this.active) return this.active;
    if (process.platform === 'win32') {
      throw new BulkheadError('Bulkhead does not run on Windows itself.', 'Reopen the folder in WSL.', 'windows');
    }
    throw new BulkheadError(
      'No folder is open, so there is nothing to sandbox.',
      'Open a project folder.',
      'no-folder',
    );
  }

  /** The workspace that a command's argument names (a connection or a URI), else the only one, else the user's pick. */
  async choose(argument?: unknown): Promise<Connection | undefined> {
    if (argument instanceof Connection) return argument;
    const named = argument instanceof vscode.Uri ? this.containing(argument) : undefined;
    if (named) return named;
    const active = this.require();
    if (this.byRoot.size === 1) return active;
    const items = [active, ...this.all.filter((connection) => connection !== active)].map((connection) => ({
      label: labelText(connection.name),
      description: labelText(connection.paths.root),
      connection,
    }));
    return (await vscode.window.showQuickPick(items, { placeHolder: 'Which folder?' }))?.connection;
  }

  /** Runs `attach` for every connection, now and later. What it returns is disposed with that connection. */
  each(attach: (connection: Connection) => vscode.Disposable[]): void {
    this.attachers.push(attach);
    for (const { connection, owned } of this.byRoot.values()) owned.push(...attach(connection));
  }

  dispose(): void {
    for (const root of this.byRoot.keys()) this.close(root);
    vscode.Disposable.from(this.changed, ...this.listeners).dispose();
  }

  private readFolders(): void {
    this.byFolder.clear();
    for (const folder of vscode.workspace.workspaceFolders ?? []) {
      if (folder.uri.scheme !== 'file' || process.platform === 'win32') continue;
      try {
        const root = findWorkspace(folder.uri.fsPath);
        this.byFolder.set(folder.uri.toString(), this.byRoot.get(root)?.connection ?? this.open(folder, root));
      } catch (error) {
        this.log.warn(messageOf(error));
      }
    }
    const used = new Set(this.byFolder.values());
    for (const [root, { connection }] of this.byRoot) if (!used.has(connection)) this.close(root);
    this.followEditor();
    this.changed.fire();
  }

  private open(folder: vscode.WorkspaceFolder, root: string): Connection {
    const connection = new Connection(folder, root, this.log);
    const owned = [connection.onDidChange(() => this.changed.fire())];
    this.byRoot.set(root, { connection, owned });
    owned.push(...this.attachers.flatMap((attach) => attach(connection)));
    return connection;
  }

  private close(root: string): void {
    const entry = this.byRoot.get(root);
    this.byRoot.delete(root);
    if (entry) vscode.Disposable.from(...entry.owned, entry.connection).dispose();
  }

  private followEditor(): void {
    const uri = vscode.window.activeTextEditor?.document.uri;
    const connection = uri && this.containing(uri);
    if (!connection || connection === this.lastActive) return;
    this.lastActive = connection;
    this.changed.fire();
  }
}

/** Says which folder a message is about, when the window has several. */
export function inWorkspace(connection: Connection, text: string): string {
  return (vscode.workspace.workspaceFolders?.length ?? 0) > 1 ? `${connection.name}: ${text}` : text;
}
