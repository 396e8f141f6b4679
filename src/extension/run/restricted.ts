import { StringDecoder } from 'node:string_decoder';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import * as vscode from 'vscode';
import { addressedTo } from '../../base/reader';
import { formatBytes, ownWords, printable } from '../../base/text';
import type { Connection } from '../workspace/connection';
import { userSetting } from '../environment';
import { withProgress } from '../ui/progress';
import type { Services } from '../services';

/** An output channel is a file, which a command must not be able to grow for ever. */
const MAX_OUTPUT_BYTES = 8 * 1024 * 1024;

/** VS Code opens no terminal in Restricted Mode unless the user trusts the folder, which a sandbox should not ask for. */
export function terminalsAllowed(): boolean {
  return vscode.workspace.isTrusted || userSetting('terminal.integrated.allowInUntrustedWorkspace') === true;
}

/** Runs commands with no terminal and no input, and shows what they print in an output channel. */
export class OutputRunner {
  private channel: vscode.OutputChannel | undefined;

  constructor(private readonly services: Services) {}

  async run(connection: Connection, line: string, cwd: string): Promise<void> {
    if (!this.channel) this.services.own((this.channel = vscode.window.createOutputChannel('Bulkhead Sandbox')));
    const { channel } = this;
    channel.show(true);
    channel.appendLine(`sandbox$ ${printable(line)}`);
    await connection.connect();
    const { status } = await withProgress(
      `Running in the sandbox: ${printable(line, 80)}`,
      ({ progress, signal }) => {
        const write = writer(channel);
        const handle = connection.client.run(
          { what: { line }, cwd, origin: 'editor', oneOutput: true },
          {
            stdout: write,
            stderr: write,
            tell: (text) => channel.append(ownWords(addressedTo('person', text))),
            progress,
          },
        );
        signal.addEventListener('abort', handle.abort);
        return handle.result;
      },
      { cancellable: true },
    );
    channel.appendLine(`Finished with status ${status}.\n`);
  }
}

function writer(channel: vscode.OutputChannel): (chunk: Buffer) => Promise<void> {
  const decoder = new StringDecoder();
  let written = 0;
  return (chunk) => {
    if (written < MAX_OUTPUT_BYTES) {
      const text = stripVTControlCharacters(decoder.write(chunk)).replace(/\r\n?/g, '\n');
      channel.append(text.replace(/[^\n\t]+/g, (part) => printable(part)));
      written += chunk.length;
      if (written >= MAX_OUTPUT_BYTES)
        channel.append(ownWords(`Output past ${formatBytes(MAX_OUTPUT_BYTES)} is not shown.`));
    }
    return nextTurn();
  };
}
