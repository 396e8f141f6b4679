import { join } from 'node:path';
import { userHome } from '../../base/paths';
import { plural } from '../../base/text';
import { hookCommand } from '../launchers';
import { readSettings } from '../settings/store';
import { dig, toolMatcher, type Agent } from './agent';
import { managedLayers } from './claude-managed';

export const claudeCode: Agent = {
  title: 'Claude Code',
  programs: ['claude'],
  extensions: ['anthropic.claude-code'],
  bypassFlags: /\s(--dangerously-skip-permissions|--permission-mode[= ](bypassPermissions|auto))(?=\s|$)/,
  settingsFile: 'settings.json',
  plainJson: { skipsBom: true },
  changes: (launchers) => [
    { how: 'set', path: ['env', 'CLAUDE_CODE_SHELL_PREFIX'], value: launchers.claudePrefix },
    {
      how: 'append',
      path: ['hooks', 'PreToolUse'],
      value: {
        matcher: toolMatcher('claude-code'),
        // The hook is started through the prefix, so a missing prefix fails before it can give status 2.
        hooks: [{ type: 'command', command: hookCommand(launchers, 'claude-code'), timeout: 60, onFailure: 'block' }],
      },
    },
  ],
  afterwards: ['Restart Claude Code: a session that is already open keeps its old shell.'],
  gaps: [
    'WebFetch and WebSearch',
    'remote MCP servers',
    "what an organisation's console sets, which no file here shows",
    'hooks that are written with `args`',
    'a session that is started without your settings or hooks, as with --setting-sources, --bare or --safe-mode',
    'a search over a whole folder, which can match hidden files',
  ],

  inspect({ env, folder, root, launchers }) {
    // The first file that has a setting decides it.
    const own = [
      join(root, '.claude', 'settings.local.json'),
      join(root, '.claude', 'settings.json'),
      join(folder, 'settings.json'),
    ];
    const layers = [...managedLayers(), ...own.map((file) => ({ file, settings: readSettings(file) }))];
    const decided = (...keys: string[]): { file: string; value: unknown } | undefined =>
      layers
        .map(({ file, settings }) => ({ file, value: dig(settings, ...keys) }))
        .find(({ value }) => value !== undefined);

    const prefix = decided('env', 'CLAUDE_CODE_SHELL_PREFIX');
    const hooksOff = [decided('disableAllHooks'), decided('allowManagedHooksOnly')].find(
      (each) => each?.value === true,
    );
    const mode = decided('permissions', 'defaultMode')?.value;
    const allowsAll = layers.some(({ settings }) =>
      /"Bash(\(:?\*\))?"/.test(JSON.stringify(dig(settings, 'permissions', 'allow') ?? '')),
    );

    const state = readSettings(join(env.CLAUDE_CONFIG_DIR || userHome(env), '.claude.json'));
    const servers = [state, dig(state, 'projects', root), readSettings(join(root, '.mcp.json'))]
      .flatMap((holder) => Object.values(dig(holder, 'mcpServers') ?? {}))
      .filter((server) => dig(server, 'command') !== undefined && dig(server, 'command') !== launchers.cli);
    const hooks = layers
      .flatMap(({ settings }) => Object.values(dig(settings, 'hooks') ?? {}).flat())
      .flatMap((group) => dig(group, 'hooks') ?? [])
      .filter(
        (hook) =>
          dig(hook, 'type') === 'command' &&
          dig(hook, 'args') === undefined &&
          dig(hook, 'command') !== hookCommand(launchers, 'claude-code'),
      );

    return {
      obstacle:
        prefix && prefix.value !== launchers.claudePrefix
          ? `${prefix.file} sets another CLAUDE_CODE_SHELL_PREFIX.`
          : undefined,
      skipsApprovals:
        mode === 'bypassPermissions' || mode === 'auto'
          ? `permissions.defaultMode is ${mode}`
          : allowsAll
            ? 'permissions.allow has all of Bash'
            : undefined,
      notes: [
        hooksOff && `${hooksOff.file} turns hooks off, so its file tools are not guarded.`,
        decided('sandbox', 'enabled')?.value === true &&
          "Its own sandbox is on, and may keep commands from reaching Bulkhead's. Set sandbox.enabled to false.",
        hooks.length + servers.length > 0 &&
          `Its ${plural(hooks.length, 'hook')} and ${plural(servers.length, 'local MCP server')} run in the sandbox too. ` +
            "Give them their files, sites and secrets in the policy: a hook that can't start does not block anything. " +
            'A hook that is written with `args` stays outside the sandbox.',
      ].filter((note) => typeof note === 'string'),
    };
  },
};
