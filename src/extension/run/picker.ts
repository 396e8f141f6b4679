import * as vscode from 'vscode';
import { labelText } from '../ui/text';
import type { Suggestion } from './suggestions';

type Item = vscode.QuickPickItem & { line?: string };

const EDIT: vscode.QuickInputButton = { iconPath: new vscode.ThemeIcon('edit'), tooltip: 'Edit Before Running' };

/** Asks for a command line. What is typed comes first, so Enter never runs a suggestion that only resembles it. */
export function pickCommand(
  title: string,
  groups: Record<string, Suggestion[]>,
  value = '',
): Promise<string | undefined> {
  const picker = vscode.window.createQuickPick<Item>();
  picker.title = title;
  picker.placeholder = 'Type a command to run in the sandbox';
  picker.value = value;
  const fill = (): void => {
    const typed = picker.value.trim();
    const listed = new Set([typed]);
    const isNew = ({ line }: Suggestion): boolean =>
      line.includes(typed) && !listed.has(line) && Boolean(listed.add(line));
    const suggested = Object.entries(groups).flatMap(([label, suggestions]): Item[] => {
      const items = suggestions.filter(isNew).map(toItem);
      return items.length > 0 ? [{ label, kind: vscode.QuickPickItemKind.Separator }, ...items] : [];
    });
    const own: Item = { label: labelText(typed, Infinity), iconPath: new vscode.ThemeIcon('play'), alwaysShow: true };
    picker.items = typed ? [own, ...suggested] : suggested;
  };
  fill();
  return new Promise((resolve) => {
    picker.onDidChangeValue(fill);
    picker.onDidTriggerItemButton(({ item }) => {
      picker.value = item.line ?? '';
      fill();
    });
    picker.onDidAccept(() => {
      const typed = picker.value.trim();
      const chosen = picker.selectedItems[0]?.line;
      // After a paste, Enter can arrive before the list has caught up with the text.
      const line = chosen?.includes(typed) ? chosen : typed;
      if (!line) return;
      resolve(line);
      picker.hide();
    });
    picker.onDidHide(() => {
      resolve(undefined);
      picker.dispose();
    });
    picker.show();
  });
}

function toItem({ line, detail }: Suggestion): Item {
  return { label: labelText(line), description: detail && labelText(detail), alwaysShow: true, buttons: [EDIT], line };
}
