import { join } from 'node:path';
import { hookCommand } from '../launchers';
import { CURSOR_SANDBOX } from '../names';
import { readSettings } from '../settings/store';
import { dig, toolMatcher, type Agent } from './agent';

export const cursor: Agent = {
  title: 'Cursor',
  programs: ['cursor', 'cursor-agent'],
  sharedNames: ['agent'],
  extensions: [],
  bypassFlags: /\s(-f|--force|--yolo)(?=\s|$)/,
  settingsFile: 'hooks.json',
  changes: (launchers) => [
    { how: 'require', path: ['version'], value: 1 },
    {
      how: 'append',
      path: ['hooks', 'preToolUse'],
      value: {
        matcher: toolMatcher('cursor'),
        command: hookCommand(launchers, 'cursor'),
        failClosed: true,
        timeout: 60,
      },
    },
  ],
  afterwards: ['Restart Cursor, ask it to run a command, and check with `bulkhead coverage` that it was seen.'],
  gaps: ['MCP servers', 'web and browser tools', 'cloud agents', 'its index and searches, which can hold hidden files'],

  inspect({ folder, root }) {
    const unrestricted = dig(readSettings(join(folder, 'cli-config.json')), 'approvalMode') === 'unrestricted';
    const sandbox = [join(root, '.cursor'), folder]
      .map((each) => dig(readSettings(join(each, 'sandbox.json')), 'type'))
      .find((type) => type !== undefined);
    return {
      skipsApprovals: unrestricted ? 'approvalMode is unrestricted' : undefined,
      notes: sandbox === 'insecure_none' ? [] : [CURSOR_SANDBOX],
    };
  },
};
