// In the Mac's shape each side has packages of its own, so the user installs them twice.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { IN_MAC_SHAPE } from '../support/fixture';
import { STEP_LIMIT_MS, type Desk, type Ran } from './desk';
import type { Task } from './task';

/** Gives the sandbox what the user has installed. A failure shows in the task's steps. */
export async function installInside({ box }: Desk, { project, sites, workspace = '' }: Task): Promise<void> {
  if (!IN_MAC_SHAPE || !['node_modules', '.venv'].some((name) => existsSync(join(box.root, workspace, name)))) return;
  const flags = workspace ? ['--workspace', join(box.root, workspace)] : [];
  const options = { cwd: join(box.root, workspace), timeout: STEP_LIMIT_MS };
  // A closed network has no registry, so there the user's folder stands in for an earlier install.
  const input = sites ? (await execa('tar', ['-cC', box.root, 'node_modules'], { encoding: 'buffer' })).stdout : '';
  const line = sites ? 'tar -x' : (project.open ?? 'npm ci');
  await box.cli(['run', ...flags, '--', 'sh', '-c', line], { ...options, input });
}

/** Nothing can be synced, so the user runs the install that Bulkhead names. */
export async function installOutside(desk: Desk, { stderr }: Ran, cwd: string): Promise<void> {
  const [, line] = /^bulkhead: .*built for its system.*? run `([^`]+)`/m.exec(stderr) ?? [];
  if (line && IN_MAC_SHAPE) await desk.run(line, cwd);
}
