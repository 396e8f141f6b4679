import type { Command } from 'commander';
import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { feedback } from '../context';
import { contextOf, workspaceCommand } from '../program';

export function addPortCommands(program: Command): void {
  const ports = workspaceCommand(program, 'ports', 'list the servers that listen in the sandbox')
    .option('--json', 'print them as JSON')
    .action(async ({ json }: { json?: boolean }, command: Command) => {
      const { client } = contextOf(command);
      const listeners = (await client.isRunning()) ? await client.call('ports.list') : [];
      if (json) return void process.stdout.write(`${JSON.stringify(listeners)}\n`);
      if (listeners.length === 0) return feedback.tell('Nothing listens in the sandbox.');
      for (const { port, hostPort, process: owner } of listeners) {
        const where = hostPort === undefined ? 'not published' : `127.0.0.1:${hostPort}`;
        process.stdout.write(`${String(port).padEnd(6)} ${where.padEnd(16)} ${printable(owner, 100)}\n`);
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

export function portNamed(text: string): number {
  if (/^\d{1,5}$/.test(text)) return Number(text);
  throw new BulkheadError(`"${printable(text, 40)}" is not a port.`, 'Name one from 1 to 65535.');
}
