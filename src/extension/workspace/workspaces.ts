import { existsSync } from 'node:fs';
import * as vscode from 'vscode';
import { BulkheadError, messageOf } from '../../base/errors';
import { findWorkspace, isWithin } from '../../base/paths';
import type { Checkout } from '../../base/repository';
import { printable } from '../../base/text';
import { Connection } from './connection';
import { watchSockets } from './socket-watch';
import { nameOfCheckout, worktreesHeardFrom } from './worktrees';
import { labelText } from '../ui/text';

/** For a branch that was switched, or a worktree that was removed. A new sandbox is noticed at once, by its socket. */
const WORKTREE_POLL_MS = 2000;

/** The window's connections: one for each checkout that is open, and one for each worktree that it listens to. */
export class Workspaces implements vscode.Disposable {
  private readonly byRoot = new Map<string, { connection: Connection; owned: vscode.Disposable[] }>();
  private readonly byFolder = new Map<string, Connection>();
  private readonly attachers: ((connection: Connection) => vscode.Disposable[])[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly listeners: vscode.Disposable[];
  /** Worktrees that the user has asked to review here. */
  private readonly askedFor = new Map<string, string>();
  private readonly poll = setInterval(() => this.readWorktrees(), WORKTREE_POLL_MS).unref();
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

  /** Those that are open. */
  get all(): Connection[] {
    return this.withWorktrees.filter(({ worktree }) => worktree === undefined);
  }

  get withWorktrees(): Connection[] {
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
    return this.chooseAmong([active, ...this.all.filter((connection) => connection !== active)]);
  }

  async chooseAmong(connections: Connection[]): Promise<Connection | undefined> {
    if (connections.length === 1) return connections[0];
    const items = connections.map((connection) => ({
      label: labelText(connection.name),
      description: labelText(connection.paths.root),
      connection,
    }));
    return (await vscode.window.showQuickPick(items, { placeHolder: 'Which folder?' }))?.connection;
  }

  /** Listens to a worktree from now on, even one whose folder is gone. */
  follow(checkout: Pick<Checkout, 'root' | 'branch'>): Connection {
    const known = this.byRoot.get(checkout.root)?.connection;
    if (known && known.worktree === undefined) return known;
    this.askedFor.set(checkout.root, nameOfCheckout(checkout));
    return known ?? this.openWorktree(checkout.root, nameOfCheckout(checkout));
  }

  /** Runs `attach` for every connection, now and later. What it returns is disposed with that connection. */
  each(attach: (connection: Connection) => vscode.Disposable[]): void {
    this.attachers.push(attach);
    for (const { connection, owned } of this.byRoot.values()) owned.push(...attach(connection));
  }

  dispose(): void {
    clearInterval(this.poll);
    for (const root of this.byRoot.keys()) this.close(root);
    vscode.Disposable.from(this.changed, ...this.listeners).dispose();
  }

  private readFolders(): void {
    this.byFolder.clear();
    for (const folder of vscode.workspace.workspaceFolders ?? []) {
      if (folder.uri.scheme !== 'file' || process.platform === 'win32') continue;
      try {
        const root = findWorkspace(folder.uri.fsPath);
        if (this.byRoot.get(root)?.connection.worktree !== undefined) this.close(root);
        this.byFolder.set(folder.uri.toString(), this.byRoot.get(root)?.connection ?? this.open(folder, root));
      } catch (error) {
        this.log.warn(messageOf(error));
      }
    }
    const used = new Set(this.byFolder.values());
    for (const connection of this.all) if (!used.has(connection)) this.close(connection.paths.root);
    this.readWorktrees();
    this.followEditor();
    this.changed.fire();
  }

  private readWorktrees(): void {
    const open = this.all.map(({ paths }) => paths.root);
    // In Restricted Mode the window's calls would set a worktree's own policy aside.
    const heard = vscode.workspace.isTrusted ? open.flatMap(worktreesHeardFrom) : [];
    const wanted = new Map([...this.askedFor, ...heard.map((each) => [each.root, nameOfCheckout(each)] as const)]);
    for (const connection of this.withWorktrees) {
      const { root, state } = connection.paths;
      if (connection.worktree === undefined) continue;
      if (wanted.has(root) && existsSync(state)) connection.worktree = wanted.get(root);
      else {
        for (const names of [wanted, this.askedFor]) names.delete(root);
        this.close(root);
        this.changed.fire();
      }
    }
    for (const [root, name] of wanted) if (!this.byRoot.has(root)) this.openWorktree(root, name);
  }

  private openWorktree(root: string, name: string): Connection {
    const connection = this.open({ uri: vscode.Uri.file(root), name, index: -1 }, root, name);
    this.changed.fire();
    return connection;
  }

  private open(folder: vscode.WorkspaceFolder, root: string, worktree?: string): Connection {
    const connection = new Connection(folder, root, this.log);
    connection.worktree = worktree;
    const sockets = worktree === undefined ? watchSockets(connection.paths, () => this.readWorktrees()) : undefined;
    const owned = [connection.onDidChange(() => this.changed.fire()), new vscode.Disposable(() => sockets?.close())];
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

/** Says which worktree a message is about, or which folder when the window has several. */
export function inWorkspace(connection: Connection, text: string): string {
  // A sandbox can name its branch, so the name must not be able to pass for the message.
  if (connection.worktree !== undefined) return `${printable(connection.worktree, 60)}: ${text}`;
  return (vscode.workspace.workspaceFolders?.length ?? 0) > 1 ? `${connection.name}: ${text}` : text;
}
