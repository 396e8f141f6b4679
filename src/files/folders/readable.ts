// `files.read`. A mask over a file vanishes when that file is saved by rename, so the sandbox gets a mirror of the folder
// that never had the hidden files. Only what is too large for that, or holds installed packages, is mounted as it is.
import { lstatSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { overdue, pause } from '../../base/time-slices';
import type { CopyLimits } from '../limits';
import { below, isAtOrBelow } from '../names';
import { createClassifier } from '../rules/patterns';

export const MIRROR_LIMITS: CopyLimits = { files: 20_000, bytes: 256 * 1024 ** 2 };
/** If leaving out this many of its largest entries does not make a folder fit, all of it is mounted. */
const MOST_LARGE = 50;

const builtIn = createClassifier();

/** Paths are relative to the folder. */
export interface Survey {
  /** Mounted as they are, because they are too large. An empty path is the whole folder. */
  large: string[];
  /** Mounted as they are, because the built-in patterns do not apply there. */
  packages: string[];
  /** The hidden paths within those two. */
  masked: { path: string; kind: 'file' | 'folder' }[];
}

export type Hides = (path: string) => boolean;

function holdsPackages(path: string): boolean {
  return !!builtIn.private(path)?.packages || /(^|\/)(site-packages|\.git\/objects)(\/|$)/.test(path);
}

/** `named` are the paths below the folder that `files.read` lists too. Naming one lifts the built-in list for it. */
export function hiderFor(hide: readonly string[], named: string[]): Hides {
  const classifier = createClassifier({ hide, hold: [], private: [] });
  return (path) => {
    if (classifier.hidden(path)?.builtIn === false) return true;
    if (named.some((each) => isAtOrBelow(path, each))) return false;
    const top = named.filter((each) => isAtOrBelow(each, path)).sort((a, b) => b.length - a.length)[0];
    const match = classifier.hidden(top === undefined ? path : path.slice(top.length + 1));
    return !!match && !(match.builtIn && holdsPackages(path));
  };
}

/** With `policyHides`, installed packages are searched too. */
export async function survey(
  root: string,
  hides: Hides,
  policyHides: boolean,
  limits = MIRROR_LIMITS,
): Promise<Survey> {
  const found: Survey = { large: [], packages: [], masked: [] };
  const costs = new Map<string, number>();
  const visit = async (folder: string, top?: string, inPackages = false): Promise<void> => {
    for (const entry of await readdir(`${root}/${folder}`, { withFileTypes: true }).catch(() => [])) {
      const path = below(folder, entry.name);
      const kind = entry.isDirectory() ? 'folder' : entry.isFile() ? 'file' : undefined;
      if (overdue()) await pause();
      if (!kind) continue;
      if (hides(path)) {
        found.masked.push({ path, kind });
      } else if (inPackages || (kind === 'folder' && holdsPackages(path))) {
        if (!inPackages) found.packages.push(path);
        if (kind === 'folder' && policyHides) await visit(path, top, true);
      } else {
        // As a share of the limits. What is past them already need not be measured.
        const cost = costs.get(top ?? path) ?? 0;
        const size = kind === 'file' && cost <= 1 ? lstatSync(`${root}/${path}`, { throwIfNoEntry: false })?.size : 0;
        costs.set(top ?? path, cost + 1 / limits.files + (size ?? 0) / limits.bytes);
        if (kind === 'folder') await visit(path, top ?? path);
      }
    }
  };
  await visit('');

  let total = [...costs.values()].reduce((sum, cost) => sum + cost, 0);
  for (const [path, cost] of [...costs].sort((a, b) => b[1] - a[1]).slice(0, MOST_LARGE)) {
    if (total <= 1) break;
    found.large.push(path);
    total -= cost;
  }
  const large = total > 1 ? [''] : found.large.sort();
  const isIn = (folders: string[], path: string): boolean => folders.some((folder) => isAtOrBelow(folder, path));
  const packages = found.packages.filter((path) => !isIn(large, path));
  return { large, packages, masked: found.masked.filter(({ path }) => isIn(large, path) || isIn(packages, path)) };
}
