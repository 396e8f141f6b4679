import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

let id: string | undefined;

/** Changes whenever this machine starts, and so whenever what it had not written to disk is gone. */
export function bootId(): string {
  try {
    return (id ??= (
      process.platform === 'darwin'
        ? execFileSync('/usr/sbin/sysctl', ['-n', 'kern.bootsessionuuid'], { encoding: 'utf8', timeout: 5000 })
        : readFileSync('/proc/sys/kernel/random/boot_id', 'utf8')
    ).trim());
  } catch {
    return 'unknown';
  }
}
