// An agent can run the editor's commands, so each of these changes nothing until the user answers a dialog.
import { join, relative } from 'node:path';
import * as vscode from 'vscode';
import { AGENTS } from '../../agents/catalog';
import { clineNotes } from '../../agents/catalog/cline';
import { connectAgent, connectionPlan } from '../../agents/connect';
import { STATE_WORDS } from '../../agents/coverage';
import { AGENT_NAMES, ROUTES, type AgentName, type Route } from '../../agents/names';
import { installRuntime } from '../../agents/runtime';
import { applyPlan, replacedBy, undoPlan, type SettingsPlan } from '../../agents/settings/store';
import { bulkheadHome, isWithin, userHome } from '../../base/paths';
import { plural, printable } from '../../base/text';
import type { Services } from '../services';
import type { CoverageRow } from './coverage-view';
import type { CoverageMonitor } from './monitor';
import {
  assertSaved,
  editorPlan,
  editorRecords,
  protectsTasks,
  rereadSettings,
  tookEffect,
  type EditorPurpose,
} from './settings';
import { agentOf, terminalsOutside } from './terminals';

type Target = AgentName | EditorPurpose;

const TARGETS: Target[] = ['vscode', ...AGENT_NAMES, 'cline'];
const isEditors = (target: Target): target is EditorPurpose => target === 'vscode' || target === 'cline';
const titleOf = (target: Target): string =>
  isEditors(target) ? { vscode: "VS Code's agent and tasks", cline: 'Cline' }[target] : AGENTS[target].title;

/** VS Code cuts a notification off after one line unless it has a button. */
const SHOW_COVERAGE = { 'Show What Is Protected': () => vscode.commands.executeCommand('bulkhead.coverage.focus') };

const IN_SANDBOX = 'will run its commands in the sandbox, away from your keys, and with only the sites that you allow.';

async function confirm(question: string, button: string, ...paragraphs: (string | false)[]): Promise<boolean> {
  const detail = paragraphs.filter(Boolean).join('\n\n');
  return (await vscode.window.showWarningMessage(question, { modal: true, detail }, button)) === button;
}

/** In words. docs/agents.md and `bulkhead connect --dry-run` have the settings themselves. */
function changesText(plan: SettingsPlan): string {
  const replaced = replacedBy(plan);
  return printable(
    `Bulkhead changes ${shortPath(plan.file)}` +
      (replaced.length > 0 ? `, and replaces your own ${replaced.join(' and ')}` : '') +
      '. Stop Protecting puts it back as it was.',
  );
}

function shortPath(file: string): string {
  const home = userHome();
  return isWithin(home, file) ? join('~', relative(home, file)) : file;
}

export class Connector {
  constructor(
    private readonly services: Services,
    private readonly monitor: CoverageMonitor,
  ) {}

  /** `argument` is a route's name or a row of the Coverage view. With neither, the user picks. */
  async connect(argument?: unknown): Promise<void> {
    const target =
      targetOf(argument) ?? (await this.pick(TARGETS, 'Which agent should run its commands in the sandbox?'));
    if (!target) return;
    this.services.workspaces.require();
    await (isEditors(target) ? this.protect(target) : this.connectAgent(target)).finally(() => this.monitor.refresh());
  }

  async disconnect(argument?: unknown): Promise<void> {
    this.monitor.refresh();
    const connected = TARGETS.filter((each) => this.monitor.isConnected(each));
    const named = targetOf(argument);
    if (named ? !connected.includes(named) : connected.length === 0) {
      return this.services.notify(
        'info',
        named ? `Protection is already off for ${titleOf(named)}.` : 'No agent is protected.',
      );
    }
    const target = named ?? (await this.pick(connected, 'Stop protecting which agent?'));
    if (!target) return;
    const plans = isEditors(target)
      ? editorRecords(this.services.context, target)
      : [connectionPlan(target, process.env)];
    const agreed = await confirm(
      `Stop protecting ${titleOf(target)}?`,
      'Stop Protecting',
      'Commands will run outside the sandbox again, with your files, keys and network.',
      `Bulkhead puts ${plans.map(({ file }) => printable(shortPath(file))).join(' and ')} back as it was.`,
    );
    if (!agreed) return;
    for (const { file } of plans) assertSaved(file);
    for (const plan of plans) {
      undoPlan(bulkheadHome(), plan);
      if (isEditors(target)) await rereadSettings(plan.file);
    }
    this.monitor.refresh();
    const when = isEditors(target) ? 'New terminals open' : 'Once it restarts, its commands run';
    this.services.notify('info', `Stopped protecting ${titleOf(target)}. ${when} outside the sandbox.`, SHOW_COVERAGE);
  }

