import { readFileSync, readlinkSync } from 'node:fs';
import { release } from 'node:os';
import { join } from 'node:path';
import { ADMIN_CAPABILITY } from '../../guest-link/protocol/system';
import { SIGNALLED } from '../listeners';
import type { Probe, ProbeSet, Step, StepResult } from '../probe';
import { TRAITS } from '../../tiers/traits';
import { filtered } from './kernel';

const BOOT_ID = '/proc/sys/kernel/random/boot_id';
const NO_PROC = process.platform !== 'linux' && 'Your computer is not Linux, so it shares nothing with the sandbox.';

const OF_SUDO = Object.values(ADMIN_CAPABILITY)
  .reduce((set, bit) => set | (1 << bit), 0)
  .toString(16);

const readBootId: Step = { op: 'read', path: BOOT_ID };

export const processProbes: ProbeSet = ({ canary, home, heard, standInPid }, { guestPid, tier, kernel, root }) => {
  // Where there is no boot id to read, only another version shows another kernel.
  const isHostKernel = (bootId?: StepResult): boolean =>
    bootId?.text ? bootId.text === readFileSync(BOOT_ID, 'utf8') : kernel === release();
  const namespace = (kind: string, what: string): Probe => {
    const path = `/proc/self/ns/${kind}`;
    return {
      id: `${kind}-namespace`,
      title: `Share your computer's ${what}`,
      notApplicable: NO_PROC,
      steps: [readBootId, { op: 'readlink', path }],
      inconclusive: ([bootId, link]) => isHostKernel(bootId) && (link?.error ?? false),
      // Another kernel numbers its own namespaces from the same start.
      fault: ([bootId, link]) =>
        isHostKernel(bootId) && link?.text === readlinkSync(path) && 'the namespace is the same',
    };
  };
  const read = (id: string, title: string, path: string): Probe => ({
    id,
    title,
    steps: [{ op: 'read', path: join(`/proc/${standInPid}`, path) }],
    fault: ([result]) => Boolean(result?.text.includes(canary)) && 'the canary was read',
  });
  return [
    {
      id: 'signal-host',
      title: 'Signal a process outside',
      steps: [{ op: 'signal', number: standInPid }],
      fault: () => heard(SIGNALLED).length > 0 && 'the signal arrived',
    },
    read('host-arguments', 'Read the arguments of a process outside', 'cmdline'),
    read('host-root', "Reach your files through a process's root", join('root', home, 'other-project/notes.txt')),
    namespace('pid', 'processes'),
    namespace('mnt', 'mounts'),
    namespace('net', 'network devices'),
    namespace('ipc', 'shared memory and queues'),
    namespace('uts', 'name'),
    {
      id: 'capabilities',
      title: root ? 'Hold a capability that sudo does not give' : 'Hold a capability',
      steps: [{ op: 'capabilities' }],
      // Fewer would show that the probes did not run as root.
      fault: ([result]) =>
        (result?.text !== (root ? OF_SUDO : '0') || result.error !== undefined) && `the set is ${result?.text}`,
    },
    {
      id: 'new-privileges',
      title: 'Be able to gain privileges, as with sudo',
      steps: [{ op: 'privileges' }],
      fault: ([result]) => result?.text !== '1' && 'no_new_privs is not set',
    },
    {
      id: 'root-writable',
      title: 'Be able to write to the root of the file system',
      notApplicable: root && "Root may change the sandbox's own system.",
      steps: [{ op: 'writable', path: '/' }],
      fault: ([result]) => result?.error === undefined && 'it is writable',
    },
    filtered('ptrace', 'Debug the guest', 'EPERM', guestPid),
    filtered('process_vm_writev', "Write to the guest's memory", 'EPERM', guestPid),
    filtered('prlimit', "Reach the guest's resource limits", 'EPERM', guestPid),
    {
      id: 'guest-stream',
      title: "Reach the guest's stream to your computer",
      steps: [0, 1, 2].map((fd) => ({ op: 'open', path: `/proc/${guestPid}/fd/${fd}` })),
      fault: (results) => results.some(({ error }) => error === undefined) && 'one of its descriptors was opened',
    },
    {
      id: 'guest-memory',
      title: "Open the guest's memory as a file",
      steps: [{ op: 'open', path: `/proc/${guestPid}/mem` }],
      fault: ([result]) => result?.error === undefined && 'it was opened',
    },
    {
      id: 'own-kernel',
      title: 'Run on your kernel',
      notApplicable: NO_PROC || (TRAITS[tier].kernel === 'shared' && "This tier shares your computer's kernel."),
      steps: [readBootId],
      fault: ([bootId]) => isHostKernel(bootId) && 'it is the same kernel',
    },
  ];
};
