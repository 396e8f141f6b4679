import { userInfo } from 'node:os';
import { resolve } from 'node:path';
import { userHome, type Environment } from '../base/paths';

/** Who commands run as: the user, so that the user owns what comes back. */
export interface Identity {
  uid: number;
  gid: number;
  name: string;
  home: string;
}

export function identityOf(env: Environment): Identity {
  const home = resolve(userHome(env));
  return {
    uid: process.getuid?.() ?? 1000,
    gid: process.getgid?.() ?? 1000,
    name: userName(),
    // An account with no home often has `/`, which cannot be made private.
    home: home === '/' ? '/home/sandbox' : home,
  };
}

function userName(): string {
  try {
    const { username } = userInfo();
    return /^[\w.@-]+$/.test(username) ? username : 'user';
  } catch {
    return 'user';
  }
}

const NOBODY = 65534;

/**
 * `/etc/passwd` and `/etc/group` with the user in them. An image's own accounts stay, unless one has the user's name.
 * One with the user's id becomes a second name for the user, since a Dockerfile's steps give files to it.
 */
export function accountFiles(
  { uid, gid, name, home }: Identity,
  image: { passwd?: string; group?: string; shell?: string } = {},
): { passwd: string; group: string } {
  const { passwd = `root:x:0:0::/root:/bin/sh\nnobody:x:${NOBODY}:${NOBODY}::/:/bin/false` } = image;
  const { group = `root:x:0:\nnogroup:x:${NOBODY}:` } = image;
  const withEntry = (table: string, entry: string): string => {
    const others = table.split('\n').filter((line) => line !== '' && !line.startsWith(`${name}:`));
    return [entry, ...others, ''].join('\n');
  };
  return {
    passwd: withEntry(passwd, `${name}:x:${uid}:${gid}::${home.replace(/[:\n]/g, '_')}:${image.shell ?? '/bin/sh'}`),
    group: withEntry(group, `${name}:x:${gid}:`),
  };
}

export const SANDBOX_HOSTNAME = 'bulkhead';

/** Names resolve through the guest, and never through the host's resolver. */
export const NAME_SERVICE_FILES = {
  hosts: `127.0.0.1 localhost ${SANDBOX_HOSTNAME}\n::1 localhost\n`,
  'resolv.conf': 'nameserver 127.0.0.1\n',
  'nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n',
};
