import type { Command } from 'commander';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { feedback } from '../context';
import { contextOf, workspaceCommand } from '../program';

const USAGE =
  'Use `bulkhead allow example.com`, `bulkhead allow db.example.com:5432` or `bulkhead allow --preset npm`.';

export function addNetworkCommands(program: Command): void {
  workspaceCommand(program, 'allow [host]', 'let the sandbox reach a site (NAME or NAME:PORT), or a package registry')
    .option('--preset <name>', 'allow read-only use of npm, pip, cargo, go, maven, apt or git')
    .option('--session', 'allow the site only until the sandbox stops')
    .action(async (target: string | undefined, flags: { preset?: string; session?: boolean }, command: Command) => {
      const { client } = contextOf(command);
      const { preset, session } = flags;
      if (preset !== undefined && target === undefined && !session) {
        await client.call('network.allowPreset', { preset });
        return feedback.tell(`The ${preset} preset is allowed for this workspace. Run the command again.`);
      }
      if (target === undefined || preset !== undefined) throw new BulkheadError('Name one site, or one preset.', USAGE);
      const named = (await import('../../policy/rules/host-patterns')).readHostPattern(target, 'allow');
      if ('problem' in named) throw new BulkheadError(`${printable(target, 255)} cannot be allowed.`, named.problem);
      await client.call('network.allow', {
        host: named.host,
        port: named.port ?? 443,
        grant: session ? 'session' : 'always',
      });
      feedback.tell(`${target} is allowed ${session ? 'until the sandbox stops' : 'for this workspace'}.`);
    });
}
