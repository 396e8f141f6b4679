import { delimiter, join } from 'node:path';
import { distFile } from '../../base/build';
import { NOT_RUN_STATUS } from '../../base/errors';
import { readFileIfPresent, writeFileAtomic } from '../../base/state-file';
import { shellQuote } from '../../base/text';
import type { Services } from '../services';

/** Messages name `bulkhead`, so the editor's terminals have it. It comes last, after one that the user installed. */
export function putCliOnPath(services: Services): void {
  if (process.platform === 'win32') return;
  const { globalStorageUri, environmentVariableCollection: variables } = services.context;
  // The folder outlasts updates, so an open terminal keeps working and VS Code has no reason to relaunch it.
  const folder = join(globalStorageUri.fsPath, 'cli');
  void services.attempt(() => {
    const [path, text] = [join(folder, 'bulkhead'), launcher()];
    if (readFileIfPresent(path)?.toString() !== text) writeFileAtomic(path, text, 0o700);
    variables.description = 'Adds the `bulkhead` command, and tells it about this window.';
    // A login shell may replace PATH, and shell integration runs after that.
    variables.append('PATH', delimiter + folder, { applyAtProcessCreation: true, applyAtShellIntegration: true });
  });
}

/** A sandbox sees the programs on PATH, and so this script, but nothing that it starts. */
function launcher(): string {
  const [node, cli] = [process.execPath, distFile('cli.js')].map(shellQuote);
  const missing =
    'bulkhead: This command works in a terminal outside the sandbox. If this is one, reload the window to repair it.';
  return [
    '#!/bin/sh',
    `[ -x ${node} ] && [ -s ${cli} ] || { echo ${shellQuote(missing)} >&2; exit ${NOT_RUN_STATUS}; }`,
    'unset NODE_OPTIONS NODE_PATH',
    `ELECTRON_RUN_AS_NODE=1 ELECTRON_NO_ASAR=1 exec ${node} ${cli} "$@"`,
    '',
  ].join('\n');
}
