import { GUEST_PATH, RUN_FOLDER, SUBCOMMAND } from '../../guest-link/protocol/constants';
import { SANDBOX_HOSTNAME, type Identity } from '../identity';
import type { Layout } from '../local/layout';

export interface BubblewrapPlan {
  bubblewrap: string;
  guest: string;
  identity: Identity;
  layout: Pick<Layout, 'binds' | 'links'>;
  /** Whether the host lets a second bubblewrap run within the first. */
  nested: boolean;
  /** Files of `/proc` that exist here and that root's sandbox could otherwise write or read. */
  procGuards: { readOnly: string[]; masked: string[] };
  guestArguments: string[];
}

/** The whole command line of a process sandbox. */
export function bubblewrapCommand(plan: BubblewrapPlan): string[] {
  const { bubblewrap, guest, identity, layout, nested, procGuards } = plan;
  const sandbox = [
    [bubblewrap],
    ['--unshare-user', '--uid', String(identity.uid), '--gid', String(identity.gid)],
    ['--unshare-pid', '--as-pid-1'],
    ['--unshare-ipc', '--unshare-cgroup-try'],
    ['--unshare-uts', '--hostname', SANDBOX_HOSTNAME],
    nested ? [] : ['--unshare-net'],
    ['--cap-drop', 'ALL'],
    ['--new-session', '--die-with-parent'],
    ['--proc', '/proc'],
    procGuards.readOnly.flatMap((path) => ['--ro-bind', path, path]),
    procGuards.masked.flatMap((path) => ['--dev-bind', '/dev/null', path]),
    ['--dev', '/dev'],
    ['/tmp', '/var/tmp', RUN_FOLDER].flatMap((path) => ['--tmpfs', path]),
    ['--symlink', '../run', '/var/run'],
    Object.entries(layout.links).flatMap(([path, target]) => ['--symlink', target, path]),
    layout.binds.flatMap(({ source, target, writable }) => [writable ? '--bind' : '--ro-bind', source, target]),
    ['--ro-bind', guest, GUEST_PATH],
    ['--remount-ro', '/'],
    ['--chdir', '/'],
    ['--', GUEST_PATH, ...plan.guestArguments],
  ];
  // Only uid 0 of the user namespace that owns a network may open its low ports, and commands are not uid 0.
  // So an outer bubblewrap makes the network, and ends its part before any command exists.
  const network = [
    [bubblewrap],
    ['--unshare-user', '--uid', '0', '--gid', '0'],
    ['--unshare-net'],
    ['--cap-drop', 'ALL', '--cap-add', 'CAP_NET_ADMIN', '--cap-add', 'CAP_SETFCAP'],
    ['--dev-bind', '/', '/'],
    ['--die-with-parent'],
    ['--', guest, SUBCOMMAND.openPorts],
  ];
  return [...(nested ? network : []), ...sandbox].flat();
}

/** A sandbox that root starts is still the owner of these, capabilities or not. */
export const PROC_READ_ONLY = ['/proc/sys', '/proc/fs', '/proc/acpi', '/proc/scsi', '/proc/asound', '/proc/driver'];
export const PROC_MASKED = ['/proc/kcore', '/proc/keys', '/proc/timer_list', '/proc/sched_debug', '/proc/kallsyms'];

/** Turns bubblewrap's refusal into its cause and the narrowest fix. */
export function explainRefusal(
  output: string,
  bubblewrap: string,
  sysctl: (name: string) => string | undefined,
): { cause: string; fix: string } {
  const said = output.trim().split('\n').at(-1) || 'no message';
  const aboutNamespaces = /uid map|RTM_NEWADDR|namespace|userns/i.test(output);
  if (/setuid use|Unexpected capabilities/.test(said)) {
    return {
      cause: `This bubblewrap refuses to run with privileges of its own (${said}).`,
      fix: `Take them away: sudo chmod u-s ${bubblewrap}; sudo setcap -r ${bubblewrap}`,
    };
  }
  const switchedOff = ['kernel.unprivileged_userns_clone', 'user.max_user_namespaces'].find(
    (name) => sysctl(name) === '0',
  );
  if (aboutNamespaces && switchedOff) {
    const value = switchedOff.startsWith('user') ? 15000 : 1;
    return { cause: `User namespaces are switched off (${said}).`, fix: `Run: sudo sysctl ${switchedOff}=${value}` };
  }
  if (
    aboutNamespaces &&
    (sysctl('kernel.apparmor_restrict_unprivileged_userns') === '1' || /uid map|RTM_NEWADDR/.test(said))
  ) {
    return {
      cause: `bubblewrap may not use a user namespace, which is AppArmor's rule on Ubuntu 24.04 and later (${said}).`,
      fix:
        `Allow it for bubblewrap alone: echo 'abi <abi/4.0>, profile bwrap ${bubblewrap} flags=(unconfined) { userns, }' ` +
        '| sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap',
    };
  }
  return {
    cause: `bubblewrap cannot make a sandbox here (${said}).`,
    fix: 'Inside a container, let that container make user namespaces and mount /proc. Otherwise use another tier.',
  };
}
