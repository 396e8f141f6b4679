import { afterEach, expect, vi } from 'vitest';
import { put, Rig, sh, type RigOptions } from './rig';

export const REPO = 'git init -qb main; git add -A; git commit -qm first';
export const FILES = { file: 'base\n', 'tools/run': '', '.vscode/settings.json': '{}\n', '.gitignore': '.worktrees\n' };
export const commit = (path: string, text: string) => `echo ${text} > ${path}; git add ${path}; git commit -qm ${text}`;

export let rig: Rig;
export const outside = (line: string) => sh(rig.host, line);
export const told = () => rig.told.join('\n');

afterEach(() => {
  rig.dispose();
  vi.unstubAllEnvs();
});

export async function start(setUp = REPO, options?: RigOptions, files: Record<string, string> = FILES) {
  rig = new Rig({ apart: true, ...options });
  vi.stubEnv('HOME', rig.folder);
  put(rig.host, files);
  outside(setUp);
  await rig.start();
}

/** Nothing is held, and git says the same on both sides, in each of the folders. */
export async function expectInStep(...folders: string[]) {
  const state = ['.', ...folders]
    .map((folder) => `(cd ${folder}; git show-ref; git stash list; git ls-files --stage; git status --porcelain -b)`)
    .join('; ');
  const list = `git worktree list --porcelain | sed -nE 's,^worktree .*/(project|copy|inside|bh-gate-\\w+)(/|$),,p; /^(HEAD|branch|prunable)/p' | sort`;
  expect([rig.held(), outside(`git fsck --no-dangling; ${state}; ${list}`)]).toEqual([
    [],
    await rig.run(`${state}; ${list}`),
  ]);
  expect(rig.held()).toEqual([]);
}
