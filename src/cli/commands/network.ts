import type { Command } from 'commander';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { feedback } from '../context';
import { contextOf, workspaceCommand } from '../program';
import { allowAdmin, type AdminFlags } from './allow-admin';
import { allowNewKeys, allowSecret, allowShown, type DotenvFlags } from './allow-dotenv';
import { allowFolders, type FolderFlags } from './allow-folders';
import { allowHostPort, type PortFlags } from './allow-port';
import { allowPush, type PushFlags } from './allow-push';

const USAGE =
  'Use `bulkhead allow example.com`, `bulkhead allow db.example.com:5432` or `bulkhead allow --preset npm`.';

interface AllowFlags extends AdminFlags, DotenvFlags, FolderFlags, PortFlags, PushFlags {
  preset?: string;
  session?: boolean;
  method?: string[];
  path?: string[];
}

/** Gathers a flag that is given several times. */
function listOf(separator?: string): (value: string, earlier?: string[]) => string[] {
  return (value, earlier = []) => [...earlier, ...(separator ? value.split(separator) : [value])];
}

export function addNetworkCommands(program: Command): void {
  workspaceCommand(program, 'allow [host]', 'let the sandbox reach a site (NAME or NAME:PORT), or a package registry')
    .option('--preset <name>', 'allow read-only use of npm, pip, conda, cargo, go, maven, apt, docker or git')
    .option('--method <methods>', 'allow only these HTTP methods, such as GET,HEAD', listOf(','))
    .option('--path <path>', 'allow only this path, such as /v1/** (can be repeated)', listOf())
    .option('--read <path>', 'let commands read a file or folder outside the project, less its secret files')
    .option('--write <folder>', 'let commands change another folder, such as ../lib, with review and undo')
    .option('--share <folder>', 'mount a folder of the project live, with no review or undo, as for a database')
    .option('--show <file>', 'let a hidden file, such as .env, into the sandbox as it is')
    .option('--secret <key>', "allow the site, and give it the real value of this key of the project's .env")
    .option('--new-keys', 'let the keys that commands add to a masked .env reach your file with no review')
    .option('--push <url>', 'let commands push to a repository over HTTPS, with the login that your git has')
    .option('--host-port <port>', 'let commands reach a service on your computer, such as a database')
    .option('--admin', 'let commands use sudo and install system packages, in the sandbox only')
    .option('--docker', 'give the sandbox a Docker engine of its own, on the gvisor or microvm tier')
    .option('--session', 'allow the site only until the sandbox stops')
    .action(async (target: string | undefined, flags: AllowFlags, command: Command) => {
      if (flags.show !== undefined) return allowShown(contextOf(command), flags, target);
      if (flags.secret !== undefined) return allowSecret(contextOf(command), flags, target);
      if (flags.newKeys) return allowNewKeys(contextOf(command), flags, target);
      if (flags.admin || flags.docker) return allowAdmin(contextOf(command), flags, target);
      if (flags.push !== undefined) return allowPush(contextOf(command), flags, target);
      if (flags.hostPort !== undefined) return allowHostPort(contextOf(command), flags, target);
      if (allowFolders(contextOf(command), flags, target)) return;
      const { client } = contextOf(command);
      const { preset, session, method: methods, path: paths } = flags;
      const isNarrow = methods !== undefined || paths !== undefined;
      if (preset !== undefined && target === undefined && !session && !isNarrow) {
        await client.call('network.allowPreset', { preset });
        return feedback.tell(
          `The ${preset} preset is allowed for this workspace and its worktrees. Run the command again.`,
        );
      }
      if (target === undefined || preset !== undefined) throw new BulkheadError('Name one site, or one preset.', USAGE);
      const named = (await import('../../policy/rules/host-patterns')).readHostPattern(target, 'allow');
      if ('problem' in named) throw new BulkheadError(`${printable(target, 255)} cannot be allowed.`, named.problem);
      const site = { host: named.host, port: named.port ?? 443, grant: session ? 'session' : 'always' } as const;
      if (isNarrow) await client.call('network.grant', { ...site, methods, paths });
      else await client.call('network.allow', site);
      const only = isNarrow ? `, only for ${[methods?.join(', '), paths?.join(', ')].filter(Boolean).join(' ')}` : '';
      feedback.tell(
        `${target} is allowed ${session ? 'until the sandbox stops' : 'for this workspace and its worktrees'}${only}.`,
      );
    });
}
