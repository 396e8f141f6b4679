// Code in a sandbox can create `.git` folders and choose the folder that it reports. So an agent's workspace is
// never looked up from its current folder: it comes from the folder that the user started the agent in, once. From
// there it moves only among that repository's own worktrees.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { BulkheadError } from '../base/errors';
import { bulkheadHome, findWorkspace, folderId, isWithin, realFolder, type Environment } from '../base/paths';
import { repositoryOf } from '../base/repository';
import { homeFile, StateFile } from '../base/state-file';

/** Set in an editor window's terminals. It names that window's `WindowFacts`. */
export const WINDOW_VARIABLE = 'BULKHEAD_WINDOW';

export interface WindowFacts {
  roots: string[];
  /** What the editor tells every Bulkhead process, such as its proxy and whether the workspace is trusted. */
  variables: Record<string, string>;
  /** The variables that tasks set, with the values that are written out in their definitions. */
  taskVariables: [name: string, value: string][];
}

export function windowFile(path: string): StateFile<WindowFacts> {
  return new StateFile(path, 1, { roots: ['string'], variables: {}, taskVariables: [['string']] });
}

export function windowFacts(env: Environment): WindowFacts | undefined {
  const path = env[WINDOW_VARIABLE];
  return path ? windowFile(path).read() : undefined;
}

/** The innermost of a window's workspaces that holds `folder`. */
export function windowRoot({ roots }: WindowFacts, folder: string): string {
  const [root] = roots.filter((each) => isWithin(each, folder)).sort((a, b) => b.length - a.length);
  if (root) return worktreeAround(root, folder);
  const beside = roots.map((each) => worktreeAround(each, folder)).find((each) => isWithin(each, folder));
  if (beside) return beside;
  throw new BulkheadError(
    `${folder} is outside the folders that are open in this window, so nothing was run.`,
    'Run the command from inside the project, or add that folder to the window.',
  );
}

function pinFile(env: Environment, folder: string): StateFile<{ root: string }> {
  return homeFile(bulkheadHome(env), 'agentFolder', folderId(folder));
}

/** The workspace of an agent that was started in `folder`. The first answer is kept. */
export function workspaceStartedIn(folder: string, env: Environment): string {
  if (env.BULKHEAD_WORKSPACE) return realFolder(env.BULKHEAD_WORKSPACE);
  const start = realFolder(folder);
  const pin = pinFile(env, start);
  const known = pin.read()?.root;
  if (known) return known;
  const root = findWorkspace(start, env);
  if (!isWithin(root, bulkheadHome(env))) for (const each of [pin, pinFile(env, root)]) each.write({ root });
  return root;
}

/** For a caller that tells only its current folder, which an earlier command may have chosen. */
export function workspaceAround(folder: string, env: Environment): string {
  const current = realFolder(folder);
  for (let candidate = current; candidate !== dirname(candidate); candidate = dirname(candidate)) {
    if (existsSync(pinFile(env, candidate).path)) return workspaceStartedIn(candidate, env);
  }
  return workspaceStartedIn(current, env);
}

/** The innermost workspace of `root`'s repository that holds the real path `folder`, or else `root`. */
export function worktreeAround(root: string, folder: string): string {
  for (let top = folder; top !== root && top !== dirname(top); top = dirname(top)) {
    if (!existsSync(join(top, '.git'))) continue;
    const { id, subfolder } = repositoryOf(root);
    const candidate = join(top, subfolder);
    if (isWithin(candidate, folder) && repositoryOf(candidate).id === id) return candidate;
  }
  return root;
}
