// The program in the editor's terminals. It is a process of its own, so output never passes through the
// extension host, and a window reload does not end the command.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { distFile } from '../../base/build';
import { NOT_RUN_STATUS } from '../../base/errors';
import { printable } from '../../base/text';
import { runAttached } from '../../cli/attach';
import { cliContext, reportFailure, setReader } from '../../cli/context';
import { exitWhenFlushed, output } from '../../cli/outputs';
import type { RunRequest } from '../../control/api/core';
import { requestFile } from './request';

async function run(workspace: string, request: RunRequest): Promise<number> {
  try {
    return (await runAttached(cliContext({ workspace }).client, request)).status;
  } catch (error) {
    return reportFailure(error);
  }
}

function say(text: string): void {
  output('stdout').write(`\x1b[2m${text}\x1b[0m\r\n`);
}

async function waitForKey(text: string): Promise<void> {
  say(`\r\n${text} Press any key to close this terminal.`);
  process.removeAllListeners('SIGHUP').removeAllListeners('SIGTERM');
  const { stdin } = process;
  if (!stdin.isTTY) return;
  // The finished command's connection pauses the input as it closes, which may be after this point.
  stdin.setRawMode(true).on('pause', () => stdin.resume());
  await once(stdin.resume(), 'data');
}

async function runShell(workspace: string, cwd: string): Promise<void> {
  const status = await run(workspace, { what: { shell: {} }, cwd, origin: 'editor' });
  if (status === NOT_RUN_STATUS) await waitForKey('The sandbox is not available.');
}

async function runRequest(workspace: string, path: string): Promise<void> {
  const file = requestFile(path);
  const request = file.read();
  if (!request) return waitForKey('This terminal was restored. Its command was not run again.');
  file.remove();
  for (const line of request.label.split('\n')) say(`sandbox$ ${printable(line.replaceAll('\t', '  '))}`);
  const status = await run(workspace, request);
  await waitForKey(`Finished with status ${status}.`);
}

function runCli(args: string[]): Promise<void> {
  // Ctrl-C is for the CLI, which then cleans up after itself.
  process.on('SIGINT', () => {});
  const { status, signal } = spawnSync(process.execPath, [distFile('cli.js'), ...args], { stdio: 'inherit' });
  return waitForKey(signal ? `Ended by ${signal}.` : `Finished with status ${status}.`);
}

function start([mode, ...args]: string[]): Promise<void> {
  if (mode === 'cli') return runCli(args);
  const [workspace = '', argument = ''] = args;
  return mode === 'shell' ? runShell(workspace, argument) : runRequest(workspace, argument);
}

setReader('person');
start(process.argv.slice(2)).then(
  // The status has been shown. Any other than 0 would make VS Code report that the terminal itself failed.
  () => exitWhenFlushed(0),
  (error: unknown) => exitWhenFlushed(reportFailure(error)),
);
