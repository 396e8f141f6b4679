import { spawn } from 'node:child_process';
import { SUBCOMMAND } from '../../../guest-link/protocol/constants';

/**
 * Runs the guest's program on a copy on this machine's disk, while no command can change it. What it prints goes to the
 * guest unread, and the guest looks for itself at any file that is missing, so a failure only costs time.
 */
export async function* previewCopy(program: string, folder: string, leftOut: string[]): AsyncGenerator<Buffer> {
  const child = spawn(program, [SUBCOMMAND.preview, folder, ...leftOut], {
    cwd: '/',
    env: {},
    stdio: ['ignore', 'pipe', 'ignore'],
  }).on('error', () => {});
  try {
    yield* child.stdout as AsyncIterable<Buffer>;
  } finally {
    child.kill('SIGKILL');
  }
}
