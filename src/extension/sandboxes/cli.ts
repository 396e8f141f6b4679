import { execFile } from 'node:child_process';
import { distFile } from '../../base/build';
import { BulkheadError } from '../../base/errors';
import { editorEnvironment } from '../environment';

/** Measuring and deleting are left to the CLI: they take long, and need every tier's code. Gives what it printed. */
export function askCli(args: string[]): Promise<string> {
  const env = { ...editorEnvironment(), ELECTRON_RUN_AS_NODE: '1', ELECTRON_NO_ASAR: '1', NODE_OPTIONS: '' };
  return new Promise((resolve, reject) => {
    const options = { cwd: '/', env, maxBuffer: Infinity };
    execFile(process.execPath, [distFile('cli.js'), ...args], options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      reject(new BulkheadError(stderr.replaceAll(/^bulkhead: /gm, '').trim() || error.message, ''));
    });
  });
}
