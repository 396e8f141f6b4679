import { existsSync } from 'node:fs';
import * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import { plural } from '../../base/text';
import type { ChangeKind, HeldChange } from '../../control/api/files';
import { confirm, shortList } from '../ui/confirm';
import { Connection } from '../workspace/connection';
import type { Model, Models } from '../workspace/model';
import { inWorkspace } from '../workspace/workspaces';
import type { Services } from '../services';
import { countsOf } from '../status/summary';
import { labelText, tooltipText } from '../ui/text';
import { changeIcon } from './change-icon';
import { wordApply, wordDiscard } from './change-words';
import { closeHeldDiffs, openHeldDiff, readDiffUri, reviewedIn } from './diff';
import { createListView, icon, noteRow, rowCommand, showCommand, type Row } from './list-view';

/** More files than this with one reason, as in a mass deletion, fold into one row. */
const GROUP_FROM = 8;

const AS_LISTED: Record<ChangeKind, string> = { added: ' (new)', modified: '', deleted: '' };

type Held = Pick<HeldChange, 'path' | 'version' | 'change' | 'stays'>;
type Target = Row<HeldChange[]> | vscode.Uri;

export function activateChangesView(services: Services, models: Models): void {
  createListView(services, models, { id: 'bulkhead.changes', topic: 'held', rows, badge });

  const resolve = (target: Target): { model: Model; changes: Held[] } => {
    if (!(target instanceof vscode.Uri)) return { model: target.model, changes: target.data };
    const side = readDiffUri(services, target);
    if (!('version' in side)) throw new BulkheadError('That is not a held change.', 'Pick one in the Changes view.');
    // Another version of the path may have been opened since, but this is the one on screen.
    reviewedIn(side.connection).set(side.path, side.version);
    return { model: models.of(side.connection), changes: [side] };
  };
  const everything = async (argument: unknown): Promise<{ model: Model; changes: Held[] } | undefined> => {
    const { workspaces } = services;
    const holding = models.all.flatMap(({ lists, connection }) => (lists.held.length > 0 ? connection : []));
    const isNamed = argument instanceof Connection || argument instanceof vscode.Uri;
    const connection = await (isNamed || holding.length === 0
      ? workspaces.choose(argument)
      : workspaces.chooseAmong(holding));
    if (!connection) return undefined;
    const changes = await connection.client.call('files.held');
    if (changes.length > 0) return { model: models.of(connection), changes };
    services.notify('info', 'No changes are held for review.');
    return undefined;
  };
  const settled = async (model: Model, paths: string[]): Promise<void> => {
    for (const path of paths) reviewedIn(model.connection).delete(path);
    await closeHeldDiffs(model.connection, paths);
  };

  // `named` says that the user picked this one path. "All" may have come to mean something else since they looked.
  const apply = async (model: Model, changes: Held[], named: boolean): Promise<void> => {
    const { root } = model.connection.paths;
    if (!existsSync(root))
      throw new BulkheadError(`${root} no longer exists.`, 'Put the folder back, and apply again.');
    const paths = changes.map(({ path }) => path);
    const reviewed = reviewedIn(model.connection);
    const unopened = paths.filter((path) => !reviewed.has(path));
    const { question, effect, button } = wordApply(changes);
    const lines = [
      effect,
      '',
      `You have not opened ${unopened.length === paths.length ? 'these' : `${unopened.length} of them`}:`,
      ...shortList(unopened),
    ];
    if (!named && unopened.length > 0 && !(await confirm(inWorkspace(model.connection, question), lines, button)))
      return;
    const versions = Object.fromEntries(changes.map(({ path, version }) => [path, reviewed.get(path) ?? version]));
    const remarks: string[] = [];
    const client = model.connection.clientTelling((text) => remarks.push(text));
    try {
      await settled(model, (await client.call('files.apply', { paths, versions })).paths);
    } finally {
      // Such as that the user's own edit was replaced.
      if (remarks.length > 0) {
        services.notify('warning', shortList(remarks).join(' '), {
          'Show History': () => vscode.commands.executeCommand('bulkhead.history.focus'),
        });
      }
    }
  };
  const discard = async (model: Model, shown: Held[]): Promise<void> => {
    const { client } = model.connection;
    const held = new Map((await client.call('files.held')).map((change) => [change.path, change]));
    const changes = shown.flatMap(({ path }) => held.get(path) ?? []);
    if (changes.length === 0)
      return services.notify('info', 'That is no longer held. It was dealt with in the meantime.');
    const reviewed = reviewedIn(model.connection);
    const newer = changes.filter(({ path, version }) => (reviewed.get(path) ?? version) !== version);
    const warning = ({ path }: Held): string =>
      `The sandbox changed ${path} again after you opened it. That newer version, which you have not seen, will be lost.`;
    const { question, effect, button } = wordDiscard(changes);
    const listed = changes.map(({ path, change }) => `${path}${AS_LISTED[change]}`);
    const lines = [...shortList(newer.map(warning)), effect, '', ...shortList(listed)];
    if (!(await confirm(inWorkspace(model.connection, question), lines, button))) return;
    const paths = changes.map(({ path }) => path);
    const versions = Object.fromEntries(changes.map(({ path, version }) => [path, version]));
    await settled(model, (await client.call('files.discard', { paths, versions })).paths);
  };

  // One action has several commands, so that each button can name its effect on that kind of change.
  const actions = [
    { act: apply, one: ['applyChange', 'deleteFiles'], all: ['applyAllChanges'] },
    { act: discard, one: ['discardChange', 'keepVersion', 'keepFiles'], all: ['discardAllChanges', 'keepAllFiles'] },
  ];
  for (const { act, one, all } of actions) {
    for (const name of one) {
      rowCommand(services, `bulkhead.${name}`, (target: Target) => {
        const { model, changes } = resolve(target);
        return act(model, changes, changes.length === 1);
      });
    }
    for (const name of all) {
      services.command(`bulkhead.${name}`, async (argument?: unknown) => {
        const found = await everything(argument);
        if (found) await act(found.model, found.changes, false);
      });
    }
  }
  showCommand(services, 'bulkhead.openChange', (model: Model, path: string) => openHeldDiff(model.connection, path));
}

