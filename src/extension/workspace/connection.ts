import * as vscode from 'vscode';
import { messageOf } from '../../base/errors';
import { workspacePaths, type WorkspacePaths } from '../../base/paths';
import { printable } from '../../base/text';
import type { LoadedPolicy, PolicyChoice } from '../../policy/types';
import type { Notice, Notices } from '../../control/api';
import type { Status } from '../../control/api/core';
import { SupervisorClient, type Subscription } from '../../control/client';
import { editorEnvironment } from '../environment';
import { watchSocket } from './socket-watch';

/** One workspace's link to its supervisor. It starts nothing: only a `client.call` or a `client.run` does. */
export class Connection implements vscode.Disposable {
  readonly paths: WorkspacePaths;
  readonly client: SupervisorClient;
  /** Set for a worktree that the window listens to and does not have open: its branch. It is anyone's text. */
  worktree: string | undefined;
  /** Absent while no supervisor runs. */
  status: Status | undefined;
  /** Long work that is going on now. */
  progress: string | undefined;

  private readonly notices = new vscode.EventEmitter<Notice>();
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly connected = new vscode.EventEmitter<void>();
  readonly onNotice = this.notices.event;
  /** `status` or `progress` changed, or the supervisor left. */
  readonly onDidChange = this.changed.event;
  /** A supervisor answered. Notices only tell of changes, so this is the time to read what it already holds. */
  readonly onDidConnect = this.connected.event;

  private readonly stopWatching: () => void;
  private subscription: Subscription | undefined;
  private attempts: Promise<void> = Promise.resolve();
  private disposed = false;
  private readonly preparations = new Set<() => Promise<void>>();

  constructor(
    readonly folder: vscode.WorkspaceFolder,
    root: string,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.paths = workspacePaths(root);
    this.client = this.clientTelling((text) => log.info(this.logLine(text)));
    this.stopWatching = watchSocket(this.paths, () => void this.listen());
    void this.listen();
  }

  get name(): string {
    return this.worktree ?? this.folder.name;
  }

  get choice(): PolicyChoice {
    return vscode.workspace.isTrusted ? {} : { untrusted: true };
  }

  on<Type extends keyof Notices>(type: Type, listener: (data: Notices[Type]) => void): vscode.Disposable {
    return this.onNotice((notice) => notice.type === type && listener(notice.data as Notices[Type]));
  }

  /** For a call whose remarks the user must see. Those of `client` go to the log. */
  clientTelling(tell: (text: string) => void): SupervisorClient {
    return new SupervisorClient(this.paths, () => ({ ...this.choice, env: editorEnvironment() }), { tell });
  }

  /** Reads the policy's files, with no supervisor. Rejects when one is invalid. */
  async loadPolicy(): Promise<LoadedPolicy> {
    const { loadPolicy } = await import('../../policy/layers/load');
    return loadPolicy(this.paths, this.choice);
  }

  /** Starts the supervisor, though not the sandbox, listens to it, and gives it what a command may need. */
  async connect(): Promise<void> {
    if (!this.status) await this.client.call('status');
    await this.listen();
    for (const prepare of this.preparations) await prepare();
  }

  /** Adds work that `connect` waits for. */
  prepareWith(prepare: () => Promise<void>): vscode.Disposable {
    this.preparations.add(prepare);
    return new vscode.Disposable(() => this.preparations.delete(prepare));
  }

  dispose(): void {
    this.disposed = true;
    this.stopWatching();
    this.subscription?.close();
    for (const emitter of [this.notices, this.changed, this.connected]) emitter.dispose();
  }

  private listen(): Promise<void> {
    this.attempts = this.attempts
      .then(() => this.subscribe())
      .catch((error: unknown) => this.log.error(this.logLine(messageOf(error))));
    return this.attempts;
  }

  private async subscribe(): Promise<void> {
    if (this.subscription || this.disposed) return;
    const subscription = await this.client.subscribe((notice) => this.receive(notice), { canAsk: true });
    if (this.disposed) return subscription?.close();
    this.subscription = subscription;
    void subscription?.ended.then(() => {
      const wasAnswered = this.status !== undefined;
      this.subscription = this.status = this.progress = undefined;
      this.changed.fire();
      // A newer supervisor may have taken the socket over already.
      if (wasAnswered) void this.listen();
    });
  }

  private receive(notice: Notice): void {
    if (notice.type === 'status') {
      const isFirst = !this.status;
      this.status = notice.data;
      this.progress = undefined;
      if (isFirst) this.connected.fire();
      this.changed.fire();
    } else if (notice.type === 'progress') {
      this.progress = notice.data.text;
      this.changed.fire();
    } else if (notice.type === 'log') {
      this.log.info(this.logLine(notice.data.text));
    }
    this.notices.fire(notice);
  }

  private logLine(text: string): string {
    return printable(`[${this.name}] ${text}`);
  }
}
