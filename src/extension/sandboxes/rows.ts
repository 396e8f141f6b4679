import * as vscode from 'vscode';
import { plural } from '../../base/text';
import type { SandboxEntry } from '../../upkeep/inventory';
import { wordDisk, wordFate } from '../../upkeep/words';
import { labelText, tooltipText } from '../ui/text';
import { icon } from '../views/list-view';
import { nameOfCheckout } from '../workspace/worktrees';
import type { Member } from './roster';

const MAX_COMMANDS = 5;

/** A sandbox, or a line below one. Plain data, so that a redraw can be left out when nothing differs. */
export interface SandboxRow {
  member: Member;
  item: vscode.TreeItem;
  children?: SandboxRow[];
}

export interface Facts {
  /** This window has the folder open. */
  isHere: boolean;
  questions: number;
}

export function sandboxRow(member: Member, { isHere, questions }: Facts): SandboxRow {
  const { id, root, entry } = member;
  const isMissing = entry !== undefined && entry.presence !== 'present';
  const isUp = entry !== undefined && entry.state !== 'stopped';
  const state = !entry ? 'no sandbox yet' : isMissing && !isUp ? 'folder gone' : entry.state;
  const description = [
    state,
    entry?.tier,
    entry?.clusters && labelText(entry.clusters.join(', '), 60),
    entry && wordDisk(entry),
  ]
    .filter(Boolean)
    .join(' · ');
  const children = (entry ? linesOf(entry, questions) : []).map(({ key, text, iconPath, command }) => ({
    member,
    item: {
      id: `${id} ${key}`,
      label: labelText(text),
      tooltip: labelText(text, 2000),
      iconPath,
      command: command && { command, title: text, arguments: [{ member: { id, root, branch: member.branch } }] },
    } as vscode.TreeItem,
  }));
  const traits = [!isHere && !isMissing && 'openable', entry?.held && 'holding', isUp && 'up', entry && 'stored'];
  return {
    member,
    children,
    item: {
      // A row that gains its first line would otherwise stay folded.
      id: `${id} ${children.length > 0}`,
      label: labelText(nameOfCheckout(member), 60),
      description,
      tooltip: tooltipText(nameOfCheckout(member), root, description, isHere && 'It is open in this window.'),
      iconPath: isUp ? icon('vm-running', 'charts.green') : icon(isMissing ? 'archive' : 'vm-outline'),
      contextValue: ['sandbox', ...traits].filter(Boolean).join(' '),
      collapsibleState: vscode.TreeItemCollapsibleState[children.length > 0 ? 'Expanded' : 'None'],
    },
  };
}

interface Line {
  key: string;
  text: string;
  iconPath: vscode.ThemeIcon;
  command?: string;
}

function linesOf(entry: SandboxEntry, questions: number): Line[] {
  const { commands, held, unlanded, presence } = entry;
  const warning = (name: string): vscode.ThemeIcon => icon(name, 'list.warningForeground');
  const more = commands.length - MAX_COMMANDS;
  const notes = presence === 'present' ? unlanded.map((work) => `Not in the project yet: ${work}`) : wordFate(entry);
  const lines: (Line | false)[] = [
    questions > 0 && {
      key: 'questions',
      text: `${plural(questions, 'question')} to answer`,
      iconPath: warning('question'),
      command: 'bulkhead.blocked.focus',
    },
    held > 0 && {
      key: 'held',
      text: `${plural(held, 'change')} to review`,
      iconPath: warning('diff'),
      command: 'bulkhead.reviewSandbox',
    },
    ...commands.slice(0, MAX_COMMANDS).map((text, at) => ({ key: `command ${at}`, text, iconPath: icon('terminal') })),
    more > 0 && { key: 'more', text: `and ${more} more`, iconPath: icon('ellipsis') },
    // The row itself has said that the folder is gone.
    ...notes
      .slice(presence === 'gone' ? 1 : 0)
      .map((text, at) => ({ key: `note ${at}`, text, iconPath: icon('info') })),
  ];
  return lines.filter((line) => line !== false);
}
