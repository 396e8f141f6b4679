import { empty } from './define';

/** What `sudo` gives, by the kernel's numbers: to own, read and replace any file, to change user, and to end a process. */
export const ADMIN_CAPABILITY = { CHOWN: 0, DAC_OVERRIDE: 1, FOWNER: 3, FSETID: 4, KILL: 5, SETGID: 6, SETUID: 7 };
/** What the guest keeps besides: to narrow commands' rights, to watch root's processes, and to ask who writes a file. */
export const KEEPER_CAPABILITY = { SETPCAP: 8, SYS_PTRACE: 19, LEASE: 28 };

export const SYSTEM = {
  /** Ends every process, and gives the user what others own in the project and the home. */
  settle: { path: '/system/settle', request: empty, answer: empty },
  /** The root file system as a tar archive. */
  archive: { path: '/system/archive', params: empty },
};
