import { accessSync, constants, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { tendReserve } from '../../base/disk-room';
import { BulkheadError, messageOf } from '../../base/errors';
import { isWithin, namesOf, type WorkspacePaths } from '../../base/paths';
import { recordProject } from '../../base/project-record';

/** Makes the workspace's folder in Bulkhead's home, or says why no supervisor could use it. */
export function prepareState(paths: WorkspacePaths): void {
  assertStateOutside(paths);
  try {
    mkdirSync(paths.state, { recursive: true, mode: 0o700 });
    accessSync(paths.state, constants.W_OK);
  } catch (error) {
    throw new BulkheadError(
      `Bulkhead cannot keep its state in ${paths.home}: ${messageOf(error)}`,
      'Set BULKHEAD_HOME to a folder that you can write to.',
    );
  }
  tendReserve(paths, { makes: false });
  recordProject(paths);
}

/** A sandbox that could reach the state or the socket could change its own policy. */
function assertStateOutside({ root, home, socket }: WorkspacePaths): void {
  const held = [home, dirname(socket)].flatMap(namesOf).find((folder) => isWithin(root, folder));
  if (!held) return;
  throw new BulkheadError(
    `The workspace ${root} is too wide: it holds Bulkhead's own state, ${held}.`,
    'Run Bulkhead in a project folder, and show other folders with `files.read`. Neither `files.private` nor ' +
      '`direct` mode makes this workspace safe. If it is a project, set BULKHEAD_HOME to a folder outside it.',
  );
}
