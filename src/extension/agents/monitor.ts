import * as vscode from 'vscode';
import { AGENTS, bypassIn } from '../../agents/catalog';
import { agentCoverage, judgeRoute, type Coverage, type EditorFacts } from '../../agents/coverage';
import type { AgentName, Route } from '../../agents/names';
import { installRuntime, isRuntimeInstalled } from '../../agents/runtime';
import { messageOf } from '../../base/errors';
import { userHome, workspacePaths } from '../../base/paths';
import type { Services } from '../services';
import { protectionOf } from './protection';
import { editorRoutes } from './routes';
import { agentOf, followTerminals, isSandboxed, terminalsOutside } from './terminals';
import { publishWindow } from './window';

const SETTLE_MS = 400;
/** Agents' settings are files in many places, which other programs edit. */
const RECHECK_MS = 10_000;

/** Keeps the coverage of the active workspace up to date, and the status bar with it. */
export class CoverageMonitor {
  private checked: Coverage[] | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly bypassing = new Map<vscode.Terminal, { agent: AgentName; flag: string }>();
  private pending: NodeJS.Timeout | undefined;

  constructor(private readonly services: Services) {
    const soon = (): void => void (this.pending ??= setTimeout(() => this.refresh(), SETTLE_MS));
    const recheck = setInterval(() => vscode.window.state.focused && soon(), RECHECK_MS);
    const forget = (terminal: vscode.Terminal): void => {
      this.bypassing.delete(terminal);
      soon();
    };
    services.own(
      this.changed,
      { dispose: () => [recheck, this.pending].forEach(clearTimeout) },
      services.workspaces.onDidChange(soon),
      vscode.workspace.onDidChangeConfiguration(soon),
      vscode.extensions.onDidChange(soon),
      vscode.window.onDidChangeWindowState(soon),
      followTerminals(services.context.workspaceState, soon),
      vscode.window.onDidCloseTerminal(forget),
      vscode.window.onDidEndTerminalShellExecution(({ terminal }) => forget(terminal)),
      vscode.window.onDidStartTerminalShellExecution(({ terminal, execution }) =>
        this.commandStarted(terminal, execution.commandLine.value),
      ),
    );
    services.provideProtection(() => protectionOf(this.coverage), this.onDidChange);
    soon();
  }

  /** Activation does not wait for the first check, which reads many files. Whoever asks sooner has it made at once. */
  get coverage(): Coverage[] {
    if (!this.checked) this.refresh();
    return this.checked ?? [];
  }

  isConnected(route: Route): boolean {
    return this.coverage.some((each) => each.route === route && each.connected);
  }

  /** Raises an alert, which the journal keeps. */
  reportOutside(command: string, reason: string, where?: vscode.Uri): void {
    const { workspaces } = this.services;
    const connection = (where && workspaces.containing(where)) ?? workspaces.active;
    void this.services.attempt(async () => {
      await connection?.connect();
      await connection?.client.call('events.report', { code: 'task-outside', command, reason });
    });
  }

  refresh(): void {
    clearTimeout(this.pending);
    this.pending = undefined;
    const { context, workspaces } = this.services;
    const paths = workspaces.active?.paths ?? workspacePaths(userHome());
    // After an update, the shim gets this build and this editor's Node.
    if (!this.checked && isRuntimeInstalled(paths.home)) void this.services.attempt(() => installRuntime(paths.home));
    try {
      const own = editorRoutes(context).map((facts) => judgeRoute(facts, paths));
      publishWindow(
        this.services,
        own.some(({ connected }) => connected),
      );
      this.show([...own, ...agentCoverage(paths, process.env, this.editorFacts())]);
    } catch (error) {
      const reason = `The check failed: ${messageOf(error)}`;
      this.show([{ title: 'Coverage', state: 'uncovered', connected: true, reason, notes: [], gaps: [] }]);
    }
  }

  private show(coverage: Coverage[]): void {
    if (JSON.stringify(coverage) === JSON.stringify(this.checked)) return;
    this.checked = coverage;
    void vscode.commands.executeCommand('setContext', 'bulkhead.protecting', this.isConnected('vscode'));
    const anyAgent = coverage.some(({ route, connected }) => route && connected);
    void vscode.commands.executeCommand('setContext', 'bulkhead.anyAgent', anyAgent);
    this.changed.fire();
  }

  private editorFacts(): EditorFacts {
    const mode = vscode.workspace.getConfiguration().get<string>('claudeCode.initialPermissionMode');
    return {
      extensions: vscode.extensions.all.map(({ id }) => id.toLowerCase()),
      skipsApprovals: {
        ...(mode === 'bypassPermissions' && { 'claude-code': `claudeCode.initialPermissionMode is ${mode}` }),
        ...Object.fromEntries([...this.bypassing.values()].map(({ agent, flag }) => [agent, flag])),
      },
    };
  }

  private commandStarted(terminal: vscode.Terminal, line: string): void {
    if (isSandboxed(terminal)) return;
    const owner = agentOf(terminal);
    if (owner && this.isConnected(owner) && terminalsOutside(owner).includes(terminal)) {
      this.reportOutside(line, "An agent's terminal ran a command outside the sandbox.");
    }
    const bypass = bypassIn(line);
    if (!bypass) return;
    this.bypassing.set(terminal, bypass);
    this.refresh();
    if (this.coverage.find(({ route }) => route === bypass.agent)?.state !== 'uncovered') return;
    const text = `${AGENTS[bypass.agent].title} was started with ${bypass.flag}, and its commands run outside the sandbox. That flag protects nothing.`;
    this.services.notify('warning', text, {
      'Show What Is Protected': () => vscode.commands.executeCommand('bulkhead.coverage.focus'),
    });
  }
}
