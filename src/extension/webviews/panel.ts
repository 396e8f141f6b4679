import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import { messageOf } from '../../base/errors';
import { printable } from '../../base/text';
import type { Connection } from '../workspace/connection';
import type { Services } from '../services';
import { answer, type Handlers, type Update } from './channel';
import { pageDocument } from './document';
import type { PageName } from './names';
import type { Contract, HostMessage } from './protocol/envelope';

/** The extension's side of one open page. */
export class Panel<C extends Contract> {
  private readonly owned: vscode.Disposable[] = [];
  closed = false;

  constructor(
    readonly services: Services,
    readonly view: vscode.WebviewPanel,
  ) {
    view.onDidDispose(() => {
      this.closed = true;
      vscode.Disposable.from(...this.owned).dispose();
    });
  }

  /** Disposes these when the page closes. */
  own(...disposables: vscode.Disposable[]): void {
    this.owned.push(...disposables);
  }

  readonly update: Update<C> = (name, data) => this.post({ type: 'update', name, data });

  /** For work that no request waits on. */
  async inBackground(work: () => Promise<unknown>): Promise<void> {
    await work().catch((error: unknown) => this.closed || this.services.log.warn(printable(messageOf(error))));
  }

  /** Gives a function that runs `work` soon, once for any number of calls, and never twice at a time. */
  coalesced(work: () => unknown, delayMs = 30): () => void {
    let waiting = false;
    let last: Promise<unknown> = Promise.resolve();
    return () => {
      if (waiting) return;
      waiting = true;
      last = last.then(async () => {
        await sleep(delayMs);
        waiting = false;
        if (!this.closed) await this.inBackground(async () => work());
      });
    };
  }

  show(page: PageName, connection: Connection | undefined, requests: C['requests'], handlers: Handlers<C>): void {
    const { webview } = this.view;
    const assets = vscode.Uri.joinPath(this.services.context.extensionUri, 'dist', 'webview');
    webview.options = { enableScripts: true, localResourceRoots: [assets] };
    this.own(webview.onDidReceiveMessage(async (message) => this.post(await answer(requests, handlers, message))));
    webview.html = pageDocument({
      page,
      workspaceId: connection?.paths.id,
      assets: webview.asWebviewUri(assets).toString(),
      assetSource: webview.cspSource,
    });
  }

  private post(message: HostMessage | undefined): void {
    if (message && !this.closed) void this.view.webview.postMessage(message);
  }
}
