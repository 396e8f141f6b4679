import { isAbsolute, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { percentDecoded } from '../../base/text';

/** Linux's `PATH_MAX`. */
const MAX_LENGTH = 4096;

type Tidy = (path: string) => string;

/** What comes of taking or skipping each step. */
function variants(paths: string[], steps: Tidy[]): string[] {
  return steps.reduce((found, step) => [...new Set([...found, ...found.map((path) => step(path))])], paths);
}

/** Every absolute path that some agent would take this text to mean. Each tidies a path in its own way. */
export function spellingsOf(written: string, { cwd, home, root }: Record<'cwd' | 'home' | 'root', string>): string[] {
  if (written.length > MAX_LENGTH)
    throw new BulkheadError('That path is too long to name a file.', 'Give a shorter one.');
  const belowRoot =
    (step: Tidy): Tidy =>
    (path) =>
      path.startsWith(`${root}/`) ? root + step(path.slice(root.length)) : step(path);
  const given = variants(
    // Half a surrogate pair reaches the disk as U+FFFD.
    [Buffer.from(written.replaceAll('\0', '')).toString()],
    [
      (path) => path.trim(),
      (path) => path.replace(/^(@[\\/]*|file:\/\/(localhost)?)/, ''),
      (path) => path.replace(/^~(?=\/|$)/, () => home),
      (path) => path.replace(/\*+$/, ''),
    ],
  );
  return variants(
    given.map((path) => (isAbsolute(path) ? path : `${cwd}/${path}`)),
    [
      resolve,
      belowRoot(percentDecoded),
      belowRoot(percentDecoded),
      resolve,
      belowRoot((path) => path.normalize('NFC')),
    ],
  );
}
