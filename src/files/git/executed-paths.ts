import { dirname, resolve } from 'node:path';
import { isWithin, realPath, userHome } from '../../base/paths';
import { entryAt, namesIn, walk } from '../host/tree';
import type { Setting } from './config';
import type { Layout } from './layout';

const INCLUDE = /^include(if\..*)?\.path$/;
/** Git runs these in the course of everyday commands, from the top of the work tree. */
const COMMAND =
  /^(filter\..+\.(clean|smudge|process)|diff\.(external|.+\.(command|textconv))|merge\..+\.driver|(hook|trailer)\..+\.(command|cmd)|core\.(fsmonitor|sshcommand|askpass|editor|pager)|sequence\.editor|interactive\.difffilter|pager\..+|credential\.(.+\.)?helper|gpg\.(.+\.)?program)$/;

const fromFolder = (folder: string, path: string): string => resolve(folder, path.replace(/^~(?=\/)/, userHome()));

/** The files that settings include, whether they exist or not. */
export function includedFiles(settings: Setting[]): string[] {
  return settings.filter(({ key }) => INCLUDE.test(key)).map(({ file, value }) => fromFolder(dirname(file), value));
}

/** The paths whose content a repository's hooks and settings, the user's too, run or read as configuration. */
export function executedPaths({ commonDir, workTree = commonDir }: Layout, settings: Setting[]): string[] {
  const paths = new Set([...includedFiles(settings), ...settings.map(({ file }) => file)]);
  for (const folder of [`${commonDir}/hooks`, `${commonDir}/info`]) {
    paths.add(folder);
    for (const [path, { kind }] of walk(folder, `${folder}/`)) if (kind === 'link') paths.add(path);
  }
  for (const { key, value } of settings) {
    if (key === 'core.hookspath' && value !== '')
      for (const path of hooksIn(fromFolder(workTree, value))) paths.add(path);
    if (COMMAND.test(key)) for (const path of scriptsIn(value, workTree)) paths.add(path);
  }
  // The git folder never crosses as files, so it needs no guard.
  return [...new Set([...paths].flatMap((path) => [path, ...targetsOf(path)]))].filter(
    (path) => !isWithin(commonDir, path),
  );
}

function hooksIn(folder: string): string[] {
  const entries = (namesIn(folder) ?? []).map((name) => `${folder}/${name}`);
  return [folder, ...entries.filter((path) => entryAt(path)?.kind !== 'folder')];
}

/** A folder in a command line is what the program works on, and a bare word that names no file is found on `PATH`. */
function scriptsIn(command: string, workTree: string): string[] {
  const words = [
    command,
    ...(command.match(/(?<=")[^"]+(?=")|(?<=')[^']+(?=')/g) ?? []),
    ...command.split(/[\s"'!;&|=]+/),
  ];
  return words.flatMap((word) => {
    const path = fromFolder(workTree, word);
    const kind = entryAt(realPath(path) ?? path)?.kind;
    return (kind ? kind !== 'folder' : /^\S*\/\S*$/.test(word)) ? [path] : [];
  });
}

/** Where a link points, even if nothing is there yet, and where the path leads in the end. */
function targetsOf(path: string): string[] {
  const found = entryAt(path);
  const direct = found?.kind === 'link' ? [resolve(dirname(path), found.id)] : [];
  return [...direct, realPath(path) ?? path];
}
