import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';

const NAME = 'bulkhead-test-debian:1';

/** A small Debian with apt, which `scripts/setup.sh` builds. Nothing if it has not. */
export async function importDebian(): Promise<string | undefined> {
  if (!(await execa('docker', ['image', 'inspect', NAME], { reject: false })).failed) return NAME;
  const archive = join(process.env.BULKHEAD_DEV_CACHE ?? join(homedir(), '.cache/bulkhead-dev'), 'debian.tar');
  if (!existsSync(archive)) return undefined;
  await execa('docker', ['import', archive, NAME]);
  return NAME;
}
