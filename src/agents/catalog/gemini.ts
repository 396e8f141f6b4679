import { dirname, join } from 'node:path';
import { isWithin } from '../../base/paths';
import { hookCommand } from '../launchers';
import { readSettings } from '../settings/store';
import { dig, toolMatcher, type Agent } from './agent';

const HOOK_NAME = 'bulkhead';
const SYSTEM =
  process.platform === 'darwin'
    ? '/Library/Application Support/GeminiCli/settings.json'
    : '/etc/gemini-cli/settings.json';

/** The rule for the nearest folder decides. With none, Gemini CLI asks as it starts. */
function isDistrusted(folder: string, root: string): boolean {
  const [nearest] = Object.entries(readSettings(join(folder, 'trustedFolders.json')) ?? {})
    .filter(([path, level]) => isWithin(level === 'TRUST_PARENT' ? dirname(path) : path, root))
    .sort(([a], [b]) => b.length - a.length);
  return nearest?.[1] === 'DO_NOT_TRUST';
}

export const gemini: Agent = {
  title: 'Gemini CLI',
  programs: ['gemini'],
  extensions: ['google.gemini-cli-vscode-ide-companion'],
  bypassFlags: /\s(-y|--yolo|--approval-mode[= ]yolo)(?=\s|$)/,
  settingsFile: 'settings.json',
  changes: (launchers) => [
    {
      how: 'append',
      path: ['hooks', 'BeforeTool'],
      value: {
        matcher: `^(${toolMatcher('gemini')})$`,
        hooks: [{ name: HOOK_NAME, type: 'command', command: hookCommand(launchers, 'gemini'), timeout: 60_000 }],
      },
    },
    // A command can leave a `.env`, whose variables would load code into Gemini CLI and its shells on the host.
    { how: 'set', path: ['advanced', 'ignoreLocalEnv'], value: true },
  ],
  afterwards: [
    'Restart Gemini CLI: it reads its hooks as it starts.',
    'It runs no hooks in a folder that you have told it not to trust, so commands there run outside the sandbox.',
    "It no longer loads a project's .env, which a command could write. Keep its own variables in .gemini/.env.",
  ],
  gaps: [
    'MCP servers',
    'web fetch and search',
    'commands that you type after `!`',
    'a search or a glob that matches hidden files',
  ],

  inspect({ env, folder, root }) {
    // The first file that has a setting decides it.
    const layers = [
      env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || SYSTEM,
      join(root, '.gemini', 'settings.json'),
      join(folder, 'settings.json'),
    ].map((file) => ({ file, settings: readSettings(file) }));
    const switchedOff = (...keys: string[]): string | undefined => {
      const layer = layers.find(({ settings }) => dig(settings, ...keys) !== undefined);
      return dig(layer?.settings, ...keys) === false ? layer?.file : undefined;
    };
    const off =
      switchedOff('hooksConfig', 'enabled') ??
      layers.find(({ settings }) => [dig(settings, 'hooksConfig', 'disabled')].flat().includes(HOOK_NAME))?.file;
    const loadsEnv = switchedOff('advanced', 'ignoreLocalEnv');
    const allowsAll = layers.some(({ settings }) =>
      [dig(settings, 'tools', 'allowed')].flat().includes('run_shell_command'),
    );
    return {
      obstacle: isDistrusted(folder, root)
        ? 'It runs no hooks here, since it does not trust this folder.'
        : off
          ? `${off} turns Bulkhead's hook off.`
          : loadsEnv &&
            `${loadsEnv} lets it load the project's .env, through which a command can run code outside the sandbox.`,
      skipsApprovals: allowsAll ? 'tools.allowed has run_shell_command' : undefined,
    };
  },
};
