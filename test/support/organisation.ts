import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmdirSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { ORGANISATION_FILE } from '../../src/policy/organisation/file';

/** Only a lane has this resolver, and a lane has mounts of its own. */
export const CAN_COVER_ETC =
  process.platform === 'linux' &&
  process.getuid!() === 0 &&
  readFileSync('/etc/resolv.conf', 'utf8').includes('nameserver 203.0.113.53');

/** Lays a writable layer over the lane's /etc, so that the machine's own stays as it is. */
export function coverEtc() {
  if (!CAN_COVER_ETC) throw new Error('This needs a lane, as root.');
  const scratch = mkdtempSync('/tmp/bh-etc-');
  execFileSync('mount', ['-t', 'tmpfs', 'tmpfs', scratch]);
  for (const name of ['upper', 'work']) mkdirSync(`${scratch}/${name}`, { mode: 0o755 });
  // The lane's own are mounts, which an overlay does not show.
  for (const name of ['resolv.conf', 'hosts']) copyFileSync(`/etc/${name}`, `${scratch}/upper/${name}`);
  const layers = `lowerdir=/etc,upperdir=${scratch}/upper,workdir=${scratch}/work`;
  execFileSync('mount', ['-t', 'overlay', 'overlay', '-o', layers, '/etc']);
  mkdirSync(dirname(ORGANISATION_FILE), { recursive: true, mode: 0o755 });
  return {
    set(policy: object | string, mode = 0o644): void {
      writeFileSync(`${ORGANISATION_FILE}.new`, typeof policy === 'string' ? policy : JSON.stringify(policy));
      chmodSync(`${ORGANISATION_FILE}.new`, mode);
      renameSync(`${ORGANISATION_FILE}.new`, ORGANISATION_FILE);
    },
    uncover(): void {
      for (const place of ['/etc', scratch]) execFileSync('umount', ['--lazy', place]);
      rmdirSync(scratch);
    },
  };
}
