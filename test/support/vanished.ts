import { existsSync } from 'node:fs';
import { expect } from 'vitest';
import { workspacePaths } from '../../src/base/paths';
import type { SandboxEntry } from '../../src/upkeep/inventory';
import { vanishedFile } from '../../src/upkeep/schedule';
import type { Fixture } from './fixture';

export async function listed(box: Fixture, ...names: string[]): Promise<SandboxEntry[]> {
  const { stdout, stderr, exitCode } = await box.cli(['list', '--json', ...names], { cwd: box.base });
  expect(exitCode, stderr).toBe(0);
  return JSON.parse(stdout);
}

/** Makes it as if Bulkhead had first missed this state's project that long ago, and had not tried since. */
export function backdate(state: string, ms: number): void {
  const file = vanishedFile(state);
  file.write({ ...file.read(), since: Date.now() - ms, triedAt: undefined });
}

/** Adds a worktree beside the fixture's project. */
export async function addWorktree(box: Fixture, branch: string) {
  const root = `${box.home}/${branch.replace(/\W/g, '-')}`;
  await box.host('git worktree add -q "$ROOT" -b "$BRANCH"', { reject: true, env: { ROOT: root, BRANCH: branch } });
  const paths = workspacePaths(root, box.paths.home);
  return {
    root,
    paths,
    run: (line: string) => box.run(line, { cwd: root }),
    start: (line: string) => box.start(['run', '--', 'sh', '-c', line], { cwd: root }),
    remove: () => box.host(`git worktree remove --force ${root}`, { reject: true }),
    stores: (path: string) => existsSync(`${paths.state}/${path}`),
  };
}
