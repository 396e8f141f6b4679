// Where Podman's copy of Docker's API differs from Docker's own.
import { BulkheadError } from '../../base/errors';
import type { WorkspacePaths } from '../../base/paths';
import { writeFileAtomic } from '../../base/state-file';
import { statePath } from '../../base/stored';
import type { TierName } from '../../policy/types';
import type { Bind } from '../local/layout';
import { TRAITS } from '../traits';
import type { Engine } from './engine';

export function assertPodmanServes(tier: TierName, { address, local }: Engine): void {
  if (TRAITS[tier].runtime) {
    throw new BulkheadError(
      `The engine at ${address} is Podman, whose API ignores the choice of a runtime.`,
      'Use the container tier, or Docker with runsc.',
    );
  }
  if (!local) {
    throw new BulkheadError(
      `Podman at ${address} does not see your computer's files, and takes a seccomp profile only as a file.`,
      'Use Docker, or Podman on your computer through its unix:// socket.',
    );
  }
}

/** Podman reads the profile from a path, where Docker takes its text. */
export function saveProfile(paths: WorkspacePaths, profile: string): string {
  const path = statePath(paths, 'seccomp');
  writeFileAtomic(path, profile);
  return path;
}

/** Podman joins a mount's fields into a line of CSV with no quoting, so a file's name could add options to it. */
export function assertPodmanCanMount(binds: Bind[]): void {
  const odd = binds.flatMap(({ source, target }) => [source, target]).find((path) => /[,"\r\n]/.test(path));
  if (odd === undefined) return;
  throw new BulkheadError(
    `Podman cannot mount ${JSON.stringify(odd)}, since it has a comma, a double quote or a line break.`,
    'Rename it, or use the process tier or Docker.',
  );
}