  closeTerminalsOutside(): void {
    for (const terminal of vscode.window.terminals) {
      const owner = agentOf(terminal);
      if (owner && terminalsOutside(owner).includes(terminal)) terminal.dispose();
    }
  }

  private async protect(purpose: EditorPurpose): Promise<void> {
    const plan = await editorPlan(this.services.context, purpose);
    const open = terminalsOutside(purpose).length;
    const agreed = await confirm(
      purpose === 'vscode' ? "Protect VS Code's agent?" : 'Protect Cline?',
      'Protect',
      `${purpose === 'vscode' ? "VS Code's agent" : 'Cline'} ${IN_SANDBOX}`,
      purpose === 'cline' &&
        'Cline uses the default terminal, so your own new terminals open in the sandbox too, unless you pick another profile.',
      ...(purpose === 'cline' ? clineNotes(process.env) : []),
      purpose === 'vscode' &&
        protectsTasks() &&
        'Shell tasks and debug terminals go in too, since an agent can start them. The setting "Protect Tasks" turns that off. Your own terminals stay outside.',
      open > 0 && `This closes ${plural(open, 'agent terminal')} that would stay outside.`,
      changesText(plan),
    );
    if (!agreed) return;
    assertSaved(plan.file);
    installRuntime(bulkheadHome());
    applyPlan(bulkheadHome(), plan);
    const isRead = await tookEffect(plan);
    for (const terminal of terminalsOutside(purpose)) terminal.dispose();
    this.monitor.refresh();
    if (isRead) {
      return this.announce(
        `Protection is set up for ${titleOf(purpose)}. Ask the agent to run a command, and the status bar will say "agent protected".`,
      );
    }
    this.services.notify('warning', 'VS Code has not read the new settings, so nothing is protected yet.', {
      'Reload Window': () => vscode.commands.executeCommand('workbench.action.reloadWindow'),
    });
  }

  private announce(text: string): void {
    const others = this.monitor.coverage.filter(({ route, connected }) => route && route !== 'tasks' && !connected);
    if (others.length === 0) return this.services.notify('info', text, SHOW_COVERAGE);
    this.services.notify('info', `${text} Not protected yet: ${others.map(({ title }) => title).join(', ')}.`, {
      'Protect Another Agent': () => this.connect(),
    });
  }

  private async connectAgent(agent: AgentName): Promise<void> {
    const { title, afterwards } = AGENTS[agent];
    const plan = connectionPlan(agent, process.env);
    if (!(await confirm(`Protect ${title}?`, 'Protect', `${title} ${IN_SANDBOX}`, ...afterwards, changesText(plan))))
      return;
    assertSaved(plan.file);
    connectAgent(agent, process.env);
    this.monitor.refresh();
    const notes = this.monitor.coverage.find(({ route }) => route === agent)?.notes ?? [];
    this.services.notify(
      'info',
      [`Protection is set up for ${title}.`, ...afterwards, ...notes].join(' '),
      SHOW_COVERAGE,
    );
  }

  private async pick(targets: Target[], placeHolder: string): Promise<Target | undefined> {
    const items = targets.map((target) => {
      const found = this.monitor.coverage.find(({ route }) => route === target);
      return {
        target,
        label: titleOf(target),
        description: found ? STATE_WORDS[found.state] : 'not found on this computer',
      };
    });
    return (await vscode.window.showQuickPick(items, { placeHolder }))?.target;
  }
}

function targetOf(argument: unknown): Target | undefined {
  const name = typeof argument === 'string' ? argument : (argument as CoverageRow | undefined)?.route;
  const route: Route | undefined = ROUTES.find((known) => known === name);
  return route && (TARGETS.find((target) => target === route) ?? 'vscode');
}
