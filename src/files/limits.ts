import { BulkheadError } from '../base/errors';
import { isWithin, realPath, userHome, type Environment } from '../base/paths';
import { formatBytes } from '../base/text';

export interface CopyLimits {
  files: number;
  bytes: number;
}

export const COPY_LIMITS: CopyLimits = { files: 600_000, bytes: 32 * 1024 ** 3 };

const WAYS_OUT =
  'Open a smaller folder; or list large folders under files.private (the sandbox starts them empty) or files.read ' +
  '(it sees them read-only); or set files.mode to "direct", which mounts the project and promises less.';

export function tooLarge(root: string, limits: CopyLimits): BulkheadError {
  const bound = `${limits.files.toLocaleString('en-US')} files or ${formatBytes(limits.bytes)}`;
  return new BulkheadError(`${root} holds more than ${bound}, which is too much to copy.`, WAYS_OUT, 'too-large');
}

/** In either mode, since no list of hidden and held names covers all that a home folder has. */
export function assertProject(root: string, env: Environment): void {
  const home = userHome(env);
  if (!isWithin(root, realPath(home) ?? home)) return;
  throw new BulkheadError(
    `${root} holds your whole home folder, with its keys and start-up files, so it cannot be a workspace.`,
    "Open the project's own folder, and list other folders that it needs under files.read. If that project is too " +
      'large to copy, use files.private, or set files.mode to "direct".',
    'too-large',
  );
}

export function noRoom(paths: string): BulkheadError {
  return new BulkheadError(
    `A disk is too full for ${paths}, which stays in the sandbox. The other changes reached the project.`,
    'Delete it with a command, or free some space (`bulkhead disk` shows what Bulkhead uses) and it lands with the next command. A reset would lose it.',
    'disk-full',
  );
}

export function diskFull(): BulkheadError {
  return new BulkheadError(
    "A disk is full, so not all of the sandbox's changes reached the project. They are still in the sandbox.",
    'Free some space (`bulkhead disk` shows what Bulkhead uses), and they land with the next command. A reset would lose them.',
    'disk-full',
  );
}
