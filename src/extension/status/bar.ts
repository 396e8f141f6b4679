import * as vscode from 'vscode';
import type { Models } from '../workspace/model';
import type { Services } from '../services';
import { labelText, markdownText } from '../ui/text';
import { Throttle } from '../ui/throttle';
import { summarize, type StatusSummary } from './summary';

const REDRAW_MS = 100;

const NEEDS_WSL: StatusSummary = {
  text: '$(shield) Bulkhead needs WSL',
  lines: ['Bulkhead does not run on Windows itself. Reopen the folder in WSL.'],
  tone: 'warning',
};

export function activateStatusBar(services: Services, models: Models): void {
  const item = vscode.window.createStatusBarItem('status', vscode.StatusBarAlignment.Left, 1);
  item.name = 'Bulkhead';
  let drawn = '';

  const draw = (): void => {
    const { active, all } = services.workspaces;
    const summary = process.platform === 'win32' ? NEEDS_WSL : currentSummary(services, models);
    if (!summary) return item.hide();
    const title = active ? `Bulkhead: ${active.name}` : 'Bulkhead';
    const text = active && all.length > 1 ? `${summary.text} (${labelText(active.name, 24)})` : summary.text;
    // Setting a tooltip again closes the one that the user is reading.
    const state = JSON.stringify([summary, text, active?.paths.id]);
    if (state !== drawn) {
      drawn = state;
      const paragraphs = [`**${markdownText(title)}**`, ...summary.lines.map((line) => markdownText(line))];
      item.text = text;
      item.tooltip = new vscode.MarkdownString(paragraphs.join('\n\n'));
      item.accessibilityInformation = { label: labelText(`${title}. ${summary.lines.join(' ')}`, 600), role: 'button' };
      item.backgroundColor = summary.tone && new vscode.ThemeColor(`statusBarItem.${summary.tone}Background`);
      item.command = {
        command: 'bulkhead.selectTier',
        title: 'Open the Sandbox Menu',
        arguments: [active?.folder.uri],
      };
    }
    item.show();
  };

  const redraw = new Throttle(REDRAW_MS, draw);
  const request = (): void => redraw.request();
  models.on(['alerts', 'blocked', 'held', 'policy'], request);
  services.own(item, redraw, services.workspaces.onDidChange(request), services.onDidChangeProtection(request));
  request();
}

function currentSummary({ workspaces, protection }: Services, models: Models): StatusSummary | undefined {
  const { active } = workspaces;
  if (!active) return undefined;
  const { policy } = models.of(active);
  if (!policy.loaded && !policy.problem) return undefined;
  return summarize({
    status: active.status,
    progress: active.progress,
    policy: policy.loaded,
    policyProblem: policy.problem?.message,
    protection,
    trusted: vscode.workspace.isTrusted,
    models: models.all,
  });
}
