import * as vscode from 'vscode';
import type { Lists, Model, Models } from '../workspace/model';
import type { Services } from '../services';
import { DoubleClicks } from '../ui/double-click';
import { labelText } from '../ui/text';

/** A sandbox chooses how long these lists are, and every row is sent to the window at each refresh. */
const MAX_ROWS = 300;

/** A row of a view. Its commands get it as their argument. */
export interface Row<Data = unknown> {
  model: Model;
  data: Data;
  /** Unique among its siblings, and the same after a refresh. */
  key: string;
  item: vscode.TreeItem;
  children?: () => Row[];
}

export interface ListViewOptions {
  id: string;
  topic: keyof Lists;
  /** A second list that has rows here. */
  also?: keyof Lists;
  rows(model: Model): Row[];
  badge?(models: Model[]): vscode.ViewBadge;
}

export function icon(name: string, color?: string): vscode.ThemeIcon {
  return new vscode.ThemeIcon(name, color === undefined ? undefined : new vscode.ThemeColor(color));
}

/** A line that explains its parent. */
export function noteRow(model: Model, key: string, text: string, iconName: string): Row {
  const item = { label: labelText(text), tooltip: labelText(text, 2000), iconPath: icon(iconName) };
  return { model, data: undefined, key, item };
}

const clicks = new WeakMap<Services, DoubleClicks>();

/** One for a whole window, since a row of the next list can slide under the pointer too. */
export function clicksIn(services: Services): DoubleClicks {
  if (!clicks.has(services)) clicks.set(services, new DoubleClicks());
  return clicks.get(services)!;
}

/**
 * Registers an action of a row, which a double click does once. While VS Code redraws a list, it cannot say which row was
 * clicked.
 */
export function rowCommand<Target>(services: Services, id: string, run: (target: Target) => unknown): void {
  services.command(id, (target?: Target) => {
    if (!clicksIn(services).admit()) return undefined;
    if (target) return run(target);
    return services.notify('warning', 'The list changed as you clicked, so nothing was done. Try again.');
  });
}

/** Registers what a click on a row itself shows. It does not hold up the action that follows. */
export function showCommand<Args extends unknown[]>(
  services: Services,
  id: string,
  show: (...args: Args) => unknown,
): void {
  services.command(id, (...args: Args) => (clicksIn(services).isUnderWay ? undefined : show(...args)));
}

/** One of the model's lists as a tree. Each worktree has a row of its own to fold, as has each of several folders. */
export function createListView(services: Services, models: Models, options: ListViewOptions): void {
  const changed = new vscode.EventEmitter<void>();
  const view = vscode.window.createTreeView<Row>(options.id, {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (row) => row.item,
      getChildren: (parent) => finish(parent ? (parent.children?.() ?? []) : rootRows(models, options), parent),
    },
  });
  let hadRows = false;
  const refresh = (): void => {
    changed.fire();
    // A badge of zero is not drawn. Setting none at all leaves the old one showing in some versions.
    view.badge = options.badge?.(models.all);
    const hasRows = models.all.some((model) => model.lists[options.topic].length > 0);
    if (hasRows !== hadRows) void vscode.commands.executeCommand('setContext', `${options.id}.any`, hasRows);
    hadRows = hasRows;
  };
  const recall = (): void => {
    if (view.visible) for (const model of models.all) void model.recall();
  };
  models.on(topicsOf(options), refresh);
  services.own(
    view,
    changed,
    view.onDidChangeVisibility(recall),
    vscode.workspace.onDidChangeWorkspaceFolders(refresh),
  );
}

function topicsOf({ topic, also }: ListViewOptions): (keyof Lists)[] {
  return also ? [topic, also] : [topic];
}

function rootRows(models: Models, options: ListViewOptions): Row[] {
  const { rows } = options;
  const open = models.all.filter(({ connection }) => connection.worktree === undefined);
  const unfolded = open.length === 1 ? open : [];
  const groups = [...open, ...models.all.filter((model) => !open.includes(model))]
    .filter((model) => !unfolded.includes(model))
    .filter((model) => topicsOf(options).some((topic) => model.lists[topic].length > 0))
    .map((model) => ({
      model,
      data: undefined,
      key: model.connection.paths.id,
      item: {
        label: labelText(model.connection.name),
        tooltip: labelText(model.connection.paths.root, 2000),
        iconPath: icon(open.includes(model) ? 'root-folder' : 'git-branch'),
        collapsibleState: vscode.TreeItemCollapsibleState.Expanded,
      },
      children: () => rows(model),
    }));
  return [...unfolded.flatMap(rows), ...groups];
}

function finish(rows: Row[], parent: Row | undefined): Row[] {
  const shown = rows.slice(0, MAX_ROWS);
  const next = rows[MAX_ROWS];
  if (next) shown.push(noteRow(next.model, '\0more', `${rows.length - MAX_ROWS} more are not shown`, 'ellipsis'));
  for (const { item, key, children } of shown) {
    item.id = `${parent?.item.id ?? ''}/${JSON.stringify(key)}`;
    if (children) item.collapsibleState ??= vscode.TreeItemCollapsibleState.Collapsed;
  }
  return shown;
}
