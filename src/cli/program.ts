import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { destinationOf, realPath, workspacePaths } from '../base/paths';
import { cliContext, type CliContext, type GlobalFlags } from './context';

/** These read or delete only what Bulkhead stores, which outlasts the project. */
const NEED_NO_PROJECT = ['status', 'stop', 'disk', 'reset', 'changes', 'discard', 'history', 'events'];

/** Adds a command that takes `--workspace`, `--tier` and `--policy`. */
export function workspaceCommand(parent: Command, nameAndArguments: string, description: string): Command {
  return parent
    .command(nameAndArguments)
    .description(description)
    .option('--workspace <folder>', 'the project (default: the enclosing folder with a policy or a git root)')
    .option('--tier <tier>', 'process, container, gvisor or microvm')
    .option('--policy <file>', "a policy to use in place of the project's");
}

export function contextOf(command: Command): CliContext {
  const flags = command.optsWithGlobals<GlobalFlags>();
  const folder = flags.workspace ?? process.env.BULKHEAD_WORKSPACE ?? '.';
  return cliContext(flags, NEED_NO_PROJECT.includes(command.name()) ? goneWorkspace(folder) : undefined);
}

/** The deleted workspace that `folder` was in, if Bulkhead has state for one. */
function goneWorkspace(folder: string): string | undefined {
  for (let path = placeOf(folder); !existsSync(path); path = dirname(path))
    if (existsSync(workspacePaths(path).state)) return path;
  return undefined;
}

/** Where a path led or would lead, though it or the current folder is deleted. Only the shell still knows the latter. */
export function placeOf(path: string): string {
  return destinationOf(resolve(realPath('.') ?? process.env.PWD ?? '/', path));
}
