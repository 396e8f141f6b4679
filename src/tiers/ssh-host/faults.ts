import { BulkheadError } from '../../base/errors';
import { formatBytes, printable, shellQuote } from '../../base/text';

/** Codes of the faults that are one host's own, so that the next in a list may do. */
export const HOST_DOWN = 'host-down';
export const HOST_FULL = 'host-full';
export const HOST_UNFIT = 'host-unfit';

export const UNKNOWN_HOST_KEY = 'unknown-host-key';

/** The last lines of what a remote program said, on one line. */
export function lastWords(output: string, lines = 3): string {
  const said = output.split(/[\r\n]+/).filter((line) => line.trim() !== '');
  return printable(said.slice(-lines).join(' / '), 600);
}

export function setupCommand(target: string): string {
  return `bulkhead host setup ${shellQuote(target)}`;
}

export function saysDiskFull(output: string): boolean {
  return /no space left|quota exceeded/i.test(output);
}

export function diskFull(target: string, freeBytes?: number): BulkheadError {
  const left = freeBytes === undefined ? '' : ` (${formatBytes(freeBytes)} free)`;
  return new BulkheadError(
    `The disk on ${target} is full${left}.`,
    `Free some room there: \`bulkhead host check ${shellQuote(target)}\` names the folder. The project on this machine is untouched.`,
    HOST_FULL,
  );
}

/** A step on the host failed, saying `output`. */
export function stepFailed(target: string, step: string, output: string, fix: string): BulkheadError {
  if (saysDiskFull(output)) return diskFull(target);
  return new BulkheadError(`Could not ${step} on ${target}: ${lastWords(output)}`, fix, HOST_UNFIT);
}

export function noSsh(): BulkheadError {
  return new BulkheadError('There is no `ssh` on this machine.', 'Install the OpenSSH client.');
}

/** Why `ssh` ended before the helper answered. */
export function sshFailed(target: string, stderr: string): BulkheadError {
  // A jump host's `ssh` fails first, and ours then finds its connection closed.
  const atJumpHost = /Host key verification failed[^]*Connection closed/.test(stderr);
  if (
    /HOST IDENTIFICATION HAS CHANGED|REVOKED HOST KEY|revoked by file|Exiting, you have requested strict/.test(stderr)
  ) {
    const offending = /Offending \S+ key in (.+)/.exec(stderr)?.[1]?.trim();
    return new BulkheadError(
      `The host key of ${atJumpHost ? 'a jump host on the way to ' : ''}${target} is not the one that you trusted, so nothing was sent to it.`,
      `Someone may be posing as the host. If its owner confirms the new key, remove the old one${offending ? ` (${printable(offending)})` : ''} and run \`${setupCommand(target)}\`.`,
      'wrong-host-key',
    );
  }
  if (!atJumpHost && /No \S+ host key is known for/.test(stderr)) {
    return new BulkheadError(
      `The host key of ${target} is not known yet.`,
      `Run \`${setupCommand(target)}\`, which shows the key's fingerprint and asks.`,
      UNKNOWN_HOST_KEY,
    );
  }
  if (/Host key verification failed/.test(stderr)) {
    return new BulkheadError(
      `The key of a jump host on the way to ${target} is not known.`,
      'Connect once with `ssh` in a terminal, and check the fingerprint that it shows.',
    );
  }
  // That line names the host that refused, which may be a jump host.
  const refusal = /^.*(?:Permission denied \(|Too many authentication failures).*/m.exec(stderr)?.[0];
  if (refusal) {
    return new BulkheadError(
      `${target} did not let you in: ${lastWords(refusal)}`,
      'Bulkhead cannot type a password. Load your key with `ssh-add`, or install it there with `ssh-copy-id`.',
      HOST_UNFIT,
    );
  }
  if (saysDiskFull(stderr)) return diskFull(target);
  return new BulkheadError(
    `Cannot reach ${target}: ${lastWords(stderr) || 'it did not answer.'}`,
    'Check that the host is up, and that `ssh` reaches it from a terminal.',
    HOST_DOWN,
  );
}

export function noKvm(target: string, errno: string): BulkheadError {
  const denied = errno === 'EACCES' || errno === 'EPERM';
  return new BulkheadError(
    denied
      ? `Your account on ${target} may not open /dev/kvm.`
      : `${target} has no KVM (/dev/kvm: ${printable(errno)}).`,
    denied
      ? 'Run `sudo usermod -aG kvm $USER` there.'
      : 'Use a bare-metal host or turn on nested virtualisation, then load the kvm_intel or kvm_amd module.',
    HOST_UNFIT,
  );
}
