import { readlinkSync, realpathSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { isWithin, PROJECT_POLICY, realPath, shortHash, type WorkspacePaths } from '../../base/paths';
import { repositoryState } from '../../base/repository';
import { homePath, repositoryPath, statePath } from '../../base/stored';
import { parsePolicy, type Author, type ParsedPolicy } from './parse';
import { readTextFile } from '../text/text-file';

export type EditableLayer = 'user' | 'project' | 'workspace';

export function layerFile(paths: WorkspacePaths, layer: EditableLayer): string {
  if (layer === 'project') return join(paths.root, PROJECT_POLICY);
  return layer === 'user' ? homePath(paths.home, 'userPolicy') : repositoryPath(repositoryState(paths), 'policy');
}

/** Where the approved copy of one of the project's files is kept. */
export function approvalFile(paths: WorkspacePaths, file: string): string {
  const name = relative(paths.root, file);
  return name === PROJECT_POLICY ? statePath(paths, 'approval') : statePath(paths, 'otherApproval', shortHash(name));
}

function linkTarget(path: string): string | undefined {
  try {
    return resolve(realpathSync.native(dirname(path)), readlinkSync(path));
  } catch {
    return undefined;
  }
}

/** A file is the project's word if the project can change it, or can change a link on the way to it. */
export function authorOf(paths: WorkspacePaths, file: string): Author {
  const steps = new Set([file]);
  for (const step of steps) {
    const real = realPath(step);
    if (isWithin(paths.root, real ?? step)) return 'project';
    steps.add(dirname(step));
    // A link may lead into the project and out again.
    if (real !== step) steps.add(linkTarget(step) ?? step);
  }
  return 'user';
}

/** Refuses a link out of the project, which would have Bulkhead read, quote or rewrite a file of the user's. */
export function assertStaysInProject(paths: WorkspacePaths, file: string): void {
  const real = realPath(file) ?? realPath(dirname(file));
  if (real !== undefined && !isWithin(paths.root, real)) {
    throw new BulkheadError(
      `${file} leads out of the project through a link.`,
      'Put a plain file there.',
      'bad-policy',
    );
  }
}

export function readPolicyFile(paths: WorkspacePaths, file: string, author: Author): ParsedPolicy | undefined {
  if (author === 'project') assertStaysInProject(paths, file);
  const text = readTextFile(file);
  return text === undefined ? undefined : parsePolicy(text, file, author);
}

export function noSuchFile(file: string): BulkheadError {
  return new BulkheadError(`There is no file ${file}.`, 'Check the path.', 'bad-policy');
}
