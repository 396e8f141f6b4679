import * as vscode from 'vscode';
import { runCaptured } from '../agents/tools/captured-run';
import { BUILD } from '../base/build';
import { BulkheadError } from '../base/errors';
import { realFolder } from '../base/paths';
import { abortSignalOf } from './agents/tools';
import type { BulkheadApi, SandboxEvent } from './api-types';
import type { Connection } from './workspace/connection';
import type { Services } from './services';

const DEFAULT_OUTPUT_BYTES = 1024 * 1024;

export function createApi(services: Services): BulkheadApi {
  const { workspaces } = services;
  const events = new vscode.EventEmitter<SandboxEvent>();
  services.own(events);
  workspaces.each((connection) => [
    connection.on('events', (batch) => {
      if (connection.worktree !== undefined) return;
      for (const event of batch.events) events.fire({ ...event, workspace: connection.paths.root });
    }),
  ]);

  const connectionAt = (path: string | undefined): Connection => {
    const connection = path === undefined ? workspaces.require() : workspaces.containing(vscode.Uri.file(path));
    if (connection) return connection;
    throw new BulkheadError(`${path} is outside the folders that are open.`, 'Name a folder of this window.');
  };

  return {
    apiVersion: 1,
    version: BUILD.version,
    onEvent: events.event,

    async run(command, { cwd, env, token, maxOutputBytes: maxBytes = DEFAULT_OUTPUT_BYTES } = {}) {
      const connection = connectionAt(cwd);
      await connection.connect();
      const what = typeof command === 'string' ? { line: command } : { argv: [...command] };
      const request = { what, cwd: realFolder(cwd ?? connection.folder.uri.fsPath), env, origin: 'api' };
      const { status, stdout, stderr } = await runCaptured(connection.client, request, {
        maxBytes,
        signal: token && abortSignalOf(token),
      });
      if (status === undefined) throw new vscode.CancellationError();
      return {
        status,
        stdout: String(stdout),
        stderr: String(stderr),
        truncated: stdout.truncated || stderr.truncated,
      };
    },

    status(folder) {
      const { paths, status } = connectionAt(folder);
      const { state = 'off', summary = '' } = services.protection ?? {};
      return {
        workspace: paths.root,
        state: status?.state ?? 'stopped',
        tier: status?.sandbox?.tier,
        commands: status?.commands.map(({ line }) => line) ?? [],
        protection: { state, summary },
      };
    },
  };
}
