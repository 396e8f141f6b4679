import { resolve } from 'node:path';
import { workspacePaths } from '../../src/base/paths';
import { SupervisorClient } from '../../src/control/client';
import type { Fixture } from './fixture';

export type Sibling = Awaited<ReturnType<typeof addWorktree>>;

/** Adds a worktree outside the sandbox, on a branch named for its folder. Dispose of it before its fixture. */
export async function addWorktree(box: Fixture, folder: string) {
  await box.host(`git worktree add -q '${folder}'`, { reject: true });
  return siblingAt(box, folder);
}

export function siblingAt(box: Fixture, folder: string) {
  const root = resolve(box.root, folder);
  const paths = workspacePaths(root, box.paths.home);
  const client = new SupervisorClient(paths, () => ({ env: box.env }));
  return {
    root,
    paths,
    client,
    cli: (args: string[]) => box.cli(args, { cwd: root }),
    run: (line: string) => box.run(line, { cwd: root }),
    host: (line: string) => box.host(line, { cwd: root }),
    async dispose(): Promise<void> {
      if (await client.isRunning()) await client.call('stop', { exit: true });
    },
  };
}
