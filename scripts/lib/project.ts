import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export const ROOT = join(__dirname, '..', '..');
export const DIST = join(ROOT, 'dist');
export const OUT = join(ROOT, 'out');

/** Where `setup.sh` keeps tools that are not system packages. */
export const TOOL_CACHE = process.env.BULKHEAD_DEV_CACHE ?? join(homedir(), '.cache', 'bulkhead-dev');

/** Where `setup.sh` puts the Nodes that VS Code ships. */
export const otherNode = (major: number): string => join(TOOL_CACHE, `node-${major}`, 'bin', 'node');

// `setup.sh` looks for Go and the system's daemons in the same places.
const ownGo = join(TOOL_CACHE, 'go', 'bin');
process.env.PATH = [
  ...(existsSync(ownGo) ? [ownGo] : []),
  process.env.PATH,
  '/usr/sbin',
  '/sbin',
  '/usr/local/go/bin',
].join(':');

/** Runs a script's body, and prints a failure as one message. */
export function runScript(body: () => Promise<number | void>): void {
  body().then(
    (status) => (process.exitCode = status ?? 0),
    (error: unknown) => {
      console.error(error instanceof Error ? error.message : error);
      process.exitCode = 1;
    },
  );
}
