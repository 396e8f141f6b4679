import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const MOST_FOLDERS = 20;

function orNothing<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** The project's dev containers, relative to its root, in the specification's order of precedence. */
export function findDevContainers(root: string): string[] {
  const folders = orNothing(() => readdirSync(join(root, '.devcontainer'))) ?? [];
  return [
    '.devcontainer/devcontainer.json',
    '.devcontainer.json',
    ...folders.sort().map((folder) => `.devcontainer/${folder}/devcontainer.json`),
  ]
    .filter((file) => orNothing(() => statSync(join(root, file)).isFile()))
    .slice(0, MOST_FOLDERS);
}
