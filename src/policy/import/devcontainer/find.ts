import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { orUndefined } from '../../../base/errors';

const MOST_FOLDERS = 20;

/** The project's dev containers, relative to its root, in the specification's order of precedence. */
export function findDevContainers(root: string): string[] {
  const folders = orUndefined(() => readdirSync(join(root, '.devcontainer'))) ?? [];
  return [
    '.devcontainer/devcontainer.json',
    '.devcontainer.json',
    ...folders.sort().map((folder) => `.devcontainer/${folder}/devcontainer.json`),
  ]
    .filter((file) => orUndefined(() => statSync(join(root, file)).isFile()))
    .slice(0, MOST_FOLDERS);
}
