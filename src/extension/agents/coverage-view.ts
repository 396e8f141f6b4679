import * as vscode from 'vscode';
import { BEYOND_ANY_SHELL, STATE_WORDS, type Coverage } from '../../agents/coverage';
import type { Route } from '../../agents/names';
import { printable } from '../../base/text';
import type { Services } from '../services';
import { labelText, shortTime } from '../ui/text';
import { icon } from '../views/list-view';
import type { CoverageMonitor } from './monitor';

const { Collapsed, Expanded, None } = vscode.TreeItemCollapsibleState;

export interface CoverageRow extends vscode.TreeItem {
  route?: Route;
  children?: CoverageRow[];
}

function line(text: string, iconPath: vscode.ThemeIcon): CoverageRow {
  return { label: labelText(text, 400), tooltip: printable(text), iconPath, collapsibleState: None };
}

function routeRow({ route, title, state, connected, reason, lastSeen, warning, notes, gaps }: Coverage): CoverageRow {
  const isBroken = connected && state === 'uncovered';
  const icons = {
    routed: icon('pass', 'testing.iconPassed'),
    configured: icon('question'),
    uncovered: isBroken ? icon('error', 'list.errorForeground') : icon('circle-slash'),
  };
  const warningIcon = icon('warning', 'list.warningForeground');
  return {
    // A new id makes VS Code forget that the row was collapsed.
    id: `${title}:${isBroken}:${warning !== undefined}`,
    route,
    label: title,
    description: STATE_WORDS[state],
    tooltip: printable(warning ?? reason),
    iconPath: warning && !isBroken ? warningIcon : icons[state],
    contextValue: route && (connected ? 'connected' : 'connectable'),
    collapsibleState: isBroken || warning ? Expanded : Collapsed,
    children: [
      ...(warning ? [line(warning, warningIcon)] : []),
      ...[reason, ...(lastSeen ? [`Last command: ${shortTime(lastSeen)}`] : []), ...notes].map((text) =>
        line(text, icon('info')),
      ),
      ...(state === 'uncovered' ? [] : gaps.map((gap) => line(`Stays outside: ${gap}`, icon('circle-slash')))),
    ],
  };
}

export function showCoverage(services: Services, monitor: CoverageMonitor): void {
  const beyond: CoverageRow = {
    id: 'beyond',
    label: 'What always stays outside',
    iconPath: icon('eye-closed'),
    collapsibleState: Collapsed,
    children: BEYOND_ANY_SHELL.map((text) => line(text, icon('circle-slash'))),
  };
  const view = vscode.window.createTreeView<CoverageRow>('bulkhead.coverage', {
    treeDataProvider: {
      onDidChangeTreeData: monitor.onDidChange,
      getTreeItem: (row) => row,
      getChildren: (row) => (row ? row.children : [...monitor.coverage.map(routeRow), beyond]),
    },
  });
  services.own(
    view,
    view.onDidChangeVisibility(() => monitor.refresh()),
  );
}