function badge(models: Model[]): vscode.ViewBadge {
  const value = countsOf(models).held;
  return { value, tooltip: plural(value, 'held change') };
}

function rows(model: Model): Row[] {
  const byReason = new Map<string, HeldChange[]>();
  for (const change of model.lists.held) {
    const group = byReason.get(change.reason);
    if (group) group.push(change);
    else byReason.set(change.reason, [change]);
  }
  return [...byReason].flatMap(([reason, changes]) =>
    changes.length > GROUP_FROM ? [groupRow(model, reason, changes)] : changes.map((change) => fileRow(model, change)),
  );
}

/** Chooses a row's buttons. A mixed group has files of the user's own in it. */
function contextOf(changes: HeldChange[]): string {
  if (changes.every(({ stays }) => stays)) return 'held stays';
  const kind = (['added', 'deleted'] as const).find((each) => changes.every(({ change }) => change === each));
  return `held ${kind ?? 'modified'}`;
}

function groupRow(model: Model, reason: string, changes: HeldChange[]): Row<HeldChange[]> {
  const isDeletion = changes.every(({ change }) => change === 'deleted');
  return {
    model,
    data: changes,
    key: `reason ${reason}`,
    item: {
      label: labelText(reason),
      description: `${changes.length.toLocaleString('en-US')} held`,
      tooltip: tooltipText(reason, changes[0]?.command),
      iconPath: icon('files', 'list.warningForeground'),
      contextValue: contextOf(changes),
      collapsibleState: isDeletion ? vscode.TreeItemCollapsibleState.Expanded : undefined,
    },
    children: () => [
      ...(isDeletion ? answerRows(model, changes) : []),
      ...changes.map((change) => fileRow(model, change)),
    ],
  };
}

/** A row's own buttons are icons that show only under the pointer. After a mass deletion, the way out is in words. */
function answerRows(model: Model, data: HeldChange[]): Row[] {
  const answers = [
    { command: 'bulkhead.keepFiles', title: wordDiscard(data).button, iconName: 'discard' },
    { command: 'bulkhead.deleteFiles', title: wordApply(data).button, iconName: 'trash' },
  ];
  return answers.map(({ command, title, iconName }) => {
    const row = noteRow(model, command, `${title}…`, iconName);
    row.item.command = { command, title, arguments: [{ model, data }] };
    return row;
  });
}

function fileRow(model: Model, held: HeldChange): Row<HeldChange[]> {
  return {
    model,
    data: [held],
    key: `path ${held.path}`,
    item: {
      label: labelText(held.path),
      description: labelText(held.reason),
      tooltip: tooltipText(`${held.path} (${held.change})`, held.reason, held.command && `By: ${held.command}`),
      iconPath: changeIcon(held.change),
      contextValue: contextOf([held]),
      command: { command: 'bulkhead.openChange', title: 'Show Difference', arguments: [model, held.path] },
    },
  };
}
