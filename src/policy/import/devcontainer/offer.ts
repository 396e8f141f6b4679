import { existsSync } from 'node:fs';
import { shortHash, type WorkspacePaths } from '../../../base/paths';
import { recordProject } from '../../../base/project-record';
import { writeFileAtomic } from '../../../base/state-file';
import { statePath } from '../../../base/stored';
import type { Policy } from '../../types';
import { findDevContainers } from './find';

type Audience = 'terminal' | 'editor';

export function stopOffering(paths: WorkspacePaths, audiences: Audience[] = ['terminal', 'editor']): void {
  for (const file of findDevContainers(paths.root)) {
    for (const audience of audiences) {
      recordProject(paths);
      writeFileAtomic(statePath(paths, 'offered', shortHash(`${audience} ${file}`)), '');
    }
  }
}

/**
 * A dev container to offer, once to each audience: only an agent may have read the terminal. There is none for a
 * policy that says how its sandbox is made already.
 */
export function devContainerToOffer(
  paths: WorkspacePaths,
  { image, system }: Policy,
  audience: Audience,
): string | undefined {
  if (image !== undefined || system.setup.length > 0 || system.onCreate.length > 0) return undefined;
  const isNew = (file: string): boolean => !existsSync(statePath(paths, 'offered', shortHash(`${audience} ${file}`)));
  const file = findDevContainers(paths.root).find(isNew);
  if (file) stopOffering(paths, [audience]);
  return file;
}
