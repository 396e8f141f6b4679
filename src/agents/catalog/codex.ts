import { join } from 'node:path';
import { parse } from 'smol-toml';
import { BulkheadError } from '../../base/errors';
import { readFileIfPresent } from '../../base/state-file';
import { hookCommand, type Launchers } from '../launchers';
import type { Change } from '../settings/changes';
import { readSettings } from '../settings/store';
import { dig, type Agent } from './agent';

function readConfig(file: string): unknown {
  try {
    return parse(readFileIfPresent(file)?.toString() ?? '');
  } catch {
    throw new BulkheadError(`Bulkhead cannot read ${file}.`, 'Correct the file.');
  }
}

function entryFor(matcher: string, launchers: Launchers): Change {
  const hooks = [{ type: 'command', command: hookCommand(launchers, 'codex'), timeout: 60 }];
  return { how: 'append', path: ['hooks', 'PreToolUse'], value: { matcher, hooks } };
}

export const codex: Agent = {
  title: 'Codex',
  programs: ['codex'],
  extensions: ['openai.chatgpt'],
  bypassFlags:
    /\s(--yolo|--full-auto|--dangerously-bypass-approvals-and-sandbox|(-a|--ask-for-approval)[= ]never)(?=\s|$)/,
  settingsFile: 'hooks.json',
  plainJson: { skipsBom: false },
  // Codex skips a hook whose entry has changed until it is trusted again, so a further tool gets an entry of its own.
  changes: (launchers) => [
    entryFor('Bash|apply_patch', launchers),
    { ...entryFor('view_image', launchers), optional: true },
  ],
  afterwards: [
    'Start Codex, type /hooks and trust the two new hooks. Until you do, Codex skips them and runs commands outside.',
    "Codex's own sandbox keeps commands from reaching Bulkhead's. Once they are trusted, start Codex with " +
      '`--sandbox danger-full-access`.',
  ],
  gaps: ['MCP servers', 'web search'],

  inspect({ folder, root, launchers }) {
    const user = readConfig(join(folder, 'config.toml'));
    const layers = [readConfig(join(root, '.codex', 'config.toml')), user];
    const decided = (...keys: string[]): unknown =>
      layers.map((layer) => dig(layer, ...keys)).find((value) => value !== undefined);

    const file = join(folder, 'hooks.json');
    const index = [dig(readSettings(file), 'hooks', 'PreToolUse')]
      .flat()
      .findIndex((group) => dig(group, 'hooks', '0', 'command') === hookCommand(launchers, 'codex'));
    const state = dig(user, 'hooks', 'state', `${file}:pre_tool_use:${index}:0`);

    let obstacle: string | undefined;
    if ((decided('features', 'hooks') ?? decided('features', 'codex_hooks')) === false) {
      obstacle = 'Hooks are turned off in its config.toml.';
    } else if (dig(state, 'enabled') === false)
      obstacle = "Bulkhead's hook is disabled. Type /hooks in Codex to enable it.";
    else if (!dig(state, 'trusted_hash'))
      obstacle = "Codex skips Bulkhead's hook until you type /hooks there and trust it.";
    return {
      obstacle,
      skipsApprovals: decided('approval_policy') === 'never' ? 'approval_policy is never' : undefined,
    };
  },
};
