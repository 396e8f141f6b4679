import { readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, posix, relative } from 'node:path';
import picomatch from 'picomatch';
import { shellQuote } from '../../../base/text';
import type { ProjectFiles } from './files';
import { wordFor } from './shell';

function matching(files: ProjectFiles, path: string): string[] {
  if (!/[*?[]/.test(basename(path))) return [path];
  const matches = picomatch(basename(path), { dot: true });
  const names = readdirSync(files.locate(dirname(path))).sort();
  return names.flatMap((name) => (matches(name) ? join(dirname(path), name) : []));
}

/** A setup line that does what `COPY` does. It starts in the sandbox's copy of the project. */
export function copyLine(
  files: ProjectFiles,
  context: string,
  { sources, destination, mode }: { sources: string[]; destination: string; mode?: string },
): string {
  const target = wordFor(destination);
  const paths = sources.flatMap((source) => matching(files, join(context, posix.join('/', source))));
  const commands = paths.flatMap((path) => {
    const isFolder = statSync(files.locate(path)).isDirectory();
    const source = shellQuote(`./${relative(files.root, path)}${isFolder ? '/.' : ''}`);
    const parent = isFolder || destination.endsWith('/') ? target : wordFor(posix.dirname(destination));
    const copy = mode && !isFolder ? `install -m ${wordFor(mode)}` : `cp${isFolder ? ' -R' : ''}`;
    return [`mkdir -p ${parent}`, `${copy} ${source} ${target}`];
  });
  return [...new Set(commands)].join(' && ');
}
