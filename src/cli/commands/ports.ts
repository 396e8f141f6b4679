import { basename } from 'node:path';
import type { Command } from 'commander';
import { settlesWithin } from '../../base/async';
import { BulkheadError } from '../../base/errors';
import { workspacePaths } from '../../base/paths';
import { checkoutsOf, repositoryOf } from '../../base/repository';
import { printable } from '../../base/text';
import type { Listener } from '../../control/api/ports';
import { SupervisorClient } from '../../control/client';
import { feedback, type CliContext } from '../context';
import { contextOf, workspaceCommand } from '../program';

const SIBLING_PATIENCE_MS = 10_000;

export function addPortCommands(program: Command): void {
  const ports = workspaceCommand(
    program,
    'ports',
    "list the servers that listen in the sandbox, and in other worktrees'",
  )
    .option('--json', "print this sandbox's as JSON")
    .action(async ({ json }: { json?: boolean }, command: Command) => {
      const context = contextOf(command);
      const listeners = await listenersOf(context.client);
      if (json) return void process.stdout.write(`${JSON.stringify(listeners)}\n`);
      const rows = await withSiblings(context, listeners);
      if (listeners.length === 0) feedback.tell('Nothing listens in the sandbox.');
      const width = Math.max(...rows.map(({ worktree }) => worktree.length));
      for (const { port, hostPort, process: owner, worktree } of rows) {
        const where = hostPort === undefined ? 'not published' : `127.0.0.1:${hostPort}`;
        process.stdout.write(
          `${String(port).padEnd(6)} ${where.padEnd(16)} ${worktree.padEnd(width)}${printable(owner, 100)}\n`,
        );
      }
      if (listeners.some(({ hostPort }) => hostPort === undefined))
        feedback.tell('`bulkhead ports publish PORT` opens one on your computer.');
    });

  workspaceCommand(
    ports,
    'publish <port>',
    'let programs on your computer reach a port, until the sandbox stops',
  ).action(async (port: string, _flags: unknown, command: Command) => {
    const { hostPort } = await contextOf(command).client.call('ports.publish', { port: portNamed(port) });
    process.stdout.write(`127.0.0.1:${hostPort}\n`);
  });

  workspaceCommand(ports, 'unpublish <port>', 'close a published port').action(
    (port: string, _flags: unknown, command: Command) =>
      contextOf(command).client.call('ports.unpublish', { port: portNamed(port) }),
  );
}

async function listenersOf(client: SupervisorClient): Promise<Listener[]> {
  return (await client.isRunning()) ? client.call('ports.list') : [];
}

/** Names each server's worktree, where the repository has several. */
async function withSiblings({ paths }: CliContext, own: Listener[]): Promise<(Listener & { worktree: string })[]> {
  const checkouts = checkoutsOf(repositoryOf(paths.root));
  if (checkouts.length < 2) return own.map((each) => ({ ...each, worktree: '' }));
  const lists = checkouts.map(async ({ root, branch }) => {
    const name = printable(branch ?? basename(root), 60);
    if (root === paths.root) return own.map((each) => ({ ...each, worktree: `${name} (here)  ` }));
    const asked = listenersOf(
      new SupervisorClient(workspacePaths(root, paths.home), () => ({ env: process.env })),
    ).catch(() => undefined);
    const listeners = (await settlesWithin(asked, SIBLING_PATIENCE_MS)) ? await asked : undefined;
    if (!listeners) feedback.tell(`The sandbox of ${name} does not answer, so its servers are not listed.`);
    return (listeners ?? []).map((each) => ({ ...each, worktree: `${name}  ` }));
  });
  return (await Promise.all(lists)).flat();
}

export function portNamed(text: string): number {
  if (/^\d{1,5}$/.test(text)) return Number(text);
  throw new BulkheadError(`"${printable(text, 40)}" is not a port.`, 'Name one from 1 to 65535.');
}
