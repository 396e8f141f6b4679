import type * as vscode from 'vscode';
import type { ChangeKind } from '../../control/api/files';
import { icon } from './list-view';

const COLORS: Record<ChangeKind, string> = { added: 'charts.green', modified: 'charts.blue', deleted: 'charts.red' };

export function changeIcon(change: ChangeKind): vscode.ThemeIcon {
  return icon(`diff-${change === 'deleted' ? 'removed' : change}`, COLORS[change]);
}
