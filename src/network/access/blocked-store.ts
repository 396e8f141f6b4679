import { workspaceFile } from '../../base/state-file';
import type { BlockedHost } from './notices';

/** A sandbox chooses what is listed, so every part has a bound. The journal has the rest. */
export const LISTED = { sites: 200, commands: 20, commandLength: 300, requests: 8, pathLength: 512, overrides: 4 };

/** The attempts that nobody has dealt with, the latest first, with or without a supervisor running. */
export function readBlocked(paths: { state: string }): BlockedHost[] {
  return workspaceFile<{ blocked: BlockedHost[] }>(paths, 'blocked').read()?.blocked ?? [];
}

export function writeBlocked(paths: { state: string }, blocked: BlockedHost[]): void {
  workspaceFile(paths, 'blocked').write({ blocked });
}
