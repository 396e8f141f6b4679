import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import { workspacePaths } from '../../src/base/paths';
import { SupervisorClient } from '../../src/control/client';

const folder = vscode.workspace.workspaceFolders![0]!.uri;
const paths = workspacePaths(folder.fsPath);
const client = new SupervisorClient(paths, () => ({ env: process.env }));
const bulkhead = vscode.extensions.getExtension('bulkhead.bulkhead')!;
const { executeCommand } = vscode.commands;

async function until(what: string, holds: () => unknown): Promise<void> {
  const deadline = Date.now() + 120_000;
  while (!(await holds())) {
    assert(Date.now() < deadline, `Gave up waiting for ${what}.`);
    await sleep(50);
  }
}

/** The text of a file that a sandboxed command writes, once it is on the host. */
async function landed(name: string): Promise<string> {
  const path = join(paths.root, name);
  await until(name, () => existsSync(path) && readFileSync(path, 'utf8').endsWith('\n'));
  return readFileSync(path, 'utf8');
}

/** In order: each case may build on those before it. */
export const CASES: Record<string, () => Promise<void>> = {
  async 'activation starts no supervisor'() {
    await bulkhead.activate();
    assert.equal(await client.isRunning(), false);
    assert.equal(existsSync(paths.log), false);
  },

  async 'every command in the manifest is registered, and every menu entry names one'() {
    const { commands, menus } = bulkhead.packageJSON.contributes;
    const declared: string[] = commands.map(({ command }) => command);
    const registered = await vscode.commands.getCommands(true);
    const inMenus = Object.values<{ command: string }[]>(menus).flatMap((menu) => menu.map(({ command }) => command));
    assert.deepEqual(
      declared.filter((id) => !registered.includes(id)),
      [],
    );
    assert.deepEqual(
      inMenus.filter((id) => !declared.includes(id)),
      [],
    );
  },

  async 'the tier is saved outside the project'() {
    await executeCommand('bulkhead.selectTier', folder, 'process');
    assert.match(readFileSync(join(paths.state, 'policy.jsonc'), 'utf8'), /"tier": "process"/);
    assert.equal(existsSync(join(paths.root, '.bulkhead')), false);
  },

  async "a line reaches the sandbox's shell untouched by the editor's variables"() {
    await executeCommand('bulkhead.run', `test -e /.bulkhead/guest && echo '\${workspaceFolder} "é" !' > line.txt`);
    assert.equal(await landed('line.txt'), '${workspaceFolder} "é" !\n');
  },

  async 'a selection of several lines runs as one script'() {
    const content = 'echo wrong > selection.txt\nword=right\necho $word >> selection.txt\n';
    const editor = await vscode.window.showTextDocument(await vscode.workspace.openTextDocument({ content }));
    editor.selection = new vscode.Selection(1, 0, 3, 0);
    await executeCommand('bulkhead.runSelection');
    assert.equal(await landed('selection.txt'), 'right\n');
    await executeCommand('workbench.action.revertAndCloseActiveEditor');
  },

  async 'a line that is run again replaces its finished terminal'() {
    const line = 'echo again >> again.txt';
    const tabs = () => vscode.window.terminals.filter(({ name }) => name === line);
    await executeCommand('bulkhead.run', line);
    await landed('again.txt');
    const [first] = tabs();
    await until('the command to end', async () => (await client.call('status')).commands.length === 0);
    await until('the window to hear of that', () => {
      const { state, commands } = bulkhead.exports.status();
      return state === 'running' && commands.length === 0;
    });
    await executeCommand('bulkhead.run', line);
    await until('the first terminal to be replaced', () => !tabs().includes(first!));
    await until('the second run', async () => (await landed('again.txt')) === 'again\nagain\n');
  },

  async 'closing a terminal ends its command'() {
    const running = async () => (await client.call('status')).commands.some(({ line }) => line === 'sleep 600');
    await executeCommand('bulkhead.run', 'sleep 600');
    await until('the command to start', running);
    vscode.window.terminals.at(-1)!.dispose();
    await until('the command to end', async () => !(await running()));
  },

  async 'Stop Sandbox stops it'() {
    assert.equal((await client.call('status')).state, 'running');
    await executeCommand('bulkhead.stop');
    assert.equal((await client.call('status')).state, 'stopped');
  },
};
