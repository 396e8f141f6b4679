import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { WorkspacePaths } from '../base/paths';
import { recordProject } from '../base/project-record';
import { statePath } from '../base/stored';
import type { Route } from './names';

/** Holds an empty file for each route, dated by the last command that the route brought to Bulkhead. */
export function seenFolder(paths: WorkspacePaths): string {
  return statePath(paths, 'routesSeen');
}

export function markSeen(paths: WorkspacePaths, route: Route): void {
  try {
    if (mkdirSync(seenFolder(paths), { recursive: true, mode: 0o700 })) recordProject(paths);
    writeFileSync(join(seenFolder(paths), route), '');
  } catch {
    // The route then shows as never seen, which is no reason to fail its command.
  }
}

/** ISO 8601. A command from before `since` says nothing about today's settings. */
export function lastSeen(paths: WorkspacePaths, route: Route, since = ''): string | undefined {
  const time = statSync(join(seenFolder(paths), route), { throwIfNoEntry: false })?.mtime.toISOString();
  return time !== undefined && time >= since ? time : undefined;
}
