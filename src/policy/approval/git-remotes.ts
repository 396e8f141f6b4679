import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { orUndefined } from '../../base/errors';
import type { WorkspacePaths } from '../../base/paths';
import { recordProject } from '../../base/project-record';
import { repositoryState } from '../../base/repository';
import { StateFile, workspaceFile } from '../../base/state-file';
import { IN_REPOSITORY, repositoryPath } from '../../base/stored';
import { readTextFile } from '../text/text-file';
import { siblingsOf } from './siblings';

export interface Remote {
  /** With no credentials. */
  url: string;
  /** As git's configuration has it. */
  written: string;
}

export const remotesFile = (paths: WorkspacePaths): string => repositoryPath(repositoryState(paths), 'approvedRemotes');
const { format, fields } = IN_REPOSITORY.approvedRemotes;
const store = (paths: WorkspacePaths) => new StateFile<{ urls: string[] }>(remotesFile(paths), format, fields);
const formerOf = (paths: WorkspacePaths) => workspaceFile<{ urls: string[] }>(paths, 'approvedRemotes').read();

function readGitConfig(root: string): string | undefined {
  try {
    const dotGit = join(root, '.git');
    const pointer = statSync(dotGit).isFile() ? /^gitdir: (.+)/.exec(readTextFile(dotGit) ?? '')?.[1] : undefined;
    const folder = resolve(root, pointer ?? '.git');
    return readTextFile(resolve(folder, readTextFile(join(folder, 'commondir'))?.trim() ?? '.', 'config'));
  } catch {
    return undefined;
  }
}

/** The repository's HTTP remotes and submodules. The file is read as text: git would follow its includes. */
export function readRemotes(root: string): Remote[] {
  const remotes: Remote[] = [];
  let inRemote = false;
  for (const line of (readGitConfig(root) ?? '').split('\n').map((each) => each.trim())) {
    if (line.startsWith('[')) inRemote = /^\[(?:remote|submodule)[ .]/i.test(line);
    const written = inRemote ? /^url\s*=\s*"?(https?:\/\/[^\s"]+)/i.exec(line)?.[1] : undefined;
    if (!written || !URL.canParse(written)) continue;
    const { origin, pathname } = new URL(written);
    remotes.push({ url: origin + pathname, written });
  }
  return remotes;
}

/** Undefined until the git preset is first approved or used. */
export function approvedRemotes(paths: WorkspacePaths): string[] | undefined {
  const shared = store(paths).read();
  if (shared) return shared.urls;
  const former = [formerOf(paths), ...siblingsOf(paths).map((each) => orUndefined(() => formerOf(each)))];
  return former.some(Boolean) ? former.flatMap((each) => each?.urls ?? []) : undefined;
}

/** By default, the remotes that the repository has now. */
export function approveRemotes(paths: WorkspacePaths, urls = readRemotes(paths.root).map(({ url }) => url)): void {
  recordProject(paths);
  store(paths).write({ urls: [...new Set(urls)] });
}
