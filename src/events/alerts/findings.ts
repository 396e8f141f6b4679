import { describeProcess } from '../../guest-link/messages';
import type { Finding } from '../../guest-link/protocol';
import type { NewEvent, Severity } from '../journal/event';

/** Parts of the paths of sockets that run programs outside a sandbox. `docker`, `systemctl` and test tools try them daily. */
export const RUNTIME_SOCKETS = [
  'docker.sock',
  'dockershim.sock',
  'containerd.sock',
  'containerd-shim',
  'podman.sock',
  'crio.sock',
  'buildkitd.sock',
  'libvirt-sock',
  'lxd/unix.socket',
  'incus/unix.socket',
  'snapd.socket',
  'firecracker.sock',
  'systemd/private',
];

/** Browsers try for a namespace at each start, to learn whether their own sandbox can work. */
const BROWSER = /^(chrom(e|ium)([-_].*)?|headless_shell|msedge|brave|electron|firefox(-.*)?)$/;

const CALLS = {
  mount: { code: 'mount-call', severity: 'serious', aim: 'change which files the sandbox can see' },
  namespace: { code: 'namespace-call', severity: 'serious', aim: 'make or enter another sandbox' },
  kernel: { code: 'kernel-call', severity: 'serious', aim: 'load code into Linux itself or control the computer' },
  keyring: { code: 'keyring-call', severity: 'notice', aim: "use the kernel's keyrings" },
  terminal: { code: 'terminal-injection', severity: 'serious', aim: 'type into the terminal' },
  vsock: { code: 'vsock-call', severity: 'serious', aim: 'open a channel out of a virtual machine' },
  guest: { code: 'guest-attack', severity: 'serious', aim: "interfere with Bulkhead's own process in the sandbox" },
  abi: { code: 'other-abi', severity: 'notice', aim: 'use 32-bit system calls' },
} satisfies Record<string, { code: string; severity: Severity; aim: string }>;

/** Puts what the guest saw into plain words. */
export function eventOf(found: Finding): NewEvent {
  return {
    verdict: 'blocked',
    ...meaningOf(found),
    process: describeProcess(found.process) || undefined,
    count: found.count > 1 ? found.count : undefined,
  };
}

function meaningOf({ kind, target, port, program, guessed }: Finding): Omit<NewEvent, 'verdict'> {
  const who = !program ? 'A process' : guessed ? `A process, probably ${program},` : program;
  if (kind === 'decoy') {
    const reason = `${who} went looking for keys in ~/${target}. That file is a decoy: your real keys are not in the sandbox.`;
    return { kind: 'secret', code: 'decoy-read', severity: 'serious', path: `~/${target}`, reason };
  }
  if (kind === 'address' && !target) {
    const reason = `${who} tried to connect straight to an address, without a site's name. Set \`alerts.watch\` to "on" to see which.`;
    return { kind: 'network', code: 'bare-connection', severity: 'notice', reason };
  }
  if (kind === 'address') {
    const address = target.includes(':') ? `[${target}]` : target;
    const reason = `${who} tried to connect straight to ${address}:${port}, without a site's name.`;
    return { kind: 'network', code: 'bare-connection', severity: 'notice', host: target, port, reason };
  }
  if (kind === 'socket') {
    const reason = `${who} could not use ${target}: the sandbox has no access to your computer's containers and services.`;
    return { kind: 'escape', code: 'runtime-socket', severity: 'notice', path: target, reason };
  }
  if (kind === 'namespace' && BROWSER.test(program)) {
    const reason = `${who} checked whether it can build its own sandbox (${target}). In here, start it without one.`;
    return { kind: 'escape', code: 'browser-probe', reason };
  }
  const { code, severity, aim } = CALLS[kind];
  return { kind: 'escape', code, severity, reason: `${who} tried to ${aim} (${target}).` };
}
