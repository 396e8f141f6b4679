import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import type { TierName } from '../../src/policy/types';
import { ROOT } from '../lib/project';
import { ORDINARY_USER } from './users';

export interface Lane {
  tier: TierName;
  user: 'root' | 'ordinary';
  /** `open` is the machine's own network, for real package installs. */
  network: 'closed' | 'open';
  dockerHost: string;
  /** Gives the lane the Mac's shape: an engine that does not see the user's files, and this image in place of their tools. */
  macImage?: string;
}

export const VITEST = [process.execPath, 'node_modules/vitest/vitest.mjs', 'run', '--configLoader', 'native'];

/** The lane gets a name that is not the engine's, and a folder for its fixtures that the engine finds empty. */
const ENTER_MAC = `hostname mac
  mkdir -m 1777 "$1/kept" "$1/Users"
  mount --bind "$1/kept" "$1/Users"
  shift && exec "$@"`;

/** Runs a command from the checkout's root, in a lane. With `capture`, its output is returned rather than shown. */
export async function runInLane(
  lane: Lane,
  command: string[],
  { capture = false } = {},
): Promise<{ status: number; output: string }> {
  const scratch = mkdtempSync('/tmp/bh-lane-');
  chmodSync(scratch, 0o755);
  const { uid, gid } = lane.user === 'root' ? { uid: 0, gid: 0 } : ORDINARY_USER;
  const enter = [
    'unshare',
    '--net',
    '--mount',
    'bash',
    join(__dirname, 'enter-lane.sh'),
    scratch,
    String(uid),
    String(gid),
  ];
  const [program = '', ...args] = [
    ...(lane.macImage ? ['unshare', '--uts', '--mount', 'sh', '-ec', ENTER_MAC, 'sh', scratch] : []),
    ...(lane.network === 'closed' ? enter : []),
    ...command,
  ];
  const env = {
    BULKHEAD_TEST_TIER: lane.tier,
    DOCKER_HOST: lane.dockerHost,
    ...(lane.macImage && {
      BULKHEAD_TEST_FOLDER: join(scratch, 'Users'),
      BULKHEAD_TEST_POLICY: JSON.stringify({ image: lane.macImage }),
    }),
    // Nothing real can be reached, and reading extra roots slows each start of Node.
    ...(lane.network === 'closed' && { NODE_EXTRA_CA_CERTS: undefined, ...NO_PROXY }),
  };
  const shown = capture ? 'pipe' : 'inherit';
  const { exitCode, all } = await execa(program, args, {
    cwd: ROOT,
    env,
    reject: false,
    all: true,
    stdio: ['ignore', shown, shown],
  });
  rmSync(scratch, { recursive: true, force: true });
  return { status: exitCode ?? 1, output: typeof all === 'string' ? all : '' };
}

const NO_PROXY = Object.fromEntries(
  ['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY']
    .flatMap((name) => [name, name.toLowerCase()])
    .map((name) => [name, undefined]),
);
