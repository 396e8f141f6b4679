import * as vscode from 'vscode';
import { clineNotes } from '../../agents/catalog/cline';
import type { RouteFacts } from '../../agents/coverage';
import { launchersIn } from '../../agents/launchers';
import { bulkheadHome } from '../../base/paths';
import { plural } from '../../base/text';
import { editorRecords, hasSetting, PROFILE_NAME, protectsTasks, SETTING, type EditorPurpose } from './settings';
import { terminalsOutside } from './terminals';

const CLINE_EXTENSION = 'saoudrizwan.claude-dev';
const COPILOT_EXTENSION = 'github.copilot-chat';

/** Variables that load code into the shim, which runs on the host, or that choose its workspace. */
export const STEERS_SHIM =
  /^(LD_|DYLD_|BULKHEAD_|BASH_(ENV$|FUNC_)|SHELLOPTS$|OPENSSL_(CONF|MODULES|ENGINES)$|GCONV_PATH$)/;

const setting = <T>(name: string): T | undefined => vscode.workspace.getConfiguration().get<T>(name);

function wrongValue(name: string, what: string): string {
  const inWorkspace = vscode.workspace.getConfiguration().inspect(name)?.workspaceValue !== undefined;
  return inWorkspace
    ? `This workspace's settings ${what} (${name}).`
    : `Your settings ${what} (${name}). Run "Protect Agent Terminals" again.`;
}

/** Why a terminal profile does not lead to the shim, judged by the values that VS Code will use. */
function profileFault(name: string, shim: string, whose: string, key?: string): string | undefined {
  const value = setting<Record<string, unknown> | null>(name);
  const profile = (key ? value?.[key] : value) as { path?: unknown; args?: string[]; env?: object } | undefined;
  if (profile?.path !== shim) return wrongValue(name, `point ${whose} at another shell`);
  if (profile.args?.length || profile.env) return wrongValue(name, `give ${whose} arguments or variables`);
  const variables = vscode.workspace.getConfiguration().inspect<object>(SETTING.terminalEnv)?.workspaceValue ?? {};
  const steering = Object.keys(variables).find((variable) => STEERS_SHIM.test(variable));
  return (
    steering &&
    wrongValue(SETTING.terminalEnv, `set ${steering} for Bulkhead's launcher, which runs outside the sandbox`)
  );
}

export function taskProfileFault(): string | undefined {
  return profileFault(SETTING.tasks, launchersIn(bulkheadHome()).bash('tasks'), 'tasks');
}

function terminalFault(purpose: EditorPurpose): string | undefined {
  const { length } = terminalsOutside(purpose);
  return length > 0
    ? `It has ${plural(length, 'terminal')} open outside the sandbox. Run "Close Unprotected Agent Terminals".`
    : undefined;
}

function agentFault(shim: string): string | undefined {
  if (!hasSetting(SETTING.agentTerminal) && vscode.extensions.getExtension(COPILOT_EXTENSION)) {
    return `This VS Code has no setting for the agent's terminal (${SETTING.agentTerminal}). Update it to 1.105 or later.`;
  }
  return profileFault(SETTING.agentTerminal, shim, "the agent's terminal") ?? terminalFault('vscode');
}

function chatSkipsApprovals(): string | undefined {
  const level = setting<string>('chat.permissions.default');
  if (level === 'autoApprove' || level === 'autopilot') return `chat.permissions.default is ${level}`;
  const rules = setting<Record<string, unknown>>('chat.tools.terminal.autoApprove') ?? {};
  if (Object.entries(rules).some(([rule, value]) => /^\/\^?\.[*+]?\$?\/\w*$/.test(rule) && value)) {
    return 'chat.tools.terminal.autoApprove matches every command';
  }
  const name = ['chat.tools.global.autoApprove', 'chat.tools.autoApprove'].find((each) => setting(each) === true);
  return name && `${name} is on`;
}

/** The facts about each of the editor's own routes. */
export function editorRoutes(context: vscode.ExtensionContext): RouteFacts[] {
  const { bash } = launchersIn(bulkheadHome());
  const [[own], [cline]] = [editorRecords(context, 'vscode'), editorRecords(context, 'cline')];
  const protection = { connected: own !== undefined, since: own?.time };
  const nested = [true, 'on'].includes(setting('chat.agent.sandbox.enabled') ?? false);

  const routes: (RouteFacts | false)[] = [
    {
      ...protection,
      route: 'vscode',
      title: "VS Code's agent",
      obstacle: agentFault(bash('vscode')),
      skipsApprovals: chatSkipsApprovals(),
      notes: nested
        ? ["VS Code's own sandbox (chat.agent.sandbox.enabled) cannot start inside Bulkhead's. Turn it off."]
        : [],
      gaps: ['its file, web and notebook tools', 'tests that it runs through the Testing view', 'MCP servers'],
    },
    hasSetting(SETTING.agentHostTool) && {
      ...protection,
      route: 'agent-host',
      title: 'Agent Host',
      obstacle:
        setting(SETTING.agentHostTool) === true
          ? profileFault(SETTING.agentHostProfile, bash('agent-host'), "Agent Host's terminal")
          : wrongValue(SETTING.agentHostTool, 'let Agent Host use a shell of its own'),
      skipsApprovals: chatSkipsApprovals(),
      gaps: [
        'its file and web tools',
        'MCP servers',
        "the system shell, which it falls back to if Bulkhead's launcher is missing",
      ],
    },
    {
      ...protection,
      connected: protection.connected && protectsTasks(),
      route: 'tasks',
      title: 'Tasks',
      obstacle: taskProfileFault(),
      gaps: ['process tasks', 'tasks that name their own shell', 'tasks that an extension runs by itself'],
    },
    (cline !== undefined || vscode.extensions.getExtension(CLINE_EXTENSION) !== undefined) && {
      connected: cline !== undefined,
      since: cline?.time,
      route: 'cline',
      title: 'Cline',
      notes: clineNotes(process.env),
      obstacle:
        setting(SETTING.defaultProfile) === PROFILE_NAME
          ? (profileFault(SETTING.profiles, bash(), "Cline's terminal", PROFILE_NAME) ?? terminalFault('cline'))
          : wrongValue(SETTING.defaultProfile, 'choose another default terminal'),
      gaps: ['its file and browser tools', 'its background execution mode', 'MCP servers'],
    },
  ];
  return routes.filter((route) => route !== false);
}
