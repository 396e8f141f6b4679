import * as vscode from 'vscode';
import { asBulkheadError } from '../base/errors';
import { addressedTo } from '../base/reader';
import { printable } from '../base/text';
import { messageText } from './ui/text';
import { Workspaces } from './workspace/workspaces';

/** Whether agents' commands are known to go through the sandbox. Its text is plain, and is escaped where shown. */
export interface Protection {
  /** `off`: nothing is connected. `broken`: something was, and a check of it failed. */
  state: 'protected' | 'unverified' | 'broken' | 'off';
  /** One sentence: what was checked, or why the commands are not protected. */
  summary: string;
  /** Further lines for the tooltip, such as what is not covered. */
  details?: string[];
  /** Offered in the status bar's menu. */
  actions?: { title: string; icon: string; hint?: string; command: string }[];
}

/** Buttons, by their titles. */
export type Actions = Record<string, () => unknown>;

const SHOW = { info: 'showInformationMessage', warning: 'showWarningMessage', error: 'showErrorMessage' } as const;

/** The button for a refusal that the editor can mend, by the refusal's code. */
const REMEDIES: Record<string, Actions> = {
  'no-folder': { 'Open Folder': () => vscode.commands.executeCommand('workbench.action.files.openFolder') },
  'unknown-host-key': { 'Set Up MicroVM Host': () => vscode.commands.executeCommand('bulkhead.setUpHost') },
  windows: { 'Reopen in WSL': reopenInWsl },
};

async function reopenInWsl(): Promise<void> {
  const reopen = 'remote-wsl.reopenInWSL';
  if ((await vscode.commands.getCommands()).includes(reopen)) await vscode.commands.executeCommand(reopen);
  else await vscode.commands.executeCommand('extension.open', 'ms-vscode-remote.remote-wsl');
}

/** What every part of the extension shares. */
export class Services {
  readonly log = vscode.window.createOutputChannel('Bulkhead', { log: true });
  readonly workspaces = new Workspaces(this.log);

  private readProtection: (() => Protection) | undefined;
  private readonly protectionChanged = new vscode.EventEmitter<void>();
  readonly onDidChangeProtection = this.protectionChanged.event;

  constructor(readonly context: vscode.ExtensionContext) {
    this.own(this.workspaces, this.protectionChanged, this.log);
  }

  get protection(): Protection | undefined {
    return this.readProtection?.();
  }

  /** Disposes these when the extension ends. */
  own(...disposables: vscode.Disposable[]): void {
    this.context.subscriptions.push(...disposables);
  }

  /** Registers a command whose failure is shown with its cause and next step. */
  command<Args extends unknown[]>(id: string, run: (...args: Args) => unknown): void {
    this.own(vscode.commands.registerCommand(id, (...args: Args) => this.attempt(() => run(...args))));
  }

  /** Gives the work's result, or shows its failure and gives `undefined`. */
  async attempt<T>(work: () => T | PromiseLike<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      this.showError(error);
      return undefined;
    }
  }

  showError(error: unknown): void {
    const { message, fix, code } = asBulkheadError(error);
    if (code === 'aborted') return;
    this.log.error(printable(`${message} ${fix}`));
    this.notify(
      'error',
      addressedTo('person', `${message} ${fix}`),
      REMEDIES[code ?? ''] ?? { 'Show Log': () => this.log.show() },
    );
  }

  /** Shows plain text with a button for each action, and does not wait for the user. */
  notify(level: keyof typeof SHOW, text: string, actions: Actions = {}): void {
    const shown = vscode.window[SHOW[level]](messageText(text), ...Object.keys(actions));
    void shown.then((choice) => choice && this.attempt(() => actions[choice]?.()));
  }

  /** Names where `protection` comes from, which is asked only when someone wants to know. */
  provideProtection(read: () => Protection, onDidChange: vscode.Event<void>): void {
    this.readProtection = read;
    this.own(onDidChange(() => this.protectionChanged.fire()));
  }
}
