import * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import { messageText } from './text';

export interface Work {
  progress(text: string): void;
  signal: AbortSignal;
}

/** Shows long work in a notification. */
export async function withProgress<T>(
  title: string,
  run: (work: Work) => Promise<T>,
  { cancellable = false } = {},
): Promise<T> {
  const options = { location: vscode.ProgressLocation.Notification, title: messageText(title), cancellable };
  return vscode.window.withProgress(options, async (report, token) => {
    const controller = new AbortController();
    token.onCancellationRequested(() => controller.abort());
    try {
      return await run({
        progress: (text) => report.report({ message: messageText(text) }),
        signal: controller.signal,
      });
    } catch (error) {
      throw controller.signal.aborted
        ? new BulkheadError(`${title} was cancelled.`, 'Start it again.', 'aborted')
        : error;
    }
  });
}
